// What a trace knows of the registers and the stack along one path. It is not installed.
#pragma once

#include <perf2pprof/kit/rule.h>
#include <perf2pprof/kit/trace.h>

enum {
	MAX_PATHS = 256,	// started in one trace; later branches are not followed
	MAX_WAITING_PATHS = 32, // a branch met while this many wait is not followed
	MAX_SLOTS = 32,		// stack words that a path remembers storing
	MAX_OFFSET = 1 << 28,	// keeps sums within int32_t; a value past it becomes unknown
};

// As the base of a value.
enum {
	CONSTANT = P2P_NONE,
	REALIGNED = P2P_CFA - 1, // the stack pointer, where a prologue first lost track of it
};

// A register's value is in terms of those at the site: P2P_IS for a sum, P2P_AT for a word that was
// on the stack by then, and P2P_UNDEFINED for anything else.
struct path {
	uint64_t address;
	unsigned calls;
	bool has_realigned;
	bool is_on_other_stack; // the stack pointer was set from outside the frame
	int32_t sp_at_call;	// the highest at any of them, from that at the outset
	struct p2p_value registers[P2P_TRACE_REGISTERS];
	unsigned slot_count;
	struct {
		struct p2p_value place, content;
	} slots[MAX_SLOTS]; // what the path has stored on the stack
};

struct p2p_trace {
	const struct p2p_trace_machine *machine;
	const struct p2p_image *image;
	const struct p2p_code *code;
	uint64_t function_end;	     // 0 if unknown
	const struct p2p_site *goal; // where a trace from the function's start ends; otherwise NULL
	unsigned steps_left;
	bool stops_at_calls;
	bool has_reached_goal;
	bool switches_stacks, loads_link; // on a path without calls, as longjmp() does
	struct p2p_rule *tail_call_rule; // where to put that of the first direct tail call, or NULL
	struct path path;
	unsigned waiting_count;
	struct path waiting[MAX_WAITING_PATHS];
	unsigned start_count;
	uint64_t starts[MAX_PATHS];
};

static const struct p2p_value unknown = { P2P_UNDEFINED, 0, 0 };

static inline struct p2p_value sum(struct p2p_value value, int64_t amount)
{
	if (!amount)
		return value;
	if (value.how != P2P_IS || amount < -MAX_OFFSET - value.offset ||
	    amount > MAX_OFFSET - value.offset)
		return unknown;
	return p2p_value_is(value.base, value.offset + (int32_t)amount);
}

// The number comes from a plugin, and so perhaps from an instruction's bits.
static inline struct p2p_value get_register(const struct p2p_trace *trace, unsigned reg)
{
	return reg < P2P_TRACE_REGISTERS ? trace->path.registers[reg] : unknown;
}

static inline bool is_preserved(const struct p2p_trace_machine *machine, unsigned reg)
{
	return reg < 64 && (machine->preserved >> reg & 1);
}

// For a path that has come to a return through `link`, to one that takes the CFA from `reg`, and
// from the function's start to the goal.
bool p2p_trace_rule_at_return(struct p2p_trace *trace, unsigned link, struct p2p_rule *ret);
bool p2p_trace_rule_by_cfa(const struct p2p_trace *trace, unsigned reg, struct p2p_rule *ret);
bool p2p_trace_rule_from_start(struct p2p_trace *trace, struct p2p_rule *ret);

// Short traces that pass no call, and so cannot run on past one that never returns.
bool p2p_trace_near_end(const struct p2p_trace_machine *machine, const struct p2p_site *site,
			const struct p2p_code *code, struct p2p_rule *ret);
// There is no frame at `start`. If the way from there loses the caller, the rule says so.
bool p2p_trace_near_start(const struct p2p_trace_machine *machine, const struct p2p_site *site,
			  const struct p2p_code *code, uint64_t start, struct p2p_rule *ret);
