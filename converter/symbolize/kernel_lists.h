// The kallsyms files that may describe a recorded kernel, best first, and how their addresses
// relate to the recording's. Thread-safe.
#pragma once

#include "symbolize/kallsyms_file.h"
#include "symbolize/kernel.h"

enum list_origin {
	LIST_NAMED,   // by the user
	LIST_KCORE,   // copied while recording
	LIST_SYMFS,   // copied by the user
	LIST_RUNNING, // perhaps after a reboot
	LIST_CACHED,  // in whichever boot perf first saw this kernel
	LIST_ORIGINS,
};

struct kernel_lists {
	struct binary_store *store;
	struct binary_finder *finder;
	const char *reference_symbol;
	struct vaddr reference_address;
	struct kallsyms_file *files[LIST_ORIGINS]; // NULL where there can be none

	pthread_mutex_t mutex;
	struct interner attempts;
	const char *hidden_path, *unusable; // what best explains a lack of names
};

struct placed_list {
	const struct kallsyms *list;
	const char *path;
	enum list_origin origin;
	uint64_t shift; // the recorded address of the kernel's own symbols minus the listed one
};

// Borrows the description's strings. Release the lists even after an error.
MUST_USE struct error *kernel_lists_init(struct kernel_lists *lists,
					 const struct symbol_context *context,
					 const struct kernel_description *description);
void kernel_lists_release(struct kernel_lists *lists);

bool kernel_lists_read(struct kernel_lists *lists, enum list_origin origin,
		       enum kallsyms_extent extent, struct placed_list *ret);
// The first that can be used.
bool kernel_lists_best(struct kernel_lists *lists, enum kallsyms_extent extent,
		       struct placed_list *ret);
// Notes that a list is being used, and warns of its damage.
void kernel_lists_accept(struct kernel_lists *lists, const struct placed_list *placed,
			 struct warnings *warnings);
void kernel_lists_warn_of_cut(const struct placed_list *placed, struct warnings *warnings);
// Says why there was none.
void kernel_lists_warn_of_lack(struct kernel_lists *lists, struct warnings *warnings);

// Keeps "PATH: outcome" (or with no outcome, `path`) for kernel_symbols_attempt(), and returns it.
const char *kernel_lists_note(struct kernel_lists *lists, const char *path, const char *outcome);
const char *kernel_lists_attempt(struct kernel_lists *lists, size_t index);

// The symbol that was at the recorded address, given where some list or image has the two that it
// can be; 0 where it lacks one.
const char *kernel_lists_reference(const struct kernel_lists *lists, uint64_t text, uint64_t stext);
