// Finding a frame's rule from its code alone, by following that code to a return.
//
// Each register is tracked in terms of the registers at the site. At a return, the stack pointer,
// the return address and the preserved registers are the caller's, so their terms are the rule.
// That holds in prologues and epilogues too, and needs neither a symbol nor the function's start.
//
// A machine's step function reports only what moves the stack pointer, saves and restores
// registers, or changes the flow. Other writes can be ignored: the calling convention makes the
// function undo them before it returns.
//
// For example, from a site in the middle of a function:
//
//     instruction            sp        link
//     (the site)             sp        link
//     load link, [sp + 24]   sp        [sp + 24]
//     add sp, 32             sp + 32   [sp + 24]
//     return                 the CFA is sp + 32, and the return address is at CFA - 8
//
// Any path to a return gives the same rule, so the first that is found will do.
//
// A function may never return, or only by way of a jump that cannot be followed. Then the code is
// followed from the function's start to the site instead, which shows what the prologue has done.
#pragma once

#include "common/code.h"

enum {
	TRACE_REGISTERS = 66, // DWARF numbers that can be tracked
	TRACE_SCRATCH = 64,   // no machine's register: for values on their way to the pc
};

enum {
	TRACE_NEVER_RETURNS = -1
};

struct trace;

enum trace_flow {
	TRACE_NEXT,
	TRACE_CALL,
	TRACE_JUMP,	     // to `target`
	TRACE_BRANCH,	     // to `target`, or on
	TRACE_RETURN,	     // or a tail call: the return address is in the register `target`
	TRACE_INDIRECT,	     // a switch or a tail call
	TRACE_RETURN_BY_CFA, // where calls push: a return for which the register `target` has the
			     // CFA
	TRACE_STOP,	     // a trap, or not an instruction
};

struct trace_step {
	enum trace_flow flow;
	unsigned size;
	uint64_t target;
};

// The registers from `first` to `last`, for trace_machine.preserved.
#define TRACE_RANGE(first, last) ((UINT64_C(2) << (last)) - (UINT64_C(1) << (first)))

struct trace_machine {
	const struct p2p_arch *arch;
	uint64_t preserved; // a bit for each DWARF register that a call keeps
	// Applies the instruction at `address` to `trace`.
	struct trace_step (*step)(struct trace *trace, const struct code *code, uint64_t address);
	// Optional: whether the code at a return address shows that the call never returns.
	bool (*is_dead_end)(const struct code *code, uint64_t address);
	// Optional: how many bytes of arguments the call before a return address removes from the
	// stack, or TRACE_NEVER_RETURNS.
	int32_t (*callee_pops)(const struct p2p_arch *arch, const struct p2p_image *image,
			       const struct code *code, uint64_t address);
	// Whether a function symbol is where calls enter, with nothing but the return address set
	// up.
	bool traces_from_start;
	// Optional, for code without symbols: whether a function seems to start at `address`.
	bool (*looks_like_start)(const struct code *code, uint64_t address);
};

// `ret` must be zeroed, and stays so on failure.
bool trace_rule(const struct trace_machine *machine, const struct p2p_site *site,
		const struct code *code, struct p2p_rule *ret);

// For step functions. Loads and stores move one word.
void trace_add(struct trace *trace, unsigned to, unsigned from, int64_t amount);
void trace_constant(struct trace *trace, unsigned to, int64_t value);
// to = from + factor * amount, where the register `amount` was set by trace_constant()
void trace_add_register(struct trace *trace, unsigned to, unsigned from, int factor,
			unsigned amount);
void trace_load(struct trace *trace, unsigned to, unsigned base, int64_t offset);
void trace_store(struct trace *trace, unsigned from, unsigned base, int64_t offset);
void trace_forget(struct trace *trace, unsigned reg);
// Execution may also go on at `address`, with the registers as they are now.
void trace_fork(struct trace *trace, uint64_t address);

// How a load or store with an offset treats its base register.
enum trace_indexing {
	TRACE_OFFSET, // leaves it
	TRACE_PRE,    // adds the offset first
	TRACE_POST,   // adds the offset afterwards
};

// Loads or stores `count` consecutive words. With none, only the base register may change.
void trace_transfer_words(struct trace *trace, bool is_load, const unsigned *registers,
			  unsigned count, unsigned base, int64_t offset,
			  enum trace_indexing indexing);

static inline void trace_transfer(struct trace *trace, bool is_load, unsigned reg, unsigned base,
				  int64_t offset)
{
	(is_load ? trace_load : trace_store)(trace, reg, base, offset);
}

static inline struct trace_step trace_flow(enum trace_flow flow, unsigned size, uint64_t target)
{
	return (struct trace_step){ flow, size, target };
}
