#include "convert/sample_labels.h"

#include "convert/data_symbol.h"
#include "events/memory_level.h"

struct draft {
	struct labeller *labeller;
	size_t count;
	struct raw_label *labels;
};

void labeller_release(struct labeller *labeller)
{
	interner_release(&labeller->contexts);
	interner_release(&labeller->texts);
}

static inline bool is_wanted(const struct draft *draft, unsigned kind)
{
	return kind >= LABEL_FIRST_FIELD || (draft->labeller->conversion->labels >> kind & 1);
}

static inline void add_number(struct draft *draft, unsigned kind, int64_t number)
{
	if (is_wanted(draft, kind))
		draft->labels[draft->count++] = (struct raw_label){ kind, false, .number = number };
}

// `text` must last as long as the conversion.
static inline void add_text(struct draft *draft, unsigned kind, const char *text)
{
	if (!text || !*text || !is_wanted(draft, kind))
		return;
	draft->labels[draft->count] = (struct raw_label){ kind, true, .number = 0 };
	draft->labels[draft->count++].text = text;
}

static void add_copied_text(struct draft *draft, unsigned kind, const char *text)
{
	if (text)
		add_text(draft, kind, interner_string(&draft->labeller->texts, text));
}

static uint32_t intern_context(struct labeller *labeller, const struct sample_context *context,
			       size_t count)
{
	size_t size = offsetof(struct sample_context, labels) + count * sizeof(struct raw_label);
	struct interned *entry = interner_add(&labeller->contexts, context, size, NULL);

	return entry ? entry->id : NO_CONTEXT;
}

uint32_t labeller_task_context(struct labeller *labeller, const struct task_view *view,
			       uint32_t pid, uint32_t tid)
{
	struct sample_context context;
	struct draft draft = { labeller, 0, context.labels };

	context.without_padding = 0;
	context.program = view->user.program;
	add_text(&draft, LABEL_PROCESS, view->process_name);
	add_text(&draft, LABEL_THREAD, view->thread_name);
	if (pid != UINT32_MAX)
		add_number(&draft, LABEL_PID, pid);
	if (tid != UINT32_MAX)
		add_number(&draft, LABEL_TID, tid);
	return intern_context(labeller, &context, draft.count);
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
		add_copied_text(draft, LABEL_DATA_SYMBOL,
				guest_label(sample->mode)
					? "[guest]"
					: data_symbol_name(view,
							   draft->labeller->conversion->finder,
							   (struct vaddr){ sample->data_address },
							   &scratch));
	}
	if (sample->data_source && is_wanted(draft, LABEL_MEM_LEVEL)) {
		char level[MEMORY_LEVEL_SIZE];
		memory_level_describe(sample->data_source, level);
		add_copied_text(draft, LABEL_MEM_LEVEL, level);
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
		add_copied_text(draft, kind, text);
	}
}

static uint32_t extend_context(struct labeller *labeller, uint32_t base, const struct draft *draft)
{
	const struct interned *entry = labeller->contexts.items[base];
	size_t count = sample_context_label_count(entry);
	struct sample_context context;

	memcpy(&context, entry->key, entry->key_size);
	memcpy(context.labels + count, draft->labels, draft->count * sizeof(struct raw_label));
	return intern_context(labeller, &context, count + draft->count);
}

uint32_t labeller_sample_context(struct labeller *labeller, uint32_t task_context,
				 const struct task_view *view, const struct sample *sample,
				 const struct event_info *info, bool is_own)
{
	const size_t field_count = labeller->conversion->converter->selection->fields.count;
	struct raw_label labels[LABEL_FIRST_FIELD + MAX_FIELDS];
	struct draft draft = { labeller, 0, labels };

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
	return draft.count && task_context != NO_CONTEXT
		       ? extend_context(labeller, task_context, &draft)
		       : task_context;
}
