#include "cli/interrupt.h"

#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

#include "cli/console.h"

static const int fatal_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU };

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

static void on_fatal_signal(int number)
{
	struct pollfd console = { .fd = STDERR_FILENO, .events = POLLOUT };

	take_gate();
	for (const struct doomed_file *file = doomed_files; file; file = file->next)
		unlink(file->path);
	if (poll(&console, 1, 0) > 0) // a stalled reader must not keep us alive
		console_last_words("perf2pprof: interrupted\n");

	// Dying of the signal itself tells a shell to stop its script too.
	sigset_t only;
	sigemptyset(&only);
	sigaddset(&only, number);
	signal(number, SIG_DFL);
	pthread_sigmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
	_exit(128 + number); // a container's first process survives that
}

void interrupt_install(void)
{
	struct sigaction action = { .sa_handler = on_fatal_signal, .sa_mask = fatal_set() };

	for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
		struct sigaction inherited;
		sigaction(fatal_signals[i], NULL, &inherited);
		if (inherited.sa_handler != SIG_IGN) // as under nohup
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
