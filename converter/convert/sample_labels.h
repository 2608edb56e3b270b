// The labels of samples, and their program, numbered as contexts within one worker.
#pragma once

#include "convert/conversion.h"
#include "perfdata/sample.h"

#define NO_CONTEXT UINT32_MAX // memory ran out

struct raw_label {
	uint32_t kind; // enum label_kind, or beyond it for a field
	uint32_t is_text;
	union {
		int64_t number; // for a cgroup, its id: the path may be recorded later
		const char *text;
	};
};

struct sample_context {
	union {
		const struct mapping *program; // of the process, or NULL
		uint64_t without_padding;
	};
	struct raw_label labels[LABEL_FIRST_FIELD + MAX_FIELDS]; // as a key, only those in use
};

// Zeroed, and with its `conversion` set, it is ready.
struct labeller {
	struct conversion *conversion;
	struct interner contexts;
	struct interner texts;
};

void labeller_release(struct labeller *labeller);

uint32_t labeller_task_context(struct labeller *labeller, const struct task_view *view,
			       uint32_t pid, uint32_t tid);
// Adds the labels of the sample itself to `task_context`. `info` may be NULL; `is_own` says whether
// the sample's data is that event's.
uint32_t labeller_sample_context(struct labeller *labeller, uint32_t task_context,
				 const struct task_view *view, const struct sample *sample,
				 const struct event_info *info, bool is_own);

static inline size_t sample_context_label_count(const struct interned *entry)
{
	return (entry->key_size - offsetof(struct sample_context, labels)) /
	       sizeof(struct raw_label);
}
