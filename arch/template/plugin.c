/*
 * A plugin to start from. So that it can be tried at once, it describes a real machine, 64-bit
 * Arm. Replace each fact marked PORT with that of yours. <perf2pprof/plugin.h> explains every
 * member, and the hooks that are left out here.
 */
#include <perf2pprof/plugin.h>

/* PORT: DWARF numbers, from the machine's ELF ABI. */
enum {
	FRAME_POINTER = 29,
	LINK_REGISTER = 30,
	STACK_POINTER = 31,
};

/*
 * PORT: { bit in perf's register mask, DWARF number }. The bits are in Linux's
 * arch/MACHINE/include/uapi/asm/perf_regs.h. List every register that unwind tables may name.
 */
static const struct p2p_register registers[] = {
	{ 19, 19 },
	{ 20, 20 },
	{ 21, 21 },
	{ 22, 22 },
	{ 23, 23 },
	{ 24, 24 },
	{ 25, 25 },
	{ 26, 26 },
	{ 27, 27 },
	{ 28, 28 },
	{ 29, FRAME_POINTER },
	{ 30, LINK_REGISTER },
	{ 31, STACK_POINTER },
};

static bool holds(const struct p2p_span *span, uint64_t address, uint64_t size)
{
	uint64_t offset = address - span->address; /* wraps when below */

	return offset <= span->size && span->size - offset >= size;
}

/* Binaries may be damaged, so every read is checked. */
static bool read_instruction(const struct p2p_image *image, uint64_t address, uint32_t *ret)
{
	struct p2p_span code;

	if (!image->bytes_at(image, address, &code) || !holds(&code, address, 4))
		return false;

	const uint8_t *bytes = code.data + (address - code.address);
	*ret = bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 |
	       (uint32_t)bytes[3] << 24;
	return true;
}

static uint32_t call_size(const struct p2p_site *site)
{
	uint32_t insn;

	if (!read_instruction(site->image, site->address - 4, &insn))
		return 0;
	/* PORT: the call instructions; here bl and blr. */
	return (insn & 0xfc000000) == 0x94000000 || (insn & 0xfffffc1f) == 0xd63f0000 ? 4 : 0;
}

/* Asked about code that has no unwind tables. */
static bool fallback_rule(const struct p2p_site *site, struct p2p_rule *ret)
{
	struct p2p_span plt;

	/* PORT: a linkage stub, which leaves the stack and the link register alone. */
	if (site->image->section(site->image, ".plt", &plt) && holds(&plt, site->address, 4)) {
		ret->cfa = (struct p2p_value){ P2P_IS, STACK_POINTER, 0 };
		ret->return_address = (struct p2p_value){ P2P_IS, LINK_REGISTER, 0 };
		return true;
	}

	/* PORT: a frame record; here the caller's frame pointer, then the return address. */
	ret->flags = P2P_RULE_GUESS;
	ret->cfa = (struct p2p_value){ P2P_IS, FRAME_POINTER, 16 };
	ret->return_address = (struct p2p_value){ P2P_AT, P2P_CFA, -8 };
	ret->saved[ret->saved_count++] =
		(struct p2p_saved){ FRAME_POINTER, { P2P_AT, P2P_CFA, -16 } };
	return true;
}

static const char *const machines[] = { "aarch64", NULL }; /* PORT: what `uname -m` says */

static const struct p2p_arch arch = {
	.size = sizeof(struct p2p_arch),
	.needs_version = 1,
	.name = "example", /* PORT */
	.recorded_on = machines,
	.elf_machine = 183, /* PORT: e_machine */
	.word_size = 8,	    /* PORT */
	.insn_align = 4,    /* PORT */
	.register_count = sizeof(registers) / sizeof(registers[0]),
	.registers = registers,
	.perf_pc = 32, /* PORT */
	.dwarf_sp = STACK_POINTER,
	.dwarf_fp = FRAME_POINTER,
	.dwarf_ra = LINK_REGISTER,
	.address_bits = { 48 }, /* PORT: remove it unless return addresses are signed */
	.call_size = call_size,
	.fallback_rule = fallback_rule,
};

const struct p2p_arch *p2p_plugin_v1(uint32_t index)
{
	return index == 0 ? &arch : NULL;
}
