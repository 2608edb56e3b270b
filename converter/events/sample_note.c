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

// In one allocation with its bytes, less those of `omitted`, which lies within them or is empty.
static struct record *copy_record(const struct record *record, struct span omitted)
{
	const struct span bytes = record_bytes(record);
	const size_t head = omitted.size ? (size_t)(omitted.data - bytes.data) : bytes.size;
	const size_t size = bytes.size - omitted.size;
	struct record *copy = memory_new_raw(1, sizeof(*copy) + size);
	if (!copy)
		return NULL;

	uint8_t *own = memcpy(copy + 1, bytes.data, head);
	memcpy(own + head, bytes.data + head + omitted.size, size - head);
	*copy = *record;
	copy->block = NULL;
	copy->body = (struct span){ own + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE };
	return copy;
}

static struct sample_note *copy_with(const struct sample_note *note, const struct record *record,
				     struct span omitted)
{
	AUTO(sample_note_free)
	struct sample_note *copy = memory_copy(note, note_size(note->counter_count));
	if (!copy)
		return NULL;

	copy->waits = 0;
	copy->record = copy_record(record, omitted);
	copy->deferred_chain.data =
		note->deferred_chain.size
			? memory_copy(note->deferred_chain.data, note->deferred_chain.size)
			: NULL;
	return copy->record && (copy->deferred_chain.data || !copy->deferred_chain.size)
		       ? TAKE(copy)
		       : NULL;
}

struct sample_note *sample_note_copy(const struct sample_note *note)
{
	return copy_with(note, note->record, (struct span){ 0 });
}

// A dump lies between its size and how much of it is valid. A size of 0 has neither after it.
struct sample_note *sample_note_without_dump(const struct sample_note *note,
					     const struct record *record,
					     const struct sample *sample)
{
	static const struct sample_note blank;
	const uint8_t *size_field = sample->stack.data - sizeof(uint64_t);
	const size_t size = (size_t)load_u64(size_field, sample->big_endian);
	struct sample_note *copy =
		copy_with(note ?: &blank, record,
			  (struct span){ sample->stack.data, size + sizeof(uint64_t) });

	if (copy)
		memset((uint8_t *)copy->record->body.data + (size_field - record->body.data), 0,
		       sizeof(uint64_t));
	return copy;
}

bool sample_note_detach(struct sample_note *note, const struct record *record)
{
	note->record = copy_record(record, (struct span){ 0 });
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
	free(note->trail.steps);
	free(note->record);
	free(note);
}
