// The labels of a sample, with the program of its process, stored once as a set and numbered.
#pragma once

#include "perfdata/sample.h"
#include "summing/context.h"

#define NO_LABELS UINT32_MAX // memory ran out

struct raw_label {
	uint32_t kind; // enum label_kind, or beyond it for a field
	uint32_t is_text;
	union {
		int64_t number; // for a cgroup, its id: the path may be recorded later
		const char *text;
	};
};

struct label_set {
	union {
		const struct mapping *program; // of the process, or NULL
		uint64_t without_padding;
	};
	struct raw_label labels[LABEL_FIRST_FIELD + MAX_FIELDS]; // as a key, only those in use
};

// A zeroed table is empty. Each function below returns the number of a set in it.
struct label_table {
	struct interner sets;
	struct interner texts;
};

void label_table_release(struct label_table *table);

uint32_t labels_of_task(struct label_table *table, const struct sum_context *context,
			const struct task_view *view, uint32_t pid, uint32_t tid);
// Adds the labels of the sample itself to those of its task. `info` may be NULL; `is_own` says
// whether the sample's data is that event's.
uint32_t labels_of_sample(struct label_table *table, const struct sum_context *context,
			  uint32_t task_labels, const struct task_view *view,
			  const struct sample *sample, const struct event_info *info, bool is_own);
// Adds the mark of a stack that was completed from other samples.
uint32_t labels_of_joined(struct label_table *table, const struct sum_context *context,
			  uint32_t labels);
// `set` is an entry of another table.
uint32_t label_table_copy(struct label_table *table, const struct interned *set);

static inline const struct label_set *label_set(const struct interned *set)
{
	return interned_key(set);
}

static inline size_t label_set_count(const struct interned *set)
{
	return (set->key_size - offsetof(struct label_set, labels)) / sizeof(struct raw_label);
}
