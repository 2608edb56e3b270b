#include "events/blind_spots.h"

static bool add(struct blind_spots *spots, uint64_t start, uint64_t end)
{
	return time_queue_push(&spots->coming,
			       (struct timed_item){ .time = MIN(start, end), .rank = end });
}

// Without CPUs, only the end of a blind spot is known. The record that brings a LOST along may
// have a slightly earlier time.
static bool see_without_cpu(struct blind_spots *spots, uint64_t time, bool is_loss)
{
	const uint64_t end = is_loss ? time : spots->loss_just_seen;

	spots->loss_just_seen = is_loss ? time : 0;
	return end < time || add(spots, time, end);
}

bool blind_spots_see(struct blind_spots *spots, uint32_t cpu, uint64_t time, bool is_loss)
{
	if (!time)
		return true;
	if (cpu == UINT32_MAX)
		return see_without_cpu(spots, time, is_loss);

	uint64_t *latest = INTERNER_ADD(&spots->latest, cpu, NULL);
	if (!latest || (is_loss && !add(spots, *latest ? *latest + 1 : time, time)))
		return false;
	*latest = time;
	return true;
}

bool blind_spots_overlap(struct blind_spots *spots, uint64_t start, uint64_t end)
{
	for (const struct timed_item *next;
	     (next = time_queue_first(&spots->coming)) && next->time <= end;
	     time_queue_pop(&spots->coming))
		spots->until = MAX(spots->until, next->rank);
	return start < spots->until;
}

void blind_spots_release(struct blind_spots *spots)
{
	interner_release(&spots->latest.table);
	time_queue_release(&spots->coming);
}
