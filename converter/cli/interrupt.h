// Ending on a signal without leaving a temporary file behind.
#pragma once

#include <signal.h>

struct doomed_file {
	const char *path;
	struct doomed_file *next;
};

// Also turns a closed pipe and a file size limit from signals into write errors.
void interrupt_install(void);

// Between these two, a signal waits. Do nothing slow there, and take no lock.
void interrupt_hold(sigset_t *saved);
void interrupt_allow(const sigset_t *saved);

// Has the file removed if a signal ends the program, or no longer. Call these while holding.
void interrupt_doom(struct doomed_file *file);
void interrupt_spare(struct doomed_file *file);
