/*
 * perf2pprof's plugin interface, version 3. This header is all that a plugin needs;
 * <perf2pprof/kit.h> has helpers.
 *
 * A plugin is a shared object that exports one function, p2p_plugin_v1(), which returns a
 * struct p2p_arch for each architecture that it knows. Plugins describe; the core caches and runs.
 * The core reads DWARF call frame information (CFI) itself, so the data members of struct p2p_arch
 * are enough for a first working plugin, and every hook is optional.
 *
 * Hooks must be pure and reentrant: they run on several threads at once, and an answer is cached
 * for every process that maps the binary. They see untrusted bytes, so they must check each read
 * against its span. They import nothing from the core; all that they may ask is in struct
 * p2p_image. The core checks what a hook returns, and treats an answer that is out of range as no
 * answer.
 *
 * Addresses are ELF addresses, as the binary's symbols state them, unless said otherwise.
 * Registers are DWARF register numbers.
 *
 * Compatibility: a struct that begins with `size` grows only by appending, and zero in a member
 * means "absent". Check with P2P_HAS() before you read a member that version 1 did not have. The
 * other structs, and all constants, never change. A built plugin works with every later release.
 */
#ifndef PERF2PPROF_PLUGIN_H
#define PERF2PPROF_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Rises whenever this header gains a member or a flag. */
#define P2P_VERSION 3

/* Compiles only for a struct that begins with `size`: in the others, `size` means something else.
 */
#define P2P_HAS(pointer, member)                                               \
	(sizeof(char[offsetof(__typeof__(*(pointer)), size) == 0 ? 1 : -1]) && \
	 (pointer)->size >= offsetof(__typeof__(*(pointer)), member) + sizeof((pointer)->member))

enum {
	P2P_MAX_REGISTERS = 64, /* in p2p_arch.registers, and in p2p_rule.saved */
	P2P_MAX_CALL_SIZE = 32,
	P2P_NONE = 0xffff, /* no such register */
	P2P_CFA = 0xfffe,  /* in p2p_value.base: the canonical frame address */
};

/* ---- What a hook may ask about a binary ---- */

/* `size` bytes that the binary places at `address`. They stay valid until the hook returns. */
struct p2p_span {
	const uint8_t *data;
	uint64_t address;
	uint64_t size;
};

struct p2p_symbol {
	const char *name;
	uint64_t address;
	uint64_t size; /* 0 if unknown */
	uint32_t mode; /* bits of p2p_arch.mode_mask that hold for its code */
	uint8_t type;  /* STT_FUNC and so on */
	uint8_t other; /* st_other */
};

enum {
	P2P_IMAGE_BIG_ENDIAN = 1 << 0,
	P2P_IMAGE_VDSO = 1 << 1,
	P2P_IMAGE_NO_FILE = 1 << 2, /* JIT code or a missing binary: every lookup fails */
};

/* A binary. Each function returns false when there is nothing to give. */
struct p2p_image {
	uint32_t size;
	uint32_t flags;	    /* P2P_IMAGE_* */
	uint32_t elf_flags; /* e_flags */
	void *host;	    /* the core's own */

	/* All the file's bytes of the PT_LOAD segment that holds `address`. */
	bool (*bytes_at)(const struct p2p_image *image, uint64_t address, struct p2p_span *ret);
	/* The first segment of a type, such as PT_ARM_EXIDX. */
	bool (*segment)(const struct p2p_image *image, uint32_t type, struct p2p_span *ret);
	/* A section with contents, such as ".plt". */
	bool (*section)(const struct p2p_image *image, const char *name, struct p2p_span *ret);
	/* The function symbol that covers `address`. Inside adjust_symbol() there is none. */
	bool (*function_at)(const struct p2p_image *image, uint64_t address,
			    struct p2p_symbol *ret);
};

enum {
	/* The sample or a signal stopped execution here; otherwise it is a return address. */
	P2P_SITE_INTERRUPTED = 1 << 0,
	/* CFI covers it, and `known_start` is set. */
	P2P_SITE_HAS_CFI = 1 << 1,
};

/* A place in the code where a frame stands. */
struct p2p_site {
	uint32_t size;
	uint32_t flags; /* P2P_SITE_* */
	const struct p2p_image *image;
	/*
	 * The pc or the return address itself, less signature and mode bits. With P2P_IMAGE_NO_FILE
	 * it is a virtual address.
	 */
	uint64_t address;
	/* An instruction begins here, at or before the site, in its function. */
	uint64_t known_start;
	/* The bits of p2p_arch.mode_mask that the raw address had. */
	uint32_t mode;
};

/* ---- Rules: how to get from a frame to its caller ---- */

enum {
	P2P_UNDEFINED = 0, /* the value is lost */
	P2P_IS = 1,	   /* base + offset */
	P2P_AT = 2,	   /* the stack slot at base + offset */
};

struct p2p_value {
	uint16_t how;
	uint16_t base; /* a register of the frame being left, or P2P_CFA */
	int32_t offset;
};

struct p2p_saved {
	uint16_t dwarf;
	struct p2p_value value;
};

enum {
	/* A signal frame: the address that it yields is an interrupted pc, not a return address. */
	P2P_RULE_SIGNAL = 1 << 0,
	/* A convention that this code may not follow: the core wants more proof of the caller. */
	P2P_RULE_GUESS = 1 << 1,
	/* Nothing leads to the caller any more, so the stack is cut; since version 3. */
	P2P_RULE_LOST = 1 << 2,
};

/*
 * The core passes it zeroed. A register that is not in `saved` keeps its value, except the stack
 * pointer, which becomes the CFA plus p2p_arch.sp_from_cfa. Unless the rule is a guess, a CFA of 0
 * that is read from memory marks the outermost frame.
 */
struct p2p_rule {
	uint32_t flags;			 /* P2P_RULE_* */
	struct p2p_value cfa;		 /* its base must be a register */
	struct p2p_value return_address; /* P2P_UNDEFINED: this is the outermost frame */
	uint32_t saved_count;
	struct p2p_saved saved[P2P_MAX_REGISTERS];
};

/* ---- Callchains that the kernel made ---- */

enum {
	P2P_CHAIN_KERNEL = 1 << 0,	 /* kernel addresses; otherwise user addresses */
	P2P_CHAIN_HAS_LINK = 1 << 1,	 /* `link` is set */
	P2P_CHAIN_AFTER_KERNEL = 1 << 2, /* user addresses of a sample taken in the kernel */
};

/* The part of a callchain between two context markers. */
struct p2p_chain {
	uint32_t size;
	uint32_t flags;			  /* P2P_CHAIN_* */
	const struct p2p_site *leaf;	  /* where addresses[0] is */
	const struct p2p_rule *leaf_rule; /* NULL if unknown, or more than a rule can say */
	uint64_t load_bias;  /* virtual address minus ELF address, in the leaf's binary */
	uint64_t link;	     /* the sampled value of p2p_arch.dwarf_ra, raw */
	uint64_t *addresses; /* virtual and raw: the pc, then return addresses */
	uint32_t count;	     /* at least 1 */
	uint32_t capacity;   /* at least count + 4 */
};

/* ---- Procedure linkage stubs ---- */

enum {
	P2P_STUB_SLOT = 1,   /* `target` is the address of the word that the stub jumps through */
	P2P_STUB_INDEX = 2,  /* `target` counts the entries of .rela.plt or .rel.plt */
	P2P_STUB_SYMBOL = 3, /* `target` counts the entries of .dynsym; since version 3 */
};

struct p2p_stub {
	uint32_t kind; /* P2P_STUB_*; 0 for shared code, such as a PLT's header */
	uint64_t target;
};

/* ---- Instructions (since version 2) ---- */

enum {
	P2P_FLOW_NEXT = 1,   /* execution goes on with the next instruction */
	P2P_FLOW_JUMP = 2,   /* it may go elsewhere, and leaves the frame as it is */
	P2P_FLOW_CALL = 3,   /* without a link register, it pushes one word */
	P2P_FLOW_RETURN = 4, /* it leaves the stack pointer as the caller had it */
};

struct p2p_instruction {
	uint32_t flow; /* P2P_FLOW_* */
	uint32_t size; /* at most P2P_MAX_CALL_SIZE */
};

/* An instruction, for finding basic blocks (since version 3). */
struct p2p_decoded {
	uint32_t flow;	     /* P2P_FLOW_* */
	uint32_t size;	     /* at most P2P_MAX_CALL_SIZE */
	uint64_t target;     /* of a jump; 0 if it is computed */
	bool is_conditional; /* execution may go on with the next instruction instead */
};

/* Where a call leads (since version 3). */
enum {
	P2P_TARGET_UNKNOWN = 0, /* as through a register or a stub */
	P2P_TARGET_CALLEE = 1,	/* to the function in question */
	P2P_TARGET_OTHER = 2,
};

/* ---- The architecture ---- */

struct p2p_register {
	uint16_t perf;	/* its bit in sample_regs_user, or P2P_NONE if perf never records it */
	uint16_t dwarf; /* its DWARF number */
};

/* Since version 3. */
enum {
	/*
	 * With `perf record -g`, the kernel follows user code that was built with
	 * -fno-omit-frame-pointer. Only then do warnings advise recording that way.
	 */
	P2P_ARCH_USER_CHAINS = 1 << 0,
};

struct p2p_arch {
	uint32_t size; /* sizeof(struct p2p_arch) */
	/* The oldest P2P_VERSION that the plugin can work with; an older core refuses it. */
	uint32_t needs_version;
	const char *name;

	/*
	 * The machines (`uname -m`, or perf's short name) whose kernels run such tasks, ending in
	 * NULL. A final '*' matches any rest. Where a 64-bit and a 32-bit descriptor both match,
	 * the kernel is taken to be 64-bit, and each task gets the descriptor of its own width.
	 */
	const char *const *recorded_on;
	uint16_t elf_machine; /* e_machine */
	uint16_t word_size;   /* 4 or 8: of addresses and the ELF class */
	uint16_t insn_align;  /* every instruction starts at a multiple of this */

	/* The registers that unwinding may need; CFI for any other is ignored. */
	uint16_t register_count;
	const struct p2p_register *registers;
	uint16_t perf_pc;    /* the program counter's bit in sample_regs_user */
	uint16_t dwarf_sp;   /* the stack pointer */
	uint16_t dwarf_fp;   /* the usual frame pointer, or P2P_NONE */
	uint16_t dwarf_ra;   /* the link register, or P2P_NONE if calls push the return address */
	int32_t sp_from_cfa; /* the caller's stack pointer minus the CFA; nearly always 0 */

	/* Low bits of a code address that select an instruction set and are not part of it. */
	uint32_t mode_mask;
	/*
	 * Where user return addresses may carry a signature in their high bits: the possible widths
	 * of the address itself, likeliest first, then zeros. The first that is mapped wins.
	 */
	uint8_t address_bits[8];

	/*
	 * The size of the call instruction that ends at the return address `site`, or 0 if there is
	 * none, as at a signal trampoline. Without this hook, or without the binary's bytes, the
	 * core steps back by `usual_call_size`, or else by `insn_align`.
	 */
	uint32_t (*call_size)(const struct p2p_site *site);

	/* A rule that overrides CFI where that is wrong: signal trampolines, some stubs. */
	bool (*override_rule)(const struct p2p_site *site, struct p2p_rule *ret);
	/*
	 * A rule for code that has no CFI, or whose CFI needs a register that has been lost: stubs,
	 * other kinds of unwind table, frame records.
	 */
	bool (*fallback_rule)(const struct p2p_site *site, struct p2p_rule *ret);

	/*
	 * Corrects `addresses` in place, and returns their new count: inserts a leaf's missing
	 * caller, or drops a stale link register. The core skips zeros that remain.
	 */
	uint32_t (*repair_chain)(const struct p2p_chain *chain);

	/*
	 * Sees each defined function symbol and untyped label as the file states it, and may change
	 * its address, size and mode, or advance its name. Returns false to discard it.
	 */
	bool (*adjust_symbol)(const struct p2p_image *image, struct p2p_symbol *symbol);
	/* Whether `address` lies in a linkage stub. The core names it after its target: "f@plt". */
	bool (*find_stub)(const struct p2p_image *image, uint64_t address, struct p2p_stub *ret);

	/* Since version 2. */

	/*
	 * The instruction at `site`. It is for machines whose precise events report an instruction
	 * with the registers as they are after it.
	 */
	bool (*instruction_at)(const struct p2p_site *site, struct p2p_instruction *ret);
	/*
	 * Whether both a thread and the one that it has just made, on an empty stack, pass `site`
	 * on their way out of clone. `ret` is then the register that is zero only in the new
	 * thread.
	 */
	bool (*clone_result)(const struct p2p_site *site, uint16_t *ret);
	/*
	 * `site` is a function's start. If only one call can lead there, gives its return address.
	 * It is asked only about the few functions with very large frames, and so may be slow.
	 */
	bool (*only_caller)(const struct p2p_site *site, uint64_t *ret);

	/* Since version 3. */

	/* For code without CFI: where the function around `site` starts, by some other table. */
	bool (*function_start)(const struct p2p_site *site, uint64_t *ret);
	/*
	 * `site` is the start of a function whose symbol has no size. Gives the end of its code,
	 * which is at most `limit`.
	 */
	bool (*function_end)(const struct p2p_site *site, uint64_t limit, uint64_t *ret);

	/*
	 * For ABIs that share `elf_machine` and `word_size`: the descriptor stands only for the
	 * binaries whose e_flags, under this mask, equal `elf_flags`.
	 */
	uint32_t elf_flags_mask;
	uint32_t elf_flags;
	/*
	 * The size of a register, and so of a stack slot: 8 where that is more than `word_size`.
	 * perf takes such tasks for 64-bit ones.
	 */
	uint16_t slot_size;
	/*
	 * How far a return address lies past its call, with any delay slot, where the binary's
	 * bytes are missing. If calls vary in size, leave it 0: `insn_align` stays inside them all.
	 */
	uint16_t usual_call_size;

	/*
	 * Whether the kernel does not save the frame pointer when it is entered from `site`, as by
	 * a system call. If a frame needs that register, the core then searches the dump for its
	 * value.
	 */
	bool (*loses_frame_pointer)(const struct p2p_site *site);
	/*
	 * For that search: a P2P_TARGET_* for the call before the return address `caller`. `callee`
	 * may be in another binary.
	 */
	uint32_t (*call_target)(const struct p2p_site *caller, const struct p2p_site *callee);

	/*
	 * Changes the rule that CFI gives for `site`, and returns true, where the code shows it to
	 * be wrong. Registers that need a DWARF expression come as P2P_UNDEFINED. If the new rule
	 * leads to no call, the core goes back to the CFI.
	 */
	bool (*correct_cfi)(const struct p2p_site *site, struct p2p_rule *rule);

	uint32_t flags; /* P2P_ARCH_* */

	/* The instruction at `site`, for a compiler's profile. The core passes `ret` zeroed. */
	bool (*decode)(const struct p2p_site *site, struct p2p_decoded *ret);
};

/* The only export. Called with 0, 1, 2... until it returns NULL; descriptors must be static. */
__attribute__((visibility("default"))) const struct p2p_arch *p2p_plugin_v1(uint32_t index);

#ifdef __cplusplus
}
#endif

#endif
