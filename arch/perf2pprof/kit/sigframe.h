// Signal frames, known by the code of the trampoline that a handler returns to.
//
// The kernel saves all registers on the stack, and enters the handler as if a trampoline had called
// it. That only makes the sigreturn system call.
//
//     higher   | interrupted function |
//              +----------------------+ <- the saved sp, unless the handler has a stack of its own
//              | ...                  |
//              | saved registers      | <- sp + context_offset
//              | ...                  |
//              +----------------------+ <- sp in the trampoline
//     lower    | handler              |
//
// The trampoline is in the C library or the vDSO, and may have neither CFI nor a symbol. Its code
// is the same few instructions everywhere.
#pragma once

#include <perf2pprof/kit/code.h>

// Marks the program counter's word in a context.
#define P2P_SIGFRAME_PC P2P_CFA
// Eight words of a context that hold the registers from `n` on.
#define P2P_SIGFRAME_8(n) (n), (n) + 1, (n) + 2, (n) + 3, (n) + 4, (n) + 5, (n) + 6, (n) + 7

struct p2p_sigframe_instruction {
	uint64_t value;		// as p2p_code_number() reads it
	uint8_t size;		// 0 after the last
	int16_t context_offset; // from the stack pointer, when this instruction is about to run
};

struct p2p_sigframe_trampoline {
	struct p2p_sigframe_instruction instructions[4];
};

struct p2p_sigframe {
	const struct p2p_sigframe_trampoline *trampolines; // the last is empty
	// Where the kernel saves registers: a DWARF number, P2P_SIGFRAME_PC or P2P_NONE for each
	// word.
	const uint16_t *context;
	size_t context_length;
};

// The rule for a site in one of the frame's trampolines.
bool p2p_sigframe_rule(const struct p2p_arch *arch, const struct p2p_site *site,
		       const struct p2p_code *code, const struct p2p_sigframe *frame,
		       struct p2p_rule *ret);
