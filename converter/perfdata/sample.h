// The body of a SAMPLE record.
//
// It has those of these fields that its attr's `sample_type` names, without tags, in this order.
// Each item is a u64 unless it says otherwise. See evsel__parse_sample() in Linux's
// tools/perf/util/evsel.c; the comment in the kernel's header has the last few wrong.
//
//     IDENTIFIER, IP
//     TID           u32 pid, u32 tid
//     TIME, ADDR, ID, STREAM_ID
//     CPU           u32 cpu, u32 unused
//     PERIOD        without it, the period is the attr's
//     READ          counters, as `read_format` says
//     CALLCHAIN     count, addresses[count]
//     RAW           u32 size, bytes[size]
//     BRANCH_STACK  count, [hardware index], entries[count], [counters[count]]
//     REGS_USER     abi, and unless that is 0: registers[bits in the mask], and if it says so:
//                   vectors, words in each, predicates, words in each, all those words
//     STACK_USER    size, and unless that is 0: bytes[size], how many of them are valid
//     WEIGHT or WEIGHT_STRUCT, DATA_SRC, TRANSACTION
//     REGS_INTR     as REGS_USER
//     PHYS_ADDR, CGROUP
//     DATA_PAGE_SIZE, CODE_PAGE_SIZE, AUX
#pragma once

#include "perfdata/record.h"

// Spans borrow from the record and are in its byte order. An absent field is 0, or -1 for ids.
struct sample {
	const struct event *event;
	enum cpu_mode mode;
	bool big_endian;
	bool ip_is_exact; // even where the callchain begins elsewhere
	bool is_off_cpu;  // its callchain is from perf's BPF program
	uint32_t pid, tid, cpu;
	uint64_t ip, time, data_address, period, weight, data_source, cgroup;
	struct span counters; // see sample_counter()
	size_t counter_size;
	struct span callchain, raw, branches;
	unsigned register_width; // 4 or 8; 0 if there are no user registers
	struct span registers;
	struct span stack;  // from the user stack pointer up
	bool stack_is_full; // it was cut by the size of the dump
	bool lacks_callers; // they are in some layout that we do not know
};

extern const struct sample blank_sample;

// The running total of one event of a group.
struct counter {
	uint64_t id, value;
};

const struct event *sample_find_event(const struct recording *recording, struct span body);

// The event that a sample belongs to; NULL if its id is unknown.
static inline const struct event *sample_event(const struct recording *recording, struct span body)
{
	return recording->events.count == 1 ? recording->events.items[0]
					    : sample_find_event(recording, body);
}

// 0 if it has none.
static inline uint64_t sample_time(const struct event *event, struct span body, bool big_endian)
{
	int offset = event->attr.time_offset;

	if (offset < 0 || !span_holds(body, (uint64_t)offset, sizeof(uint64_t)))
		return 0;
	return load_u64(body.data + offset, big_endian);
}

// How many ticks the timer missed before this one, whose time a recent kernel adds to its period.
static inline uint64_t sample_folded_ticks(const struct event *event, struct span body,
					   bool big_endian)
{
	const struct attr *attr = &event->attr;

	if (!attr->tick || !span_holds(body, (uint64_t)attr->period_offset, sizeof(uint64_t)))
		return 0;

	const uint64_t period = load_u64(body.data + attr->period_offset, big_endian);
	return UNLIKELY(period > attr->tick) && !(period % attr->tick) ? period / attr->tick - 1
								       : 0;
}

enum sample_state {
	SAMPLE_WHOLE,
	SAMPLE_OVERSIZED,   // it is good, but its size takes in later samples
	SAMPLE_CUT,	    // its task, address and period are good; what came later may be missing
	SAMPLE_UNSUPPORTED, // the same, but for a layout that we do not know
	SAMPLE_USELESS,
	SAMPLE_STATE_COUNT,
};

enum sample_state sample_parse(const struct event *event, const struct record *record,
			       bool big_endian, struct sample *ret);

static inline size_t sample_counter_count(const struct sample *sample)
{
	return sample->counters.size ? sample->counters.size / sample->counter_size : 0;
}

struct counter sample_counter(const struct sample *sample, size_t index);

// Whether the user part of the callchain comes in a later record, which names it by `cookie`.
bool sample_is_deferred(const struct sample *sample, uint64_t *cookie);

// For a sample of `perf record --off-cpu`. Newer versions put the true fields inside the raw data.
void sample_unwrap_off_cpu(struct sample *sample);
