// What each instruction does to the stack and the flow, for the kit's trace.h.
#include "x86.h"

// The DWARF number of a whole general register, or P2P_NONE.
static unsigned dwarf_number(const struct p2p_arch *arch, ZydisRegister reg)
{
	static const uint8_t by_encoding[] = {
		0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15
	};

	if (arch->word_size == 4)
		return reg >= ZYDIS_REGISTER_EAX && reg <= ZYDIS_REGISTER_EDI
			       ? (unsigned)(reg - ZYDIS_REGISTER_EAX)
			       : P2P_NONE;
	return reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15
		       ? by_encoding[reg - ZYDIS_REGISTER_RAX]
		       : P2P_NONE;
}

static unsigned register_of(const struct p2p_arch *arch, const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? dwarf_number(arch, operand->reg.value)
							    : P2P_NONE;
}

// The base of an operand of the form [register + displacement], or P2P_NONE.
static unsigned base_of(const struct p2p_arch *arch, const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE)
		return P2P_NONE;
	return dwarf_number(arch, operand->mem.base);
}

static void push(const struct p2p_arch *arch, struct p2p_trace *trace, unsigned reg)
{
	p2p_trace_forget(trace, P2P_TRACE_SCRATCH);
	p2p_trace_store(trace, reg == P2P_NONE ? P2P_TRACE_SCRATCH : reg, arch->dwarf_sp,
			-arch->word_size);
	p2p_trace_add(trace, arch->dwarf_sp, arch->dwarf_sp, -arch->word_size);
}

static void pop(const struct p2p_arch *arch, struct p2p_trace *trace, unsigned reg)
{
	p2p_trace_load(trace, reg == P2P_NONE ? P2P_TRACE_SCRATCH : reg, arch->dwarf_sp, 0);
	p2p_trace_add(trace, arch->dwarf_sp, arch->dwarf_sp, arch->word_size);
}

// False if the instruction is none of those that frames are made with.
static bool move_data(const struct p2p_arch *arch, struct p2p_trace *trace,
		      const struct x86_instruction *insn)
{
	const ZydisDecodedOperand *target = &insn->operands[0], *source = &insn->operands[1];
	unsigned to = register_of(arch, target), from = register_of(arch, source);

	switch (insn->info.mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFD:
	case ZYDIS_MNEMONIC_PUSHFQ:
		push(arch, trace, insn->info.operand_count_visible ? to : P2P_NONE);
		return true;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFD:
	case ZYDIS_MNEMONIC_POPFQ:
		pop(arch, trace, insn->info.operand_count_visible ? to : P2P_NONE);
		return true;
	case ZYDIS_MNEMONIC_LEAVE:
		p2p_trace_add(trace, arch->dwarf_sp, arch->dwarf_fp, 0);
		pop(arch, trace, arch->dwarf_fp);
		return true;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		if (to == P2P_NONE || source->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return false;
		p2p_trace_add(trace, to, to,
			      insn->info.mnemonic == ZYDIS_MNEMONIC_ADD ? source->imm.value.s
									: -source->imm.value.s);
		return true;
	case ZYDIS_MNEMONIC_LEA:
		if (to == P2P_NONE || base_of(arch, source) == P2P_NONE)
			return false;
		p2p_trace_add(trace, to, base_of(arch, source), source->mem.disp.value);
		return true;
	case ZYDIS_MNEMONIC_MOV:
		if (to != P2P_NONE && from != P2P_NONE)
			p2p_trace_add(trace, to, from, 0);
		else if (to != P2P_NONE && base_of(arch, source) != P2P_NONE)
			p2p_trace_load(trace, to, base_of(arch, source), source->mem.disp.value);
		else if (from != P2P_NONE && base_of(arch, target) != P2P_NONE)
			p2p_trace_store(trace, from, base_of(arch, target), target->mem.disp.value);
		else
			return false;
		return true;
	default:
		return false;
	}
}

static void forget_written(const struct p2p_arch *arch, struct p2p_trace *trace,
			   const struct x86_instruction *insn)
{
	for (unsigned i = 0; i < insn->info.operand_count; i++) {
		unsigned reg = register_of(arch, &insn->operands[i]);

		if (reg != P2P_NONE &&
		    (insn->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			p2p_trace_forget(trace, reg);
	}
}

// The register from which `lea -word(register), sp` just before a return undoes gcc's realignment,
// or P2P_NONE.
static unsigned realigned_cfa(const struct p2p_arch *arch, const struct x86_instruction *insn,
			      uint32_t next_byte)
{
	const ZydisDecodedOperand *source = &insn->operands[1];

	if (insn->info.mnemonic != ZYDIS_MNEMONIC_LEA || next_byte != 0xc3 ||
	    register_of(arch, &insn->operands[0]) != arch->dwarf_sp ||
	    source->mem.disp.value != -arch->word_size)
		return P2P_NONE;
	return base_of(arch, source);
}

static struct p2p_trace_step step(const struct p2p_arch *arch, struct p2p_trace *trace,
				  const struct p2p_code *code, uint64_t address)
{
	struct x86_instruction insn = { 0 };

	if (!x86_decode(arch, code, address, &insn) || x86_is_trap(insn.info.mnemonic))
		return p2p_trace_flow(P2P_TRACE_STOP, 0, 0);

	const ZydisDecodedOperand *operand = &insn.operands[0];
	unsigned size = insn.info.length;
	bool is_direct = operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	uint64_t target = is_direct ? p2p_displace(address + size, operand->imm.value.s) : 0;

	unsigned cfa = realigned_cfa(arch, &insn, p2p_code_u8(code, address + size));
	if (cfa != P2P_NONE)
		return p2p_trace_flow(P2P_TRACE_RETURN_BY_CFA, size, cfa);

	switch (insn.info.meta.category) {
	case ZYDIS_CATEGORY_CALL:
		if (target != address + size)
			return p2p_trace_flow(P2P_TRACE_CALL, size, target);
		push(arch, trace, P2P_NONE); // it only reads the pc
		break;
	case ZYDIS_CATEGORY_COND_BR:
		return p2p_trace_flow(is_direct ? P2P_TRACE_BRANCH : P2P_TRACE_NEXT, size, target);
	case ZYDIS_CATEGORY_UNCOND_BR:
		if (is_direct)
			return p2p_trace_flow(P2P_TRACE_JUMP, size, target);
		// A jump through one fixed word is a tail call; any other may be a switch.
		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
		    operand->mem.index != ZYDIS_REGISTER_NONE)
			return p2p_trace_flow(P2P_TRACE_INDIRECT, size, 0);
		__attribute__((fallthrough));
	case ZYDIS_CATEGORY_RET:
		pop(arch, trace, P2P_TRACE_SCRATCH);
		return p2p_trace_flow(P2P_TRACE_RETURN, size, P2P_TRACE_SCRATCH);
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_INTERRUPT:
		break;
	default:
		if (!move_data(arch, trace, &insn))
			forget_written(arch, trace, &insn);
	}
	return p2p_trace_flow(P2P_TRACE_NEXT, size, 0);
}

static struct p2p_trace_step step_64(struct p2p_trace *trace, const struct p2p_code *code,
				     uint64_t address)
{
	return step(&x86_64_arch, trace, code, address);
}

static struct p2p_trace_step step_32(struct p2p_trace *trace, const struct p2p_code *code,
				     uint64_t address)
{
	return step(&i386_arch, trace, code, address);
}

// Padding, or the start of a function. Other machines lose the link register at a call, which shows
// when a path has run on into the next function. Here that function's return would look sound, so
// its start must be recognised.
bool x86_is_dead_end(const struct p2p_code *code, uint64_t address)
{
	static const struct {
		uint32_t value;
		unsigned size;
	} openings[] = {
		// nop
		{ 0x90, 1 },
		{ 0x9066, 2 },
		{ 0x1f0f, 2 },
		{ 0x1f0f66, 3 },
		{ 0x2e66, 2 },
		{ 0x6666, 2 },
		// lea as nop
		{ 0x00768d, 3 },
		{ 0x26748d, 3 },
		{ 0x26b48d, 3 },
		{ 0x0000b68d, 4 },
		// endbr
		{ 0xfa1e0ff3, 4 },
		{ 0xfb1e0ff3, 4 },
		// push and set the frame pointer
		{ 0xe5894855, 4 },
		{ 0xe58955, 3 },
	};

	for (size_t i = 0; i < P2P_LENGTH(openings); i++)
		if (p2p_code_number(code, address, openings[i].size) == openings[i].value)
			return true;
	return false;
}

// A return, a jump, or up to an aligned address, padding or a call that may never return.
static bool follows_an_end(const struct p2p_code *code, uint64_t address)
{
	const uint32_t last = p2p_code_u8(code, address - 1),
		       fifth = p2p_code_u8(code, address - 5);
	const bool returns =
		last == 0xc3 && p2p_code_u8(code, address - 2) != 0x89; // not mov ax, bx
	const bool jumps = fifth == 0xe9 || p2p_code_u8(code, address - 2) == 0xeb ||
			   (p2p_code_u16(code, address - 2) & 0xf8ff) == 0xe0ff;

	return returns || jumps ||
	       (address % 16 == 0 && (last == 0x90 || last == 0xcc || last == 0 || fifth == 0xe8));
}

// After the end of other code, a push of a preserved register or room for locals.
static bool looks_like_start_64(const struct p2p_code *code, uint64_t address)
{
	const bool moves_first = (p2p_code_u16(code, address) & 0xfffa) == 0x8948 &&
				 p2p_code_u8(code, address + 2) >= 0xc0;
	const uint32_t word = p2p_code_u32(code, address + (moves_first ? 3 : 0)),
		       first = word & 0xff;
	// rbx, rbp, r12 to r15; or rax, only to align the stack
	const bool pushes =
		first == 0x53 || first == 0x55 || (word & 0xfcff) == 0x5441 || first == 0x50;
	const bool subtracts = (word & 0xfffdff) == 0xec8148;

	return (pushes || subtracts || word == 0xfa1e0ff3) && follows_an_end(code, address);
}

// A call of the next instruction, or of "mov (%esp),REGISTER; ret".
static bool reads_pc(const struct p2p_code *code, uint64_t address)
{
	const int32_t distance = (int32_t)p2p_code_u32(code, address + 1);

	return p2p_code_u8(code, address) == 0xe8 &&
	       (!distance || (p2p_code_u32(code, p2p_displace(address + 5, distance)) &
			      0xffffc7ff) == 0xc324048b);
}

// i386 passes arguments by pushes too. They are a prologue's only if it goes on to read the pc.
static bool looks_like_start_32(const struct p2p_code *code, uint64_t address)
{
	uint64_t at = address;

	// lea 4(%esp),%ecx; and $N,%esp
	if (p2p_code_u32(code, at) == 0x04244c8d && p2p_code_u16(code, at + 4) == 0xe483)
		return true;
	if (!follows_an_end(code, address))
		return false;
	while (at - address < 5 && (p2p_code_u8(code, at) & 0xf8) == 0x50) // push REGISTER
		at++;
	return reads_pc(code, p2p_code_u16(code, at) == 0xec83 ? at + 3 : at); // sub $N,%esp
}

static const struct p2p_trace_machine machine_64 = {
	.arch = &x86_64_arch,
	.preserved = 1 << 3 | 1 << 6 | P2P_TRACE_RANGE(12, 15), // rbx, rbp, r12 to r15
	.step = step_64,
	.is_dead_end = x86_is_dead_end,
	.callee_pops = x86_callee_pops,
	.traces_from_start = true,
	.looks_like_start = looks_like_start_64,
};

static const struct p2p_trace_machine machine_32 = {
	.arch = &i386_arch,
	.preserved = 1 << 3 | P2P_TRACE_RANGE(5, 7), // ebx, ebp, esi, edi
	.step = step_32,
	.is_dead_end = x86_is_dead_end,
	.callee_pops = x86_callee_pops,
	.traces_from_start = true,
	.looks_like_start = looks_like_start_32,
};

static const struct p2p_trace_machine *machine_of(const struct p2p_arch *arch)
{
	return arch->word_size == 8 ? &machine_64 : &machine_32;
}

bool x86_trace_rule(const struct p2p_arch *arch, const struct p2p_site *site, struct p2p_rule *ret)
{
	struct p2p_code code;

	return p2p_code_open(site->image, p2p_site_inside(site), &code) &&
	       p2p_trace_rule(machine_of(arch), site, &code, ret);
}

// On i386 a function that returns a structure pops its address. Clang subtracts that again, and
// its CFI shows neither.
static int32_t popped_by_last_call(const struct p2p_site *site, const struct p2p_code *code)
{
	if (site->known_start == site->address ||
	    p2p_code_number(code, site->address, 3) != 0x04ec83)
		return 0; // not sub $4,%esp
	return x86_callee_pops(&i386_arch, site->image, code, site->address) == 4 ? 4 : 0;
}

// After a realigned frame pops the frame pointer, gcc's CFI still seeks it through that register.
static bool loses_frame_pointer(const struct p2p_rule *rule)
{
	for (uint32_t i = 0; i < rule->saved_count; i++)
		if (rule->saved[i].dwarf == x86_64_arch.dwarf_fp)
			return rule->saved[i].value.how == P2P_UNDEFINED;
	return false;
}

// Decoding is slow, and compilers for x86_64 describe every instruction.
bool x86_correct_cfi(const struct p2p_arch *arch, const struct p2p_site *site,
		     struct p2p_rule *rule)
{
	struct p2p_code code;

	if ((arch->word_size == 8 && !loses_frame_pointer(rule)) ||
	    !(site->flags & P2P_SITE_INTERRUPTED) ||
	    !p2p_code_open(site->image, site->address, &code))
		return false;

	struct x86_stub stub;
	if (x86_find_stub(arch, site->image, site->address, &stub))
		return false;

	const int32_t popped =
		rule->cfa.base == arch->dwarf_sp ? popped_by_last_call(site, &code) : 0;
	if (!popped)
		return p2p_trace_correct_cfi(machine_of(arch), site, &code, rule);
	return !__builtin_sub_overflow(rule->cfa.offset, popped, &rule->cfa.offset);
}

bool x86_function_end(const struct p2p_arch *arch, const struct p2p_site *site, uint64_t limit,
		      uint64_t *ret)
{
	struct p2p_code code;

	return p2p_code_open(site->image, site->address, &code) &&
	       p2p_trace_end(machine_of(arch), &code, site->address, limit, ret);
}
