// What each instruction does to the stack and the flow, for the kit's trace.h.
#include "s390.h"

// The first byte, and for those that have one, the rest of the opcode.
enum opcode {
	OP_ILLEGAL = 0x00,
	OP_BALR = 0x05,
	OP_BCR = 0x07,
	OP_BASR = 0x0d,
	OP_LA = 0x41,
	OP_BC = 0x47,
	OP_BAS = 0x4d,
	OP_NILL = 0xa507,
	OP_BRC = 0xa704,
	OP_BRAS = 0xa705,
	OP_BRCT = 0xa706,
	OP_BRCTG = 0xa707,
	OP_AGHI = 0xa70b,
	OP_LDGR = 0xb3c1,
	OP_LGDR = 0xb3cd,
	OP_LGR = 0xb904,
	OP_AGR = 0xb908,
	OP_SGR = 0xb909,
	OP_BRCL = 0xc004,
	OP_BRASL = 0xc005,
	OP_AGFI = 0xc208,
	OP_LG = 0xe304,
	OP_STG = 0xe324,
	OP_LAY = 0xe371,
	OP_LMG = 0xeb04,
	OP_STMG = 0xeb24,
	OP_AGHIK = 0xecd9,
};

enum {
	ALWAYS = 15
};

struct instruction {
	unsigned opcode, size;
	unsigned first, second; // the registers or masks in the second byte
	uint32_t rest;		// the third to sixth bytes
};

// The top two bits of an instruction give its size.
unsigned s390_size_at(const struct p2p_code *code, uint64_t address)
{
	static const uint8_t sizes[] = { 2, 4, 4, 6 };

	return p2p_code_left(code, address) ? sizes[p2p_code_u8(code, address) >> 6] : 0;
}

// The rest of an opcode is in the second byte's low half, in all of that byte, or in the sixth.
static struct instruction decode(const struct p2p_code *code, uint64_t address)
{
	uint32_t head = p2p_code_u16(code, address);
	struct instruction insn = {
		.opcode = head >> 8,
		.size = s390_size_at(code, address),
		.first = p2p_bits(head, 7, 4),
		.second = p2p_bits(head, 3, 0),
		.rest = p2p_code_u16(code, address + 2) << 16 | p2p_code_u16(code, address + 4),
	};

	switch (insn.opcode) {
	case 0xa5:
	case 0xa7:
	case 0xc0:
	case 0xc2:
		insn.opcode = insn.opcode << 8 | insn.second;
		break;
	case 0xb3:
	case 0xb9:
		insn.opcode = head;
		insn.first = p2p_bits(insn.rest, 23, 20);
		insn.second = p2p_bits(insn.rest, 19, 16);
		break;
	case 0xe3:
	case 0xeb:
	case 0xec:
		insn.opcode = insn.opcode << 8 | p2p_bits(insn.rest, 7, 0);
		break;
	default:
		break;
	}
	return insn;
}

static bool is_call(const struct instruction *insn)
{
	if (insn->first != S390_RA)
		return false;
	if (insn->opcode == OP_BASR || insn->opcode == OP_BALR)
		return insn->second; // with r0 it only reads the pc
	return insn->opcode == OP_BRASL || insn->opcode == OP_BRAS || insn->opcode == OP_BAS;
}

bool s390_is_call(const struct p2p_code *code, uint64_t address)
{
	struct instruction insn = decode(code, address);

	return is_call(&insn);
}

static void transfer_multiple(struct p2p_trace *trace, const struct instruction *insn,
			      unsigned base, int64_t offset)
{
	unsigned registers[16], count = ((insn->second - insn->first) & 15) + 1;

	for (unsigned i = 0; i < count; i++)
		registers[i] = (insn->first + i) & 15;

	// An epilogue reloads r15 from its slot in the save area to which that r15 points.
	bool restores_sp = insn->opcode == OP_LMG && insn->second == S390_SP;
	p2p_trace_add(trace, P2P_TRACE_SCRATCH, base,
		      offset + 8 * (int64_t)(count - 1) - S390_SP_SLOT);
	p2p_trace_transfer_words(trace, insn->opcode == OP_LMG, registers, count, base, offset,
				 P2P_TRACE_OFFSET);
	if (restores_sp)
		p2p_trace_add(trace, S390_SP, P2P_TRACE_SCRATCH, 0);
}

static void move_data(struct p2p_trace *trace, const struct instruction *insn)
{
	unsigned to = insn->first, base = p2p_bits(insn->rest, 31, 28);
	int64_t half = p2p_sign_extend(insn->rest >> 16, 16);
	int64_t offset = p2p_bits(insn->rest, 27, 16);
	bool is_plain = base && !insn->second; // no index register

	if (insn->size == 6)
		offset += p2p_sign_extend(p2p_bits(insn->rest, 15, 8), 8) * 4096;
	switch (insn->opcode) {
	case OP_AGHI:
		p2p_trace_add(trace, to, to, half);
		break;
	case OP_AGHIK:
		p2p_trace_add(trace, to, insn->second, half);
		break;
	case OP_AGFI:
		p2p_trace_add(trace, to, to, p2p_sign_extend(insn->rest, 32));
		break;
	case OP_LGR:
		p2p_trace_add(trace, to, insn->second, 0);
		break;
	case OP_LDGR:
		p2p_trace_add(trace, S390_FLOAT(to), insn->second, 0);
		break;
	case OP_LGDR:
		p2p_trace_add(trace, to, S390_FLOAT(insn->second), 0);
		break;
	case OP_LMG:
	case OP_STMG:
		transfer_multiple(trace, insn, base, offset);
		break;
	case OP_STG:
		if (is_plain)
			p2p_trace_store(trace, to, base, offset);
		break;
	case OP_LG:
	case OP_LA:
	case OP_LAY:
		if (is_plain)
			(insn->opcode == OP_LG ? p2p_trace_load : p2p_trace_add)(trace, to, base,
										 offset);
		else
			p2p_trace_forget(trace, to);
		break;
	case OP_AGR:
	case OP_SGR:
	case OP_NILL:
		p2p_trace_forget(trace, to);
		break;
	default:
		break;
	}
}

// Compare and branch relative, in its eight forms.
static bool is_compare_and_branch(unsigned opcode)
{
	return (opcode & ~1U) == 0xec64 || (opcode & ~1U) == 0xec76 || (opcode & ~3U) == 0xec7c;
}

struct p2p_trace_step s390_step(struct p2p_trace *trace, const struct p2p_code *code,
				uint64_t address)
{
	struct instruction insn = decode(code, address);
	unsigned mask = insn.first;
	uint64_t near = p2p_displace(address, 2 * p2p_sign_extend(insn.rest >> 16, 16));

	if (is_call(&insn))
		return p2p_trace_flow(P2P_TRACE_CALL, insn.size, 0);
	if (insn.opcode == OP_ILLEGAL)
		return p2p_trace_flow(P2P_TRACE_STOP, insn.size, 0);
	if (mask && (insn.opcode == OP_BC || (insn.opcode == OP_BCR && insn.second))) {
		bool returns = insn.opcode == OP_BCR && insn.second == S390_RA;

		if (mask != ALWAYS)
			p2p_trace_fork(trace, address + insn.size);
		return p2p_trace_flow(returns ? P2P_TRACE_RETURN : P2P_TRACE_INDIRECT, insn.size,
				      S390_RA);
	}
	if (mask && (insn.opcode == OP_BRC || insn.opcode == OP_BRCL))
		return p2p_trace_flow(
			mask == ALWAYS ? P2P_TRACE_JUMP : P2P_TRACE_BRANCH, insn.size,
			insn.size == 4 ? near
				       : p2p_displace(address, 2 * p2p_sign_extend(insn.rest, 32)));
	if (insn.opcode == OP_BRCT || insn.opcode == OP_BRCTG || is_compare_and_branch(insn.opcode))
		return p2p_trace_flow(P2P_TRACE_BRANCH, insn.size, near);
	move_data(trace, &insn);
	return p2p_trace_flow(P2P_TRACE_NEXT, insn.size, 0);
}
