#include "perfdata/attr.h"

#include "base/arithmetic.h"

// Positions in the attr's word of bit fields.
enum attr_flag {
	FLAG_INHERIT = 1,
	FLAG_EXCLUDE_USER = 4,
	FLAG_EXCLUDE_KERNEL = 5,
	FLAG_EXCLUDE_HYPERVISOR = 6,
	FLAG_FREQUENCY = 10,
	FLAG_PRECISE_IP = 15, // two bits
	FLAG_SAMPLE_ID_ALL = 18,
	FLAG_EXCLUDE_HOST = 19,
	FLAG_EXCLUDE_GUEST = 20,
	FLAG_USE_CLOCK_ID = 25,
	FLAG_CONTEXT_SWITCH = 26,
	FLAG_WRITE_BACKWARD = 27,
	FLAG_BUILD_ID = 34,
	FLAG_DEFER_CALLCHAIN = 38,
	FLAG_FIRST_UNKNOWN = 40,
};

enum {
	KNOWN_SIZE = 144 // PERF_ATTR_SIZE_VER9
};

// A size of 0 stands for that of the first version.
uint32_t attr_stated_size(struct span bytes, bool big_endian)
{
	struct cursor in = cursor_at(bytes, sizeof(uint32_t), big_endian);
	uint32_t size = cursor_u32(&in);

	return size ? size : ATTR_FIRST_SIZE;
}

// A big-endian compiler allocates bit fields from the top.
static uint64_t bit_field(uint64_t word, unsigned position, unsigned width, bool big_endian)
{
	return word >> (big_endian ? 64 - position - width : position) & ((1u << width) - 1);
}

static void set_flags(struct attr *attr, uint64_t word, bool big_endian)
{
	attr->has_frequency = bit_field(word, FLAG_FREQUENCY, 1, big_endian);
	attr->inherit = bit_field(word, FLAG_INHERIT, 1, big_endian);
	attr->exclude_user = bit_field(word, FLAG_EXCLUDE_USER, 1, big_endian);
	attr->exclude_kernel = bit_field(word, FLAG_EXCLUDE_KERNEL, 1, big_endian);
	attr->exclude_hypervisor = bit_field(word, FLAG_EXCLUDE_HYPERVISOR, 1, big_endian);
	attr->precise_ip = (uint8_t)bit_field(word, FLAG_PRECISE_IP, 2, big_endian);
	attr->sample_id_all = bit_field(word, FLAG_SAMPLE_ID_ALL, 1, big_endian);
	attr->exclude_host = bit_field(word, FLAG_EXCLUDE_HOST, 1, big_endian);
	attr->exclude_guest = bit_field(word, FLAG_EXCLUDE_GUEST, 1, big_endian);
	attr->use_clock_id = bit_field(word, FLAG_USE_CLOCK_ID, 1, big_endian);
	attr->context_switch = bit_field(word, FLAG_CONTEXT_SWITCH, 1, big_endian);
	attr->is_overwritten = bit_field(word, FLAG_WRITE_BACKWARD, 1, big_endian);
	attr->asks_for_build_ids = bit_field(word, FLAG_BUILD_ID, 1, big_endian);
	attr->has_unknown_settings =
		bit_field(word, FLAG_FIRST_UNKNOWN, 64 - FLAG_FIRST_UNKNOWN, big_endian);
	attr->defer_callchain = bit_field(word, FLAG_DEFER_CALLCHAIN, 1, big_endian);
}

static int size_of_words(uint64_t bits)
{
	return __builtin_popcountll(bits) * (int)sizeof(uint64_t);
}

// The id says which attr a record has, so it must be found before the layout is known. IDENTIFIER
// puts it first in a sample and last in a trailer. With only ID its place depends on other fields,
// and perf makes all events agree on it (tools/perf/util/evlist.c and evsel.c).
static void derive_layout(struct attr *attr)
{
	const uint64_t type = attr->sample_type;

	attr->id_offset = attr->trailer_id_offset = attr->time_offset = -1;
	if (type & SAMPLE_IDENTIFIER) {
		attr->id_offset = 0;
		attr->trailer_id_offset = sizeof(uint64_t);
	} else if (type & SAMPLE_ID) {
		attr->id_offset =
			size_of_words(type & (SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_ADDR));
		attr->trailer_id_offset =
			size_of_words(type & (SAMPLE_ID | SAMPLE_STREAM_ID | SAMPLE_CPU));
	}
	if (type & SAMPLE_TIME)
		attr->time_offset =
			size_of_words(type & (SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_TID));
	if (attr->sample_id_all)
		attr->trailer_size = (size_t)size_of_words(type & (SAMPLE_TID | SAMPLE_TIME |
								   SAMPLE_ID | SAMPLE_STREAM_ID |
								   SAMPLE_CPU | SAMPLE_IDENTIFIER));
	else
		attr->trailer_id_offset = -1;
	attr->user_registers_size = (size_t)size_of_words(attr->user_register_mask);
	attr->interrupt_registers_size = (size_t)size_of_words(attr->interrupt_register_mask);
	attr->has_branch_counters = attr->branch_sample_type & BRANCH_COUNTERS;
}

// A clock's frequency becomes a fixed period (perf_swevent_init_hrtimer() in Linux's
// kernel/events/core.c).
static void derive_tick(struct attr *attr)
{
	const uint64_t rate = attr->period_or_frequency;

	attr->period_offset = size_of_words(
		attr->sample_type & (SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME |
				     SAMPLE_ADDR | SAMPLE_ID | SAMPLE_STREAM_ID | SAMPLE_CPU));
	if ((attr->sample_type & SAMPLE_PERIOD) && rate &&
	    (attr_is_software(attr, SOFTWARE_CPU_CLOCK) ||
	     attr_is_software(attr, SOFTWARE_TASK_CLOCK)))
		attr->tick = attr->has_frequency ? NANOSECONDS_PER_SECOND / rate : rate;
}

static bool has_unknown_members(struct span bytes)
{
	size_t end = bytes.size;

	while (end > KNOWN_SIZE && !bytes.data[end - 1])
		end--;
	return end > KNOWN_SIZE;
}

struct attr attr_parse(struct span bytes, bool big_endian)
{
	struct cursor in = cursor_over(bytes, big_endian); // overruns give the zeros that we want
	struct attr attr = { .type = cursor_u32(&in) };

	cursor_skip(&in, sizeof(uint32_t)); // size
	attr.config = cursor_u64(&in);
	attr.period_or_frequency = cursor_u64(&in);
	attr.sample_type = cursor_u64(&in);
	attr.read_format = cursor_u64(&in);
	set_flags(&attr, cursor_u64(&in), big_endian);
	cursor_skip(&in, 2 * sizeof(uint32_t)); // wakeup, bp_type
	attr.breakpoint_address = cursor_u64(&in);
	cursor_skip(&in, sizeof(uint64_t)); // bp_len
	attr.branch_sample_type = cursor_u64(&in);
	attr.user_register_mask = cursor_u64(&in);
	attr.stack_dump_size = cursor_u32(&in);
	attr.clock_id = (int32_t)cursor_u32(&in);
	attr.interrupt_register_mask = cursor_u64(&in);
	cursor_skip(&in, sizeof(uint32_t)); // aux_watermark
	attr.max_stack = cursor_u16(&in);
	attr.has_unknown_settings |= (attr.sample_type & ~(uint64_t)SAMPLE_KNOWN_FIELDS) ||
				     (attr.read_format & ~(uint64_t)READ_KNOWN_FIELDS) ||
				     (attr.branch_sample_type & ~(uint64_t)BRANCH_KNOWN_TYPES) ||
				     cursor_u16(&in) || has_unknown_members(bytes);
	derive_layout(&attr);
	derive_tick(&attr);
	return attr;
}
