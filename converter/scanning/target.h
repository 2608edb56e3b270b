// What was recorded: its events, architecture, kernel and binaries, as the workers need them.
//
// A file says all this first, but a pipe may add to it at any time. So each part is marked stale
// when its sources change, and is made again, with the workers stopped, when it is next needed.
#pragma once

#include "scanning/options.h"
#include "summing/dispatcher.h"
#include "summing/preloader.h"

enum {
	MAX_LATE_CHANGES = 256, // to the target within a window, once samples have been summed
};

struct target {
	// Borrowed.
	const struct scan_options *options;
	const char *path;
	struct recording *recording;
	struct timeline *timeline;
	struct warnings *warnings;

	struct sum_context context;
	struct dispatcher dispatcher;
	struct preloader preloader;
	struct binary_finder *finder;  // NULL until there is a record from the kernel
	struct kernel_symbols *kernel; // NULL until there is something to sum
	struct arena arena;

	bool has_fresh_basics, has_fresh_catalog, has_fresh_kernel;
	bool has_begun; // the workers have been given something
	unsigned late_changes, binaries_consulted;
	const char *reference_symbol;
	struct vaddr reference_address;
	struct build_id kernel_id; // as its mapping gives it
};

// Completes a target whose borrowed members are set, and the rest zero. It must not move.
void target_init(struct target *target);
void target_release(struct target *target);

// Before a record from the kernel is looked at.
MUST_USE struct error *target_update_basics(struct target *target);
// Before a sample is looked at.
MUST_USE struct error *target_update_catalog(struct target *target);
// Before the workers are given anything.
MUST_USE struct error *target_update_all(struct target *target);

// With --buildid-mmap, the kernel's ID is only in its mapping, which is the first record. It must
// be known before the basics are, since it tells whether this machine is the recorded one.
void target_peek_at_mapping(struct target *target, const struct record *record);
// A record that cannot be read is added to `damaged`.
MUST_USE struct error *target_take_metadata(struct target *target, const struct record *record,
					    struct record_count *damaged);
MUST_USE struct error *target_take_build_id(struct target *target, const struct record *record,
					    struct record_count *damaged);
// Switch records may come though no event asked for them.
MUST_USE struct error *target_note_switch(struct target *target);
// `symbol` is a constant.
void target_place_kernel(struct target *target, const char *symbol, struct vaddr address,
			 struct build_id id);
// A recording that does not name its architecture gets that of its binaries.
MUST_USE struct error *target_consult_binary(struct target *target, struct mapped_object *object);

// Lets go of the binaries that nothing in the timeline maps any more.
MUST_USE struct error *target_end_window(struct target *target, bool is_live);

static inline struct symbol_context target_symbol_context(const struct target *target,
							  struct arena *arena)
{
	return (struct symbol_context){ target->options->pool,
					target->options->store,
					target->finder,
					target->warnings,
					arena,
					.stored = &target->recording->simpleperf.files };
}
