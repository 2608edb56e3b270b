// Ending on a signal without leaving a temporary file behind.
#pragma once

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

struct doomed_file {
	const char *path;
	struct doomed_file *next;
};

// Also turns a closed pipe and a file size limit from signals into write errors.
void interrupt_install(void);

// Ctrl-C reaches perf too, which then flushes its buffers and closes its pipe. So while this holds
// the descriptor of a pipe, and not -1, the first SIGINT or SIGTERM only starts a countdown.
extern atomic_int interrupt_open_pipe;
// Whether that has happened.
bool interrupt_is_draining(void);

// Between these two, a signal waits. Do nothing slow there, and take no lock.
void interrupt_hold(sigset_t *saved);
void interrupt_allow(const sigset_t *saved);

// Has the file removed if a signal ends the program, or no longer. Call these while holding.
void interrupt_doom(struct doomed_file *file);
void interrupt_spare(struct doomed_file *file);
