// What scanning counts: losses, damage and other oddities of the records.
#pragma once

#include "base/arithmetic.h"
#include "perfdata/record.h"

// Of the counter that was off longest, but `times` is of all.
struct throttling {
	uint64_t times, time_off;
	uint32_t event;
};

// A zeroed struct has counted nothing.
struct scan_counts {
	uint64_t lost_records;	   // from LOST records
	uint64_t lost_summed;	   // the same losses, as perf sums them up at the end
	uint64_t lost_by_hardware; // or in the buffer of simpleperf
	uint64_t folded_ticks;	   // missed by a timer, and added to the period of the next sample
	uint64_t late_changes;	   // samples that they bear on had been handed to the workers
	uint64_t late_samples;	   // their window was closed, or their time forgotten
	uint64_t deferred_without_chain;
	uint64_t open_waits, lost_waits;
	uint64_t hardware_trace_size;
	uint64_t duration; // of the records, whatever the filters
	struct throttling throttling;
	bool has_incomplete_maps;
	bool has_loss_without_cpu;
	struct record_count unknown, damaged, oversized, impossible, without_event;
};

static inline void scan_counts_add(struct scan_counts *into, const struct scan_counts *other)
{
	into->lost_records = saturating_add(into->lost_records, other->lost_records);
	into->lost_summed = saturating_add(into->lost_summed, other->lost_summed);
	into->lost_by_hardware = saturating_add(into->lost_by_hardware, other->lost_by_hardware);
	into->folded_ticks = saturating_add(into->folded_ticks, other->folded_ticks);
	into->duration = saturating_add(into->duration, other->duration);
	if (!into->throttling.times || other->throttling.time_off > into->throttling.time_off)
		into->throttling.event = other->throttling.event;
	into->throttling.times += other->throttling.times;
	into->throttling.time_off =
		saturating_add(into->throttling.time_off, other->throttling.time_off);
	into->late_changes += other->late_changes;
	into->late_samples += other->late_samples;
	into->deferred_without_chain += other->deferred_without_chain;
	into->open_waits += other->open_waits;
	into->lost_waits += other->lost_waits;
	into->hardware_trace_size += other->hardware_trace_size;
	into->has_incomplete_maps |= other->has_incomplete_maps;
	into->has_loss_without_cpu |= other->has_loss_without_cpu;
	record_count_merge(&into->unknown, &other->unknown);
	record_count_merge(&into->damaged, &other->damaged);
	record_count_merge(&into->oversized, &other->oversized);
	record_count_merge(&into->impossible, &other->impossible);
	record_count_merge(&into->without_event, &other->without_event);
}
