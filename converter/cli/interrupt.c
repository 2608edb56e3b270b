#include "cli/interrupt.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "cli/console.h"

static const int fatal_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU, SIGALRM };

enum {
	SECONDS_TO_DRAIN = 5 // the message below names it
};

atomic_int interrupt_open_pipe = -1;
static atomic_int draining_signal;

// A handler cannot take a mutex. It takes this and keeps it, so that no file appears after it.
static atomic_flag gate = ATOMIC_FLAG_INIT;
static struct doomed_file *doomed_files;

static void take_gate(void)
{
	while (atomic_flag_test_and_set(&gate))
		poll(NULL, 0, 1);
}

static sigset_t fatal_set(void)
{
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
		sigaddset(&set, fatal_signals[i]);
	return set;
}

static void say(const char *line)
{
	struct pollfd console = { .fd = STDERR_FILENO, .events = POLLOUT };

	if (poll(&console, 1, 0) > 0) // a stalled reader must not keep us alive
		console_last_words(line);
}

static void die(int number, const char *last_words)
{
	take_gate();
	for (const struct doomed_file *file = doomed_files; file; file = file->next)
		unlink(file->path);
	say(last_words);

	// Dying of the signal itself tells a shell to stop its script too.
	sigset_t only;
	sigemptyset(&only);
	sigaddset(&only, number);
	signal(number, SIG_DFL);
	pthread_sigmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
	_exit(128 + number); // a container's first process survives that
}

static bool has_open_writer(void)
{
	struct pollfd input = { .fd = interrupt_open_pipe, .events = POLLRDHUP };

	return input.fd >= 0 && !poll(&input, 1, 0);
}

static void on_signal(int number)
{
	const int saved_errno = errno;
	int none = 0;

	if (number == SIGALRM && draining_signal) {
		if (has_open_writer())
			die(draining_signal, "perf2pprof: interrupted, and the writer has not "
					     "closed the pipe within 5 s\n");
	} else if ((number == SIGINT || number == SIGTERM) && interrupt_open_pipe >= 0 &&
		   atomic_compare_exchange_strong(&draining_signal, &none, number)) {
		say("perf2pprof: interrupted: reading the rest of the pipe to write its profile; "
		    "interrupt again to give up\n");
		alarm(SECONDS_TO_DRAIN);
	} else {
		die(number, "perf2pprof: interrupted\n");
	}
	errno = saved_errno;
}

bool interrupt_is_draining(void)
{
	return draining_signal;
}

void interrupt_install(void)
{
	struct sigaction action = { .sa_handler = on_signal,
				    .sa_mask = fatal_set(),
				    .sa_flags = SA_RESTART };

	for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
		struct sigaction inherited;
		sigaction(fatal_signals[i], NULL, &inherited);
		if (inherited.sa_handler != SIG_IGN ||
		    fatal_signals[i] == SIGALRM) // as under nohup
			sigaction(fatal_signals[i], &action, NULL);
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

void interrupt_hold(sigset_t *saved)
{
	sigset_t set = fatal_set();

	pthread_sigmask(SIG_BLOCK, &set, saved);
	take_gate();
}

void interrupt_allow(const sigset_t *saved)
{
	atomic_flag_clear(&gate);
	pthread_sigmask(SIG_SETMASK, saved, NULL);
}

void interrupt_doom(struct doomed_file *file)
{
	file->next = doomed_files;
	doomed_files = file;
}

void interrupt_spare(struct doomed_file *file)
{
	struct doomed_file **link = &doomed_files;

	while (*link != file)
		link = &(*link)->next;
	*link = file->next;
}
