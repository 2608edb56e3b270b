// What went wrong in a conversion without stopping it, gathered so that each kind is told once.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/interner.h"

// Define each kind as a static constant in the file that detects it. It is shown as
// "CAUSE: DETAIL, DETAIL and 3 more: REMEDY"; either text may be NULL.
struct warning_kind {
	const char *name; // in reports, so part of the interface
	const char *cause;
	const char *remedy;
	bool is_advice; // --strict lets it pass
};

struct warnings {
	pthread_mutex_t mutex;
	INTERNER_OF(struct warning_detail) details;
};

// One kind of warning, ready to show.
struct warning {
	const struct warning_kind *kind;
	size_t count;	     // of distinct details
	const char *message; // one line, not yet escaped
};

void warnings_init(struct warnings *warnings);
void warnings_release(struct warnings *warnings);

// Thread-safe. The same detail given twice counts once.
void warnings_add(struct warnings *warnings, const struct warning_kind *kind, const char *format,
		  ...) PRINTF_LIKE(3, 4);

// The same, where the heaviest details are the ones shown. `text` is NULL if memory ran out.
void warnings_add_weighted(struct warnings *warnings, const struct warning_kind *kind,
			   uint64_t weight, const char *text);

// For a run of many windows. `into` keeps at most `limit` details, and one more of each further
// kind. Neither of these two is thread-safe.
void warnings_add_all(struct warnings *into, const struct warnings *from, size_t limit);
void warnings_clear(struct warnings *warnings);

// One entry per kind, advice last, living in `arena`; NULL when memory ran out.
struct warning *warnings_summarize(struct warnings *warnings, struct arena *arena, size_t *count);
