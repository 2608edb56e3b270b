#include "scanning/windows.h"

#include "base/memory.h"

// It begins `at` bytes into a loaded chunk, and is empty. NULL when memory ran out.
static struct waiting_chunk *new_part(const struct waiting_chunk *whole, size_t at)
{
	const struct chunk *chunk = &whole->chunk;
	struct waiting_chunk *part = memory_new(1, sizeof(*part));
	if (!part)
		return NULL;

	part->stage = STAGE_SUM;
	part->position = whole->position + at;
	part->chunk = (struct chunk){
		.bytes = { chunk->bytes.data + at, 0 },
		.block = chunk->block,
		.part = chunk->part,
		.offset = chunk->offset + (chunk->was_compressed ? 0 : at),
		.was_compressed = chunk->was_compressed,
		.big_endian = chunk->big_endian,
		.place = chunk->place + at,
		.untimed_time = chunk->untimed_time,
	};
	chunk_hold(&part->chunk);
	return part;
}

static uint64_t time_of(const struct sum_context *context, const struct chunk *chunk,
			const struct record *sample)
{
	const struct event *event = sample_event(context->recording, sample->body);
	const uint64_t time = event ? sample_time(event, sample->body, chunk->big_endian) : 0;

	return order_time(context, time) ?: chunk->untimed_time;
}

// All that is too late for its own window goes to the open one, so it need not be told apart.
static bool share_window(const struct window_clock *clock, uint64_t a, uint64_t b)
{
	return window_start_at(clock, MIN(MAX(a, clock->start), TIME_FIRST_DUMMY)) ==
	       window_start_at(clock, MIN(MAX(b, clock->start), TIME_FIRST_DUMMY));
}

struct error *window_split_chunk(const struct window_clock *clock,
				 const struct sum_context *context, struct backlog *backlog,
				 struct waiting_chunk **whole)
{
	AUTO(waiting_chunk_free) struct waiting_chunk *part = NULL;
	struct chunk *chunk = &(*whole)->chunk;
	struct record record = { 0 };
	size_t next_note = 0;

	(*whole)->stage = STAGE_SUM;
	if (share_window(clock, (*whole)->times.first, (*whole)->times.last))
		return backlog_add(backlog, whole);

	TRY(chunk_load(chunk));
	for (size_t at = 0; chunk_record(chunk, at, &record); at += record_bytes(&record).size) {
		if (record.type != RECORD_SAMPLE)
			continue;

		const uint64_t time = time_of(context, chunk, &record);
		if (part && !share_window(clock, part->times.last, time))
			TRY(backlog_add(backlog, &part));
		part = part ?: new_part(*whole, at);
		if (!part)
			return error_no_memory();

		const size_t offset = (size_t)(chunk->bytes.data + at - part->chunk.bytes.data);
		part->chunk.bytes.size = offset + record_bytes(&record).size;
		waiting_chunk_add_sample(part, time);
		if (next_note < chunk->notes.count && chunk->notes.items[next_note].offset == at &&
		    !ARRAY_PUSH(&part->chunk.notes,
				(struct chunk_note){ (uint32_t)offset,
						     TAKE(chunk->notes.items[next_note].note) }))
			return error_no_memory();
		next_note += next_note < chunk->notes.count && !chunk->notes.items[next_note].note;
	}
	return part ? backlog_add(backlog, &part) : NULL;
}
