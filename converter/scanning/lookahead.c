#include "scanning/lookahead.h"

enum {
	FAULT_SIZE = 64 << 10, // the least that a fault maps: fault_around_pages in mm/memory.c
	LEAST_LEAD = 1 << 20,  // what is nearer, the scanner would reach first
	GREATEST_LEAD = 8 << 20,
};

// MADV_POPULATE_READ takes twice as long, since it visits every page.
static void touch_pages(struct task *task)
{
	struct lookahead *lookahead = CONTAINER_OF(task, struct lookahead, task);
	const struct span bytes = lookahead->bytes;
	const uint64_t start = lookahead->end - bytes.size;

	for (size_t at = 0; at < bytes.size; at += FAULT_SIZE) {
		if (start + at >= lookahead->reached + LEAST_LEAD)
			(void)*(const volatile uint8_t *)(bytes.data + at);
	}
	lookahead->is_busy = false;
}

void lookahead_init(struct lookahead *lookahead, struct pool *pool)
{
	*lookahead = (struct lookahead){ .task.run = touch_pages };
	task_group_begin(&lookahead->group, pool);
}

void lookahead_advance(struct lookahead *lookahead, const struct reader *reader)
{
	if (reader_feed(reader) || reader->has_compressed_records ||
	    pool_threads(lookahead->group.pool) == 1)
		return;

	const struct span unread = reader->stored.unread;
	const uint64_t position = reader_position(reader);
	const size_t done = (size_t)(MAX(lookahead->end, position) - position);
	const size_t lead = MIN(unread.size, GREATEST_LEAD);

	lookahead->reached = position;
	if (lookahead->is_busy || lead < done + RESIDENCY_UNIT)
		return;
	lookahead->bytes = (struct span){ unread.data + done, lead - done };
	lookahead->end = position + lead;
	lookahead->is_busy = true;
	task_group_submit(&lookahead->group, &lookahead->task);
}

void lookahead_stop(struct lookahead *lookahead)
{
	lookahead->reached = lookahead->end;
	task_group_wait(&lookahead->group, 0);
}
