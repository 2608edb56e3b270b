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

#include <perf2pprof/kit/code.h>

enum {
	P2P_TRACE_REGISTERS = 66, // DWARF numbers that are tracked; higher ones are always unknown
	P2P_TRACE_SCRATCH = 64,	  // no machine's register: for values on their way to the pc
};

enum {
	P2P_TRACE_NEVER_RETURNS = -1
};

struct p2p_trace;

enum p2p_trace_flow {
	P2P_TRACE_NEXT,
	P2P_TRACE_CALL,		 // to `target`, or 0 if that is not known
	P2P_TRACE_JUMP,		 // to `target`
	P2P_TRACE_BRANCH,	 // to `target`, or on
	P2P_TRACE_RETURN,	 // or a tail call: the return address is in the register `target`
	P2P_TRACE_INDIRECT,	 // a switch or a tail call
	P2P_TRACE_RETURN_BY_CFA, // where calls push: a return for which the register `target` has
				 // the CFA
	P2P_TRACE_STOP,		 // a trap, or not an instruction
};

struct p2p_trace_step {
	enum p2p_trace_flow flow;
	unsigned size;
	uint64_t target;
};

// The registers from `first` to `last`, for p2p_trace_machine.preserved.
#define P2P_TRACE_RANGE(first, last) ((UINT64_C(2) << (last)) - (UINT64_C(1) << (first)))

struct p2p_trace_machine {
	const struct p2p_arch *arch;
	uint64_t preserved; // a bit for each DWARF register that a call keeps
	// Applies the instruction at `address` to `trace`.
	struct p2p_trace_step (*step)(struct p2p_trace *trace, const struct p2p_code *code,
				      uint64_t address);
	// Optional: whether the code at a return address shows that the call never returns.
	bool (*is_dead_end)(const struct p2p_code *code, uint64_t address);
	// Optional: how many bytes of arguments the call before a return address removes from the
	// stack, or P2P_TRACE_NEVER_RETURNS.
	int32_t (*callee_pops)(const struct p2p_arch *arch, const struct p2p_image *image,
			       const struct p2p_code *code, uint64_t address);
	// Whether a function symbol is where calls enter, with nothing but the return address set
	// up.
	bool traces_from_start;
	// Optional, for code without symbols: whether a function seems to start at `address`.
	bool (*looks_like_start)(const struct p2p_code *code, uint64_t address);
};

// `ret` must be zeroed, and stays so on failure.
bool p2p_trace_rule(const struct p2p_trace_machine *machine, const struct p2p_site *site,
		    const struct p2p_code *code, struct p2p_rule *ret);
// For the correct_cfi hook: replaces `rule` if the code between the site and a nearby return, or
// the start of a row without a frame, contradicts it.
bool p2p_trace_correct_cfi(const struct p2p_trace_machine *machine, const struct p2p_site *site,
			   const struct p2p_code *code, struct p2p_rule *rule);
// For the function_end hook: the first return or jump from `start` on that no branch leads past.
bool p2p_trace_end(const struct p2p_trace_machine *machine, const struct p2p_code *code,
		   uint64_t start, uint64_t limit, uint64_t *ret);
// For the decode hook.
bool p2p_trace_decode(const struct p2p_trace_machine *machine, const struct p2p_code *code,
		      uint64_t address, struct p2p_decoded *ret);

// For step functions. Loads and stores move one word.
void p2p_trace_add(struct p2p_trace *trace, unsigned to, unsigned from, int64_t amount);
void p2p_trace_constant(struct p2p_trace *trace, unsigned to, int64_t value);
// to = from + factor * amount, where the register `amount` was set by p2p_trace_constant()
void p2p_trace_add_register(struct p2p_trace *trace, unsigned to, unsigned from, int factor,
			    unsigned amount);
void p2p_trace_load(struct p2p_trace *trace, unsigned to, unsigned base, int64_t offset);
void p2p_trace_store(struct p2p_trace *trace, unsigned from, unsigned base, int64_t offset);
void p2p_trace_forget(struct p2p_trace *trace, unsigned reg);
// Execution may also go on at `address`, with the registers as they are now.
void p2p_trace_fork(struct p2p_trace *trace, uint64_t address);

// How a load or store with an offset treats its base register.
enum p2p_trace_indexing {
	P2P_TRACE_OFFSET, // leaves it
	P2P_TRACE_PRE,	  // adds the offset first
	P2P_TRACE_POST,	  // adds the offset afterwards
};

// Loads or stores `count` consecutive words. With none, only the base register may change.
void p2p_trace_transfer_words(struct p2p_trace *trace, bool is_load, const unsigned *registers,
			      unsigned count, unsigned base, int64_t offset,
			      enum p2p_trace_indexing indexing);

static inline void p2p_trace_transfer(struct p2p_trace *trace, bool is_load, unsigned reg,
				      unsigned base, int64_t offset)
{
	(is_load ? p2p_trace_load : p2p_trace_store)(trace, reg, base, offset);
}

static inline struct p2p_trace_step p2p_trace_flow(enum p2p_trace_flow flow, unsigned size,
						   uint64_t target)
{
	return (struct p2p_trace_step){ flow, size, target };
}
