#include "summing/labels.h"

#include "events/memory_level.h"
#include "summing/data_symbol.h"

struct draft {
	struct label_table *table;
	const struct sum_context *context;
	size_t count;
	struct raw_label *labels;
};

void label_table_release(struct label_table *table)
{
	interner_release(&table->sets);
	interner_release(&table->texts);
}

static inline bool is_wanted(const struct draft *draft, unsigned kind)
{
	return kind >= LABEL_FIRST_FIELD || (draft->context->labels >> kind & 1);
}

static inline void add_number(struct draft *draft, unsigned kind, int64_t number)
{
	if (is_wanted(draft, kind))
		draft->labels[draft->count++] = (struct raw_label){ kind, false, .number = number };
}

// The text is copied: the timeline may forget a name while the tally still needs it.
static inline void add_text(struct draft *draft, unsigned kind, const char *text)
{
	if (!text || !*text || !is_wanted(draft, kind))
		return;

	struct raw_label *label = &draft->labels[draft->count];
	*label = (struct raw_label){ kind, true, .number = 0 };
	label->text = interner_string(&draft->table->texts, text);
	draft->count += label->text != NULL;
}

static uint32_t add_set(struct label_table *table, const struct label_set *set, size_t count)
{
	size_t size = offsetof(struct label_set, labels) + count * sizeof(struct raw_label);
	struct interned *entry = interner_add(&table->sets, set, size, NULL);

	return entry ? entry->id : NO_LABELS;
}

uint32_t labels_of_task(struct label_table *table, const struct sum_context *context,
			const struct task_view *view, uint32_t pid, uint32_t tid)
{
	struct label_set set;
	struct draft draft = { table, context, 0, set.labels };

	set.without_padding = 0;
	set.program = view->user.program;
	mapping_pin(set.program);
	add_text(&draft, LABEL_PROCESS, view->process_name);
	add_text(&draft, LABEL_THREAD, view->thread_name);
	if (pid != UINT32_MAX)
		add_number(&draft, LABEL_PID, pid);
	if (tid != UINT32_MAX)
		add_number(&draft, LABEL_TID, tid);
	return add_set(table, &set, draft.count);
}

static const char *guest_label(enum cpu_mode mode)
{
	if (mode == MODE_GUEST_KERNEL)
		return "kernel";
	return mode == MODE_GUEST_USER ? "user" : NULL;
}

static void add_memory_labels(struct draft *draft, const struct task_view *view,
			      const struct sample *sample)
{
	if (sample->data_address && is_wanted(draft, LABEL_DATA_SYMBOL)) {
		SCOPED(arena_release) struct arena scratch = { 0 };
		add_text(draft, LABEL_DATA_SYMBOL,
			 guest_label(sample->mode)
				 ? "[guest]"
				 : data_symbol_name(view, draft->context->unwind.finder,
						    (struct vaddr){ sample->data_address },
						    &scratch));
	}
	if (sample->data_source && is_wanted(draft, LABEL_MEM_LEVEL)) {
		char level[MEMORY_LEVEL_SIZE];
		memory_level_describe(sample->data_source, level);
		add_text(draft, LABEL_MEM_LEVEL, level);
	}
}

static void add_field(struct draft *draft, unsigned kind, const struct field *field,
		      const struct sample *sample)
{
	char text[FIELD_TEXT_SIZE];
	int64_t number;

	if (field_is_number(field)) {
		if (field_read_number(field, sample->raw, sample->big_endian, &number))
			add_number(draft, kind, number);
	} else if (field_read_text(field, sample->raw, sample->big_endian, text)) {
		add_text(draft, kind, text);
	}
}

static uint32_t extend_set(uint32_t base, const struct draft *draft)
{
	const struct interned *entry = draft->table->sets.items[base];
	size_t count = label_set_count(entry);
	struct label_set set;

	memcpy(&set, entry->key, entry->key_size);
	memcpy(set.labels + count, draft->labels, draft->count * sizeof(struct raw_label));
	return add_set(draft->table, &set, count + draft->count);
}

uint32_t labels_of_joined(struct label_table *table, const struct sum_context *context,
			  uint32_t labels)
{
	struct raw_label label;
	struct draft draft = { table, context, 0, &label };

	add_text(&draft, LABEL_STACK, "joined");
	return draft.count && labels != NO_LABELS ? extend_set(labels, &draft) : labels;
}

uint32_t labels_of_sample(struct label_table *table, const struct sum_context *context,
			  uint32_t task_labels, const struct task_view *view,
			  const struct sample *sample, const struct event_info *info, bool is_own)
{
	const size_t field_count = context->selection->fields.count;
	struct raw_label labels[LABEL_FIRST_FIELD + MAX_FIELDS];
	struct draft draft = { table, context, 0, labels };

	if (sample->cpu != UINT32_MAX)
		add_number(&draft, LABEL_CPU, sample->cpu);
	if (sample->cgroup)
		add_number(&draft, LABEL_CGROUP, (int64_t)sample->cgroup);
	if (sample->data_address || sample->data_source)
		add_memory_labels(&draft, view, sample);
	add_text(&draft, LABEL_PMU, info ? info->parts.pmu : NULL);
	add_text(&draft, LABEL_GUEST, guest_label(sample->mode));
	for (unsigned i = 0; info && is_own && i < field_count; i++) {
		if (info->label_fields[i])
			add_field(&draft, LABEL_FIRST_FIELD + i, info->label_fields[i], sample);
	}
	return draft.count && task_labels != NO_LABELS ? extend_set(task_labels, &draft)
						       : task_labels;
}

uint32_t label_table_copy(struct label_table *table, const struct interned *set)
{
	const size_t count = label_set_count(set);
	struct label_set copy;

	memcpy(&copy, set->key, set->key_size);
	for (struct raw_label *label = copy.labels; label < copy.labels + count; label++) {
		if (!label->is_text)
			continue;
		label->text = interner_string(&table->texts, label->text);
		if (!label->text)
			return NO_LABELS;
	}
	return add_set(table, &copy, count);
}
