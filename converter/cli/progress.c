#include "cli/progress.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/lock.h"
#include "base/macros.h"
#include "cli/console.h"

enum {
	FIRST_DRAW_MS = 500,
	REDRAW_MS = 125,
	BAR_WIDTH = 20,
	LINE_SIZE = 128,
};

bool progress_can_show(void)
{
	const char *terminal = getenv("TERM");

	return isatty(STDERR_FILENO) && !(terminal && !strcmp(terminal, "dumb"));
}

void progress_format(const struct progress_reading *reading, double seconds, char *line,
		     size_t size)
{
	static const char filled[BAR_WIDTH + 1] = "####################";
	double megabytes = (double)reading->done / 1e6;
	char inputs[64] = "", left[32] = "";

	if (reading->input_count > 1)
		snprintf(inputs, sizeof(inputs), "  %zu/%zu inputs", reading->inputs_done,
			 reading->input_count);
	if (!reading->total) {
		snprintf(line, size, "%.1f MB  %.1f MB/s%s", megabytes, megabytes / seconds,
			 inputs);
		return;
	}

	double share = MIN((double)reading->done / (double)reading->total, 1);
	if (share > 0) {
		unsigned rest = (unsigned)MIN(seconds * (1 - share) / share + 0.5, 1e6);
		snprintf(left, sizeof(left), "  %u:%02u left", rest / 60, rest % 60);
	}
	snprintf(line, size, "[%-*.*s] %3d%%  %.1f MB/s%s%s", BAR_WIDTH, (int)(share * BAR_WIDTH),
		 filled, (int)(share * 100), megabytes / seconds, left, inputs);
}

static double seconds_now(void)
{
	return (double)nanoseconds_now() / 1e9;
}

static void draw(const struct progress_bar *bar, double seconds)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	if (foreground > 0 && foreground != getpgrp())
		return; // a background job would draw over the prompt

	struct progress_reading reading = bar->read(bar->context);
	struct winsize window = { 0 };
	char line[LINE_SIZE];

	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	progress_format(&reading, seconds, line,
			window.ws_col ? MIN(window.ws_col, sizeof(line)) : sizeof(line));
	console_show_status(line);
}

// False once the bar is to stop.
static bool pause_for(struct progress_bar *bar, int milliseconds)
{
	double end = seconds_now() + milliseconds / 1e3;
	struct timespec deadline = { (time_t)end, (long)((end - (double)(time_t)end) * 1e9) };
	LOCK_SCOPE(&bar->mutex);

	while (!bar->is_stopping &&
	       !pthread_cond_clockwait(&bar->stop, &bar->mutex, CLOCK_MONOTONIC, &deadline))
		continue;
	return !bar->is_stopping;
}

static void *animate(void *argument)
{
	struct progress_bar *bar = argument;
	double start = seconds_now();

	for (int delay = FIRST_DRAW_MS; pause_for(bar, delay); delay = REDRAW_MS)
		draw(bar, seconds_now() - start);
	console_show_status("");
	return NULL;
}

void progress_start(struct progress_bar *bar)
{
	bar->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	bar->stop = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	bar->is_running = !pthread_create(&bar->thread, NULL, animate, bar);
}

void progress_stop(struct progress_bar *bar)
{
	if (!bar->is_running)
		return;
	pthread_mutex_lock(&bar->mutex);
	bar->is_stopping = true;
	pthread_cond_signal(&bar->stop);
	pthread_mutex_unlock(&bar->mutex);
	pthread_join(bar->thread, NULL);
	bar->is_running = false;
}
