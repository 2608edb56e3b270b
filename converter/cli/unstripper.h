// Supplies the file that pprof is to disassemble: the binary itself if it has its symbols and will
// stay where it is, else one that is written beside the profiles, once in a run. Thread-safe.
#pragma once

#include "binary/binary.h"
#include "cli/destination.h"

// Zeroed but for `rules`, it is ready.
struct unstripper {
	const struct output_rules *rules;
	pthread_mutex_t mutex;
	INTERNER_OF(char *) written; // the absolute paths, by the file's name
	struct interner found;	     // those of binaries that serve as they are
};

// For struct disassembly_options. The path lives as long as the unstripper.
MUST_USE struct error *unstripper_supply(void *unstripper, const struct binary *bin,
					 const char *name, const char **ret);
void unstripper_release(struct unstripper *unstripper);
