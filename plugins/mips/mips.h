// What the files of the MIPS plugin share.
#pragma once

#include <perf2pprof/kit.h>

enum {
	MIPS_ZERO = 0,
	MIPS_V0 = 2,
	MIPS_A0 = 4,
	MIPS_STUB_LINK = 15, // where a stub keeps the return address while it calls the loader
	MIPS_T8 = 24,
	MIPS_T9 = 25, // holds a function's own address when it is entered
	MIPS_GP = 28,
	MIPS_SP = 29,
	MIPS_FP = 30,
	MIPS_RA = 31,
};

#define MIPS_PRESERVED (P2P_TRACE_RANGE(16, 23) | P2P_TRACE_RANGE(MIPS_FP, MIPS_FP))
#define MIPS_SYSCALL UINT32_C(0x0000000c)

extern const struct p2p_arch mips_n64_arch, mips_o32_arch;

// Instructions, with what is needed to decode them.
struct mips_code {
	struct p2p_code bytes; // first, so that the kit's callbacks can get back to the rest
	bool saves_64_bits;    // registers are saved with sd, not sw
	bool is_release_6, is_octeon;
};

enum mips_flow {
	MIPS_NEXT,
	MIPS_CALL,
	MIPS_JUMP,
	MIPS_BRANCH,
	MIPS_BRANCH_LIKELY, // its delay slot runs only if it is taken
	MIPS_JUMP_TO_REGISTER,
	MIPS_TRAP,
};

struct mips_transfer {
	enum mips_flow flow;
	unsigned size;	 // with the delay slot
	uint64_t target; // an address, 0 if it is unknown, or a register
};

static inline uint32_t mips_word(const struct mips_code *code, uint64_t address)
{
	return p2p_code_u32(&code->bytes, address);
}

static inline unsigned mips_rs(uint32_t insn)
{
	return p2p_bits(insn, 25, 21);
}

static inline unsigned mips_rt(uint32_t insn)
{
	return p2p_bits(insn, 20, 16);
}

static inline unsigned mips_rd(uint32_t insn)
{
	return p2p_bits(insn, 15, 11);
}

static inline int32_t mips_immediate(uint32_t insn)
{
	return (int32_t)p2p_sign_extend(insn, 16);
}

// addi, addiu, daddi or daddiu
static inline bool mips_is_add_immediate(uint32_t insn)
{
	return (insn >> 26 & ~0x11U) == 0x08;
}

// add, addu, dadd or daddu
static inline bool mips_is_add(uint32_t insn)
{
	return (insn & 0xfc0007fe) == 0x20 || (insn & 0xfc0007fe) == 0x2c;
}

// Assemblers have written a move as an addition of zero, and as an "or" with it.
static inline bool mips_is_move(uint32_t insn)
{
	return mips_rt(insn) == MIPS_ZERO && (mips_is_add(insn) || (insn & 0xfc0007ff) == 0x25);
}

// lw or ld
static inline bool mips_is_load(uint32_t insn)
{
	return insn >> 26 == 0x23 || insn >> 26 == 0x37;
}

// Whether it stores a register in the way that a prologue does.
static inline bool mips_is_save(const struct mips_code *code, uint32_t insn)
{
	return insn >> 26 == (code->saves_64_bits ? 0x3f : 0x2b);
}

// decode.c

// False also for the addresses of MIPS16 and microMIPS code, which are odd. The site does not
// tell the ABI, so whoever needs `saves_64_bits` sets it afterwards.
bool mips_open(const struct p2p_site *site, struct mips_code *ret);
struct mips_transfer mips_transfer_at(const struct mips_code *code, uint64_t address);
// The register that an instruction sets, other than by linking; or MIPS_ZERO.
unsigned mips_destination(uint32_t insn);
// The earliest address, at most `reach` bytes back, from which execution runs to `address` without
// a branch. A delay slot counts as part of its branch.
uint64_t mips_run_start(const struct mips_code *code, uint64_t address, unsigned reach);

// steps.c

struct p2p_trace_step mips_step(struct p2p_trace *trace, const struct p2p_code *bytes,
				uint64_t address);

// prologue.c

bool mips_makes_frame(const struct p2p_code *bytes, uint64_t address);
// Whether the frame pointer is set and the return address is about to be saved. A trace would not
// see that the slot is the one that is later loaded.
bool mips_is_amid_prologue(const struct mips_code *code, const struct p2p_site *site);
// Whether another function begins at a return address, so that the call never returns.
bool mips_is_dead_end(const struct p2p_code *bytes, uint64_t address);
// Where the function of an interrupted site starts, if a prologue shows that. `has_saved_link` says
// that the function is known to have one before the site.
bool mips_function_start(const struct mips_code *code, const struct p2p_site *site,
			 bool has_saved_link, uint64_t *ret);
// The P2P_TARGET_* of a call to `target` in the code of `caller`.
uint32_t mips_classify_target(const struct mips_code *code, const struct p2p_site *caller,
			      uint64_t target, const struct p2p_site *callee);
// `ret` stays as it is on failure.
bool mips_rule_from_prologue(const struct mips_code *code, const struct p2p_site *site,
			     struct p2p_rule *ret);

// libc.c

// Whether the site is where the loader or a thread begins.
bool mips_is_root(const struct mips_code *code, const struct p2p_site *site);
// Whether it is in the code that a function given to makecontext() returns to.
bool mips_is_context_root(const struct mips_code *code, const struct p2p_site *site);
bool mips_longjmp_rule(const struct mips_code *code, const struct p2p_site *site,
		       struct p2p_rule *ret);

// signals.c

bool mips_signal_rule(const struct mips_code *code, const struct p2p_site *site,
		      struct p2p_rule *ret);

// stubs.c

bool mips_find_stub(const struct p2p_image *image, uint64_t address, struct p2p_stub *ret);
bool mips_stub_rule(const struct mips_code *code, const struct p2p_site *site,
		    struct p2p_rule *ret);
