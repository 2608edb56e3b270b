#include "perfdata/sample.h"

enum {
	WORD = sizeof(uint64_t),
	// The kernel shrinks a dump only so that its record fits in 64 KiB.
	NEVER_SHRUNK_DUMP = 32 << 10,
	FIELDS_UP_TO_STACK = (SAMPLE_WEIGHT - 1) | SAMPLE_IDENTIFIER,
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

static void skip_vectors(struct cursor *in)
{
	for (struct cursor counts = cursor_split(in, 4 * WORD); counts.left;) {
		const uint64_t registers = cursor_u64(&counts), words = cursor_u64(&counts);

		cursor_array(in, registers, MIN(words, RECORD_MAX_SIZE) * WORD);
	}
}

// The ABI is 0 for a kernel thread. It is also all that a sample says of its task's word size.
// False if we do not know it, and so neither where the next field begins.
static inline bool parse_registers(struct cursor *in, size_t size, struct span *registers,
				   unsigned *width)
{
	const uint64_t abi = cursor_u64(in), kind = abi & ~(uint64_t)REGISTERS_WITH_VECTORS;

	if (kind != REGISTERS_32_BIT && kind != REGISTERS_64_BIT)
		return !abi;
	*registers = cursor_span(in, size);
	if (!in->overrun)
		*width = kind == REGISTERS_32_BIT ? 4 : 8;
	if (UNLIKELY(abi != kind))
		skip_vectors(in);
	return true;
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

static bool parse_after_stack(const struct attr *attr, struct cursor *in, struct sample *sample)
{
	const uint64_t type = attr->sample_type;

	sample->weight = optional_word(in, type & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT));
	// Its upper half holds two latencies, whose meaning depends on the machine.
	if (type & SAMPLE_WEIGHT_STRUCT)
		sample->weight &= UINT32_MAX;
	sample->data_source = optional_word(in, type & SAMPLE_DATA_SRC);
	optional_word(in, type & SAMPLE_TRANSACTION);
	if ((type & SAMPLE_REGS_INTR) && !parse_registers(in, attr->interrupt_registers_size,
							  &(struct span){ 0 }, &(unsigned){ 0 }))
		return false;
	optional_word(in, type & SAMPLE_PHYS_ADDR);
	sample->cgroup = optional_word(in, type & SAMPLE_CGROUP);
	optional_word(in, type & SAMPLE_DATA_PAGE_SIZE);
	optional_word(in, type & SAMPLE_CODE_PAGE_SIZE);
	cursor_skip(in, optional_word(in, type & SAMPLE_AUX));
	return true;
}

// The fields come in this order, which is not that of their bits. False at a layout that we do not
// know.
static bool parse_details(const struct attr *attr, struct cursor *in, struct sample *sample)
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
	if ((type & SAMPLE_REGS_USER) &&
	    !parse_registers(in, attr->user_registers_size, &sample->registers,
			     &sample->register_width)) {
		sample->lacks_callers = type & SAMPLE_STACK_USER;
		return false;
	}
	if (type & SAMPLE_STACK_USER)
		parse_stack(in, sample);
	return LIKELY(!(type & ~(uint64_t)FIELDS_UP_TO_STACK)) ||
	       parse_after_stack(attr, in, sample);
}

static bool has_stated_dump(const struct sample *sample)
{
	const uint32_t stated = sample->event->attr.stack_dump_size;
	const uint64_t size =
		sample->stack.data ? load_u64(sample->stack.data - WORD, sample->big_endian) : 0;

	return size && size <= stated && size >= MIN(stated, NEVER_SHRUNK_DUMP);
}

// For an event with unknown settings. If the fields that we know fill the record exactly, those
// have added nothing. Otherwise two fields prove that nothing was added before them: a callchain by
// its first marker, and a dump by its size. Whatever follows the last proof goes.
static enum sample_state keep_what_is_proved(struct sample *sample, bool fills_record)
{
	const struct attr *attr = &sample->event->attr;
	const bool has_marker =
		sample->callchain.size &&
		load_u64(sample->callchain.data, sample->big_endian) >= CONTEXT_FIRST;
	const bool may_be_chain = has_marker || !sample->callchain.size;

	if (fills_record && may_be_chain)
		return SAMPLE_WHOLE;
	sample->weight = sample->data_source = sample->cgroup = 0;
	if (has_stated_dump(sample) && may_be_chain)
		return SAMPLE_UNSUPPORTED;

	sample->raw = sample->branches = sample->registers = sample->stack = (struct span){ 0 };
	sample->register_width = 0;
	if (!has_marker)
		sample->counters = sample->callchain = (struct span){ 0 };
	sample->lacks_callers = (attr->sample_type & SAMPLE_STACK_USER) ||
				(attr->branch_sample_type & BRANCH_CALL_STACK) ||
				((attr->sample_type & SAMPLE_CALLCHAIN) && !has_marker);
	return SAMPLE_UNSUPPORTED;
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

	const bool is_known = parse_details(attr, &in, ret);
	if (UNLIKELY(attr->has_unknown_settings))
		return keep_what_is_proved(ret, is_known && !in.left && !in.overrun);
	if (UNLIKELY(!is_known))
		return SAMPLE_UNSUPPORTED;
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
