// The progress bar, which appears at a terminal once a run has lasted a while.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct progress_reading {
	uint64_t done, total; // bytes of input; `total` is 0 if unknown
	size_t inputs_done, input_count;
};

// Set `read` and `context`, and zero the rest. `read` is called from another thread.
struct progress_bar {
	struct progress_reading (*read)(void *context);
	void *context;
	bool is_running, is_stopping;
	pthread_t thread;
	pthread_mutex_t mutex;
	pthread_cond_t stop;
};

// Whether standard error is a terminal that can redraw a line.
bool progress_can_show(void);
// If there is no thread to be had, there is no bar.
void progress_start(struct progress_bar *bar);
void progress_stop(struct progress_bar *bar);
// The line to show after `seconds`, cut to fit `size`.
void progress_format(const struct progress_reading *reading, double seconds, char *line,
		     size_t size);
