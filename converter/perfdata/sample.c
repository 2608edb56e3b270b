#include "perfdata/sample.h"

enum {
	WORD = sizeof(uint64_t),
	REGISTERS_32_BIT = 1
};

// As in perf, id 0 means the first event. An unknown id is not guessed at: its layout may be any.
const struct event *sample_find_event(const struct recording *recording, struct span body)
{
	if (!recording->events.count)
		return NULL;

	const struct event *first = recording->events.items[0];
	if (first->attr.id_offset < 0)
		return first;

	struct cursor in = cursor_at(body, (uint64_t)first->attr.id_offset, recording->big_endian);
	uint64_t id = cursor_u64(&in);
	return id ? recording_event_by_id(recording, id) : first;
}

static uint64_t optional_word(struct cursor *in, uint64_t is_present)
{
	return is_present ? cursor_u64(in) : 0;
}

static size_t times_size(uint64_t read_format)
{
	return WORD *
	       (size_t)(!!(read_format & READ_TIME_ENABLED) + !!(read_format & READ_TIME_RUNNING));
}

// The times come once for a group, but amid the fields of a lone counter:
//
//     group  | count | [enabled] | [running] | count x | value | [id] | [lost] |
//     lone   | value | [enabled] | [running] | [id] | [lost] |
static void parse_counters(uint64_t format, struct cursor *in, struct sample *sample)
{
	uint64_t count = 1;

	sample->counter_size = WORD * (size_t)(1 + !!(format & READ_ID) + !!(format & READ_LOST));
	if (format & READ_GROUP) {
		count = cursor_u64(in);
		cursor_skip(in, times_size(format));
	} else {
		sample->counter_size += times_size(format);
	}

	struct span counters = cursor_array(in, count, sample->counter_size);
	if (format & READ_ID) // without ids they cannot be told apart
		sample->counters = counters;
}

struct counter sample_counter(const struct sample *sample, size_t index)
{
	uint64_t format = sample->event->attr.read_format;
	const uint8_t *entry = sample->counters.data + index * sample->counter_size;
	size_t id_offset = WORD + (format & READ_GROUP ? 0 : times_size(format));

	return (struct counter){
		.id = load_u64(entry + id_offset, sample->big_endian),
		.value = load_u64(entry, sample->big_endian),
	};
}

static void parse_branches(const struct attr *attr, struct cursor *in, struct sample *sample)
{
	uint64_t count = cursor_u64(in);

	optional_word(in, attr->branch_sample_type & BRANCH_HW_INDEX);
	sample->branches = cursor_array(in, count, BRANCH_ENTRY_SIZE);
	if (attr->has_branch_counters)
		cursor_array(in, count, WORD);
}

// The ABI is 0 for a kernel thread. It is also all that a sample says of its task's word size.
static void parse_user_registers(const struct attr *attr, struct cursor *in, struct sample *sample)
{
	uint64_t abi = cursor_u64(in);
	if (!abi)
		return;

	sample->registers = cursor_span(in, attr->user_registers_size);
	if (!in->overrun)
		sample->register_width = abi == REGISTERS_32_BIT ? 4 : 8;
}

static void parse_stack(struct cursor *in, struct sample *sample)
{
	uint64_t size = cursor_u64(in);
	if (!size)
		return;

	struct span dump = cursor_span(in, size);
	uint64_t valid = cursor_u64(in);
	if (valid > dump.size)
		cursor_fail(in);
	if (in->overrun)
		return;
	sample->stack = (struct span){ dump.data, (size_t)valid };
	sample->stack_is_full = valid == size;
}

// The fields come in this order, which is not that of their bits.
static void parse_details(const struct attr *attr, struct cursor *in, struct sample *sample)
{
	const uint64_t type = attr->sample_type;

	if (type & SAMPLE_READ)
		parse_counters(attr->read_format, in, sample);
	if (type & SAMPLE_CALLCHAIN)
		sample->callchain = cursor_array(in, cursor_u64(in), WORD);
	if (type & SAMPLE_RAW)
		sample->raw = cursor_span(in, cursor_u32(in));
	if (type & SAMPLE_BRANCH_STACK)
		parse_branches(attr, in, sample);
	if (type & SAMPLE_REGS_USER)
		parse_user_registers(attr, in, sample);
	if (type & SAMPLE_STACK_USER)
		parse_stack(in, sample);
	sample->weight = optional_word(in, type & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT));
	// Its upper half holds two latencies, whose meaning depends on the machine.
	if (type & SAMPLE_WEIGHT_STRUCT)
		sample->weight &= UINT32_MAX;
	sample->data_source = optional_word(in, type & SAMPLE_DATA_SRC);
	optional_word(in, type & SAMPLE_TRANSACTION);
	if (optional_word(in, type & SAMPLE_REGS_INTR))
		cursor_skip(in, attr->interrupt_registers_size);
	optional_word(in, type & SAMPLE_PHYS_ADDR);
	sample->cgroup = optional_word(in, type & SAMPLE_CGROUP);
}

enum sample_state sample_parse(const struct event *event, const struct record *record,
			       bool big_endian, struct sample *ret)
{
	const struct attr *attr = &event->attr;
	const uint64_t type = attr->sample_type;
	struct cursor in = cursor_over(record->body, big_endian);

	*ret = blank_sample;
	ret->event = event;
	ret->mode = record->misc & MISC_MODE_MASK;
	ret->big_endian = big_endian;
	ret->ip_is_exact = attr->precise_ip || (record->misc & MISC_EXACT_IP);
	optional_word(&in, type & SAMPLE_IDENTIFIER);
	ret->ip = optional_word(&in, type & SAMPLE_IP);
	if (type & SAMPLE_TID) {
		ret->pid = cursor_u32(&in);
		ret->tid = cursor_u32(&in);
	}
	ret->time = optional_word(&in, type & SAMPLE_TIME);
	ret->data_address = optional_word(&in, type & SAMPLE_ADDR);
	optional_word(&in, type & SAMPLE_ID);
	optional_word(&in, type & SAMPLE_STREAM_ID);
	if (type & SAMPLE_CPU) {
		ret->cpu = cursor_u32(&in);
		cursor_skip(&in, sizeof(uint32_t));
	}
	ret->period = type & SAMPLE_PERIOD ? cursor_u64(&in) : attr->period_or_frequency;
	if (in.overrun)
		return SAMPLE_USELESS;
	parse_details(attr, &in, ret);
	if (UNLIKELY(in.left) && record_hides_samples((struct span){ in.at, in.left }, big_endian))
		return SAMPLE_OVERSIZED;
	return in.overrun ? SAMPLE_CUT : SAMPLE_WHOLE;
}

bool sample_is_deferred(const struct sample *sample, uint64_t *cookie)
{
	if (sample->callchain.size < 2 * sizeof(uint64_t))
		return false;

	struct cursor in =
		cursor_at(sample->callchain, sample->callchain.size - 2 * sizeof(uint64_t),
			  sample->big_endian);
	bool is_deferred = cursor_u64(&in) == CONTEXT_USER_DEFERRED;
	*cookie = cursor_u64(&in);
	return is_deferred;
}

// The raw data, as Linux's tools/perf/util/evsel.c reads it:
//
//     | u32 pid | u32 tid | period | count | addresses[count] | cgroup |
void sample_unwrap_off_cpu(struct sample *sample)
{
	struct cursor in = cursor_over(sample->raw, sample->big_endian);
	uint32_t pid = cursor_u32(&in), tid = cursor_u32(&in);
	uint64_t period = cursor_u64(&in);
	struct span callchain = cursor_array(&in, cursor_u64(&in), WORD);

	sample->is_off_cpu = true;
	if (in.overrun)
		return;
	sample->mode = MODE_USER;
	sample->pid = pid;
	sample->tid = tid;
	sample->period = period;
	sample->callchain = callchain;
	sample->cgroup = cursor_u64(&in);
	sample->ip = 0; // the outer fields describe whoever ran the BPF program
	sample->register_width = 0;
	sample->registers = sample->stack = (struct span){ 0 };
}
