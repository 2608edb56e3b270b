#include "events/sample_note.h"

#include "base/memory.h"

void note_list_add(struct note_list *list, struct sample_note *note)
{
	note->next = list->first;
	list->first = note;
	list->count++;
}

void note_list_release(struct note_list *list)
{
	while (list->first) {
		struct sample_note *note = list->first;
		list->first = note->next;
		sample_note_free(note);
	}
	list->count = 0;
}

static size_t note_size(size_t counter_count)
{
	return sizeof(struct sample_note) + counter_count * sizeof(struct counter_share);
}

struct sample_note *sample_note_new(size_t counter_count)
{
	return memory_new(1, note_size(counter_count));
}

// In one allocation with its bytes.
static struct record *copy_record(const struct record *record)
{
	const struct span bytes = record_bytes(record);
	struct record *copy = memory_new_raw(1, sizeof(*copy) + bytes.size);
	if (!copy)
		return NULL;

	*copy = *record;
	copy->block = NULL;
	copy->body.data = (uint8_t *)memcpy(copy + 1, bytes.data, bytes.size) + RECORD_HEADER_SIZE;
	return copy;
}

struct sample_note *sample_note_copy(const struct sample_note *note)
{
	AUTO(sample_note_free)
	struct sample_note *copy = memory_copy(note, note_size(note->counter_count));
	if (!copy)
		return NULL;

	copy->waits = 0;
	copy->record = copy_record(note->record);
	copy->deferred_chain.data =
		memory_copy(note->deferred_chain.data, note->deferred_chain.size);
	return copy->record && copy->deferred_chain.data ? TAKE(copy) : NULL;
}

bool sample_note_detach(struct sample_note *note, const struct record *record)
{
	note->record = copy_record(record);
	note->is_detached = note->record;
	return note->record;
}

void sample_note_end_wait(struct sample_note *note, struct note_list *ready)
{
	if (--note->waits || !note->is_detached)
		return;
	if (note->record && (!note->is_counted || note->off_cpu))
		note_list_add(ready, note);
	else
		sample_note_free(note);
}

void sample_note_free(struct sample_note *note)
{
	if (!note)
		return;
	if (note->waits) {
		note->is_detached = true;
		return;
	}
	free((void *)note->deferred_chain.data);
	free(note->record);
	free(note);
}
