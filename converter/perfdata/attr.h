// How one event was set up, which decides the layout of its records.
//
// It is struct perf_event_attr of Linux's include/uapi/linux/perf_event.h, which grows by
// appending. Only the members that we use are kept, in the host's byte order.
#pragma once

#include "base/cursor.h"
#include "perfdata/format.h"

enum {
	ATTR_FIRST_SIZE = 64
};

struct attr {
	uint32_t type;
	uint64_t config;
	uint64_t period_or_frequency;
	bool has_frequency;
	uint64_t sample_type, read_format, branch_sample_type;
	uint64_t user_register_mask, interrupt_register_mask;
	uint64_t breakpoint_address;
	uint32_t stack_dump_size;
	int32_t clock_id;
	uint16_t max_stack;
	uint8_t precise_ip;
	bool inherit, sample_id_all, use_clock_id, context_switch;
	bool exclude_user, exclude_kernel, exclude_hypervisor, exclude_host, exclude_guest;
	bool defer_callchain, is_overwritten;
	bool asks_for_build_ids; // in its mappings
	bool points_into_calls;	 // its callchains have those addresses, not return addresses

	// Derived from the above. An offset counts from the start of a sample's body, and a trailer
	// offset from the end of any other record; -1 means absent.
	int id_offset, time_offset;
	int trailer_id_offset;
	uint64_t tick;	   // the usual period, if it is a clock whose samples state theirs; else 0
	int period_offset; // if it has a tick
	size_t trailer_size;
	size_t user_registers_size, interrupt_registers_size;
	bool has_branch_counters;
	bool has_unknown_settings; // which may or may not change the layout of its samples
};

// The size that an attr states for itself, at the start of `bytes`.
uint32_t attr_stated_size(struct span bytes, bool big_endian);
// Members that `bytes` is too old to hold are zero.
struct attr attr_parse(struct span bytes, bool big_endian);

static inline bool attr_is_software(const struct attr *attr, uint64_t config)
{
	return attr->type == EVENT_SOFTWARE && attr->config == config;
}
