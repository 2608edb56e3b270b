#include "perfdata/record.h"

enum {
	MMAP_IDENTITY_SIZE = 24, // device and inode, or a build ID
	KSYMBOL_UNREGISTER = 1,
};

bool record_type_is_known(uint32_t type)
{
	return (type >= 1 && type <= RECORD_LAST_FROM_KERNEL) ||
	       (type >= RECORD_FIRST_FROM_PERF && type <= RECORD_LAST_FROM_PERF) ||
	       (type >= RECORD_FIRST_FROM_SIMPLEPERF && type <= RECORD_LAST_FROM_SIMPLEPERF);
}

// Tells a header from the pid and tid in a trailer, where the pid is 9.
static bool is_misc_of_sample(uint16_t misc)
{
	const unsigned mode = misc & ~(unsigned)MISC_EXACT_IP;

	return mode >= MODE_KERNEL && mode <= MODE_GUEST_USER;
}

bool record_hides_samples(struct span tail, bool big_endian)
{
	enum {
		STEP = sizeof(uint64_t)
	};
	// By distance from the end, in steps: whether records lead from there to the end.
	bool leads_to_end[RECORD_MAX_SIZE / STEP + 1];

	leads_to_end[0] = true;
	for (size_t steps = 1; steps <= MIN(tail.size, RECORD_MAX_SIZE) / STEP; steps++) {
		const uint8_t *header = tail.data + tail.size - steps * STEP;
		uint32_t type = load_u32(header, big_endian);
		size_t size = load_u16(header + 6, big_endian);

		leads_to_end[steps] = record_type_is_known(type) && size && size % STEP == 0 &&
				      size / STEP <= steps && leads_to_end[steps - size / STEP];
		if (leads_to_end[steps] && type == RECORD_SAMPLE && size > STEP &&
		    is_misc_of_sample(load_u16(header + 4, big_endian)))
			return true;
	}
	return false;
}

// The first is the first in the input, not the first to be met, which depends on the threads.
void record_count_merge(struct record_count *into, const struct record_count *other)
{
	int order = strverscmp(other->part ?: "", into->part ?: "");
	uint64_t total = into->count + other->count;

	if (other->count && (!into->count || order < 0 || (!order && other->offset < into->offset)))
		*into = *other;
	into->count = total;
}

void record_count_add(struct record_count *counted, const struct record *record)
{
	record_count_merge(counted,
			   &(struct record_count){ 1, record->type, record->part, record->offset });
}

// All events keep their id in the same place, but may otherwise differ in layout.
static const struct attr *attr_of_trailer(const struct recording *recording, struct span body)
{
	const struct attr *first = &recording->events.items[0]->attr;
	size_t from_end = (size_t)first->trailer_id_offset;

	if (recording->events.count == 1 || first->trailer_id_offset < 0 || from_end > body.size)
		return first;

	uint64_t id = load_u64(body.data + body.size - from_end, recording->big_endian);
	const struct event *event = id ? recording_event_by_id(recording, id) : NULL;
	return event ? &event->attr : first;
}

bool trailer_parse(const struct recording *recording, const struct record *record,
		   struct trailer *ret)
{
	*ret = (struct trailer){ UINT32_MAX, UINT32_MAX, UINT32_MAX, .body = record->body };
	if (!recording->events.count)
		return true;

	const struct attr *attr = attr_of_trailer(recording, record->body);
	if (!attr->trailer_size)
		return true;
	if (attr->trailer_size > record->body.size)
		return false;

	struct cursor in = cursor_over(record->body, recording->big_endian);
	ret->body = cursor_span(&in, in.left - attr->trailer_size);
	if (attr->sample_type & SAMPLE_TID) {
		ret->pid = cursor_u32(&in);
		ret->tid = cursor_u32(&in);
	}
	if (attr->sample_type & SAMPLE_TIME)
		ret->time = cursor_u64(&in);
	if (attr->sample_type & SAMPLE_ID)
		cursor_skip(&in, sizeof(uint64_t));
	if (attr->sample_type & SAMPLE_STREAM_ID)
		cursor_skip(&in, sizeof(uint64_t));
	if (attr->sample_type & SAMPLE_CPU)
		ret->cpu = cursor_u32(&in);
	return true;
}

static struct span rest_as_text(struct cursor *in)
{
	if (!in->left)
		cursor_fail(in);
	return span_until_nul(cursor_span(in, in->left));
}

//     MMAP   | pid | tid | start | size | offset | path |
//     MMAP2  | pid | tid | start | size | offset | identity | protection | flags | path |
//
//     identity  | u32 major | u32 minor | u64 inode | u64 generation |
//          or   | u8 size | 3 unused | 20 bytes of build ID |          with MISC_MMAP_BUILD_ID
struct mmap_record mmap_record_parse(const struct record *record, struct cursor *in)
{
	struct mmap_record mmap = {
		.pid = cursor_u32(in),
		.is_executable = !(record->misc & MISC_MMAP_DATA),
	};

	cursor_skip(in, sizeof(uint32_t)); // tid
	mmap.start = cursor_u64(in);
	mmap.size = cursor_u64(in);
	mmap.offset = cursor_u64(in);
	if (record->type == RECORD_MMAP2) {
		struct cursor identity = cursor_split(in, MMAP_IDENTITY_SIZE);
		if (record->misc & MISC_MMAP_BUILD_ID) {
			uint8_t size = cursor_u8(&identity);
			cursor_skip(&identity, 3);
			mmap.build_id = build_id_from(cursor_span(&identity, size));
		} else {
			cursor_skip(&identity, 2 * sizeof(uint32_t)); // device
			mmap.inode = cursor_u64(&identity);
			mmap.inode_generation = cursor_u64(&identity);
		}
		mmap.protection = cursor_u32(in);
		cursor_skip(in, sizeof(uint32_t)); // flags
	}
	mmap.path = rest_as_text(in);
	return mmap;
}

struct comm_record comm_record_parse(struct cursor *in)
{
	struct comm_record comm = { .pid = cursor_u32(in) };

	comm.tid = cursor_u32(in);
	comm.name = rest_as_text(in);
	return comm;
}

// EXIT has the same layout.
struct fork_record fork_record_parse(struct cursor *in)
{
	struct fork_record fork = { .pid = cursor_u32(in) };

	fork.parent_pid = cursor_u32(in);
	fork.tid = cursor_u32(in);
	fork.parent_tid = cursor_u32(in);
	return fork;
}

struct ksymbol_record ksymbol_record_parse(struct cursor *in)
{
	struct ksymbol_record symbol = { .start = cursor_u64(in) };

	symbol.size = cursor_u32(in);
	cursor_skip(in, sizeof(uint16_t)); // kind
	symbol.is_removal = cursor_u16(in) & KSYMBOL_UNREGISTER;
	symbol.name = rest_as_text(in);
	return symbol;
}
