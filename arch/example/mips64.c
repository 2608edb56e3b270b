// The worked port of docs/porting.md: 64-bit MIPS, which has delay slots and little CFI.
//
// It keeps to what most machines need. perf2pprof's own plugin for MIPS does more.
#include <elf.h>
#include <perf2pprof/kit.h>

// ---- Facts ----

// DWARF and perf number the registers alike. perf's bit 0 is the pc.
enum {
	ZERO = 0,
	T9 = 25, // calls and tail calls go through it
	SP = 29,
	FP = 30,
	RA = 31,
};

static const struct p2p_register registers[] = { P2P_SAME_8(1), P2P_SAME_8(9), P2P_SAME_8(17),
						 { 25, 25 },	{ 28, 28 },    { SP, SP },
						 { FP, FP },	{ RA, RA } };

static const struct p2p_arch arch;

// ---- Calls ----

// The instruction after a jump or call, its delay slot, runs first. So they count as one.
enum {
	WITH_SLOT = 8
};

static bool is_call(uint32_t insn)
{
	return insn >> 26 == 3 ||		    // jal
	       (insn & 0xfc1f003f) == 0x00000009 || // jalr
	       (insn & 0xfc1c0000) == 0x04100000;   // bal, and its conditional kinds
}

static uint32_t call_size(const struct p2p_site *site)
{
	const uint64_t call = site->address - WITH_SLOT;
	struct p2p_code code;

	return p2p_code_open(site->image, call, &code) && is_call(p2p_code_u32(&code, call))
		       ? WITH_SLOT
		       : 0;
}

// ---- Signal frames ----

// From Linux's arch/mips/kernel/signal.c and uapi/asm/sigcontext.h. 192 bytes above the stack
// pointer lie 32 registers, 40 other words, and the pc. Scratch registers can be passed over.
static bool override_rule(const struct p2p_site *site, struct p2p_rule *ret)
{
	static const uint16_t context[] = {
		[0 ... 15] = P2P_NONE,
		P2P_SIGFRAME_8(16),
		P2P_NONE,
		T9,
		P2P_NONE,
		P2P_NONE,
		28,
		SP,
		FP,
		RA,
		[32 ... 71] = P2P_NONE,
		P2P_SIGFRAME_PC,
	};
	static const struct p2p_sigframe_trampoline trampolines[] = {
		{ { { 0x2402145b, 4, 192 }, { 0x0000000c, 4, 192 } } }, // li v0,5211; syscall
		{ { { 0 } } },
	};
	static const struct p2p_sigframe frame = { .trampolines = trampolines,
						   .context = context,
						   .context_length = P2P_LENGTH(context) };
	struct p2p_code code;

	return p2p_code_open(site->image, site->address, &code) &&
	       p2p_sigframe_rule(&arch, site, &code, &frame, ret);
}

// ---- Code without CFI ----

// Only what compilers use to make frames, and to save and restore registers.
static void move_data(struct p2p_trace *trace, uint32_t insn)
{
	const unsigned op = insn >> 26, function = op ? 0 : p2p_bits(insn, 5, 0);
	const unsigned s = p2p_bits(insn, 25, 21), t = p2p_bits(insn, 20, 16),
		       d = p2p_bits(insn, 15, 11);
	const int64_t immediate = p2p_sign_extend(insn, 16);

	p2p_trace_constant(trace, ZERO, 0);
	if (op == 0x19) // daddiu
		p2p_trace_add(trace, t, s, immediate);
	else if (op == 0x37 || op == 0x3f) // ld, sd
		p2p_trace_transfer(trace, op == 0x37, t, s, immediate);
	else if (function == 0x25 && t == ZERO) // move
		p2p_trace_add(trace, d, s, 0);
	else if (function == 0x2d || function == 0x2f) // daddu, dsubu
		p2p_trace_add_register(trace, d, s, function == 0x2d ? 1 : -1, t);
}

static enum p2p_trace_flow flow_of(uint32_t insn)
{
	const unsigned op = insn >> 26, s = p2p_bits(insn, 25, 21);

	if (is_call(insn))
		return P2P_TRACE_CALL;
	if ((insn & 0xfc1fffff) == 0x00000008) // jr
		return s == RA || s == T9 ? P2P_TRACE_RETURN : P2P_TRACE_INDIRECT;
	if (insn >> 16 == 0x1000) // b
		return P2P_TRACE_JUMP;
	if (op == 1 || (op & 0x2c) == 4 || (op == 0x11 && s == 8)) // bltz, beq, bc1t and so on
		return P2P_TRACE_BRANCH;
	return op == 2 ? P2P_TRACE_STOP : P2P_TRACE_NEXT; // j is rare, and not followed
}

static struct p2p_trace_step step(struct p2p_trace *trace, const struct p2p_code *code,
				  uint64_t address)
{
	const uint32_t insn = p2p_code_u32(code, address);
	const enum p2p_trace_flow flow = flow_of(insn);
	uint64_t target = 0;

	if (flow == P2P_TRACE_NEXT) {
		move_data(trace, insn);
		return p2p_trace_flow(flow, 4, 0);
	}
	if (flow == P2P_TRACE_RETURN)
		target = RA;
	else if (flow == P2P_TRACE_JUMP || flow == P2P_TRACE_BRANCH)
		target = p2p_displace(address + 4, p2p_sign_extend(insn, 16) * 4);
	move_data(trace, p2p_code_u32(code, address + 4)); // the delay slot
	return p2p_trace_flow(flow, WITH_SLOT, target);
}

// There is no frame record to guess from, so a trace that fails ends the stack.
static bool fallback_rule(const struct p2p_site *site, struct p2p_rule *ret)
{
	static const struct p2p_trace_machine machine = {
		.arch = &arch,
		.preserved = P2P_TRACE_RANGE(16, 23) | P2P_TRACE_RANGE(FP, FP),
		.step = step,
		.traces_from_start = true,
	};
	struct p2p_site start = *site;
	struct p2p_code code;

	if (!p2p_code_open(site->image, p2p_site_inside(site), &code))
		return false;
	// From a delay slot, execution goes on where the jump before it leads.
	if ((site->flags & P2P_SITE_INTERRUPTED) &&
	    flow_of(p2p_code_u32(&code, site->address - 4)) != P2P_TRACE_NEXT)
		start.address -= 4;
	return p2p_trace_rule(&machine, &start, &code, ret);
}

static const struct p2p_arch arch = {
	.size = sizeof(struct p2p_arch),
	.needs_version = 1,
	.name = "example",
	.recorded_on = (const char *const[]){ "mips64", NULL },
	.elf_machine = EM_MIPS,
	.word_size = 8,
	.insn_align = 4,
	.register_count = P2P_LENGTH(registers),
	.registers = registers,
	.perf_pc = 0,
	.dwarf_sp = SP,
	.dwarf_fp = FP,
	.dwarf_ra = RA,
	.usual_call_size = WITH_SLOT,
	.call_size = call_size,
	.override_rule = override_rule,
	.fallback_rule = fallback_rule,
};

const struct p2p_arch *p2p_plugin_v1(uint32_t index)
{
	return index == 0 ? &arch : NULL;
}
