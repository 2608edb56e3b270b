// The unwind tables of 32-bit Arm: sections 6 and 10 of Arm's ehabi32.
//
// .ARM.exidx is sorted, and each entry holds up to the next. A prel31 is a signed 31-bit distance
// from its own word.
//
//     | prel31 to the function | 1: it cannot be unwound                        |
//     |                        | bit 31 set: the description itself             |
//     |                        | else prel31 to the description, in .ARM.extab  |
//
// A description begins with one of these words, and its opcodes undo the prologue:
//
//     0x80          | opcode | opcode | opcode
//     0x81 or 0x82  | count of further words | opcode | opcode
//     prel31 to a personality routine
#include <elf.h>

#include "arm.h"

enum {
	ENTRY_SIZE = 8,
	CANNOT_UNWIND = 1,
	FINISH = 0xb0,
	MAX_FRAME_SIZE = 1 << 28, // keeps offsets within int32_t; a larger frame gets no rule
};

// Opcodes fill each word from its high byte down.
struct opcodes {
	struct p2p_code table;
	uint64_t address;   // of the first word
	unsigned next, end; // counted in bytes
};

struct frame {
	struct p2p_value registers[16]; // the stack pointer's is the "virtual stack pointer"
	bool failed;
};

static uint32_t follow_prel31(const struct p2p_code *table, uint64_t address)
{
	return (uint32_t)p2p_displace(address, p2p_sign_extend(p2p_code_u32(table, address), 31));
}

// The last entry that starts at or before `address`, unless it stands for code without tables.
static bool find_entry(const struct p2p_image *image, uint64_t address, struct p2p_code *index,
		       uint64_t *ret)
{
	index->big_endian = image->flags & P2P_IMAGE_BIG_ENDIAN;
	if (!image->segment(image, PT_ARM_EXIDX, &index->span))
		return false;

	uint64_t low = 0, high = index->span.size / ENTRY_SIZE;
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (follow_prel31(index, index->span.address + middle * ENTRY_SIZE) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	*ret = index->span.address + (low - 1) * ENTRY_SIZE;
	return low && p2p_code_u32(index, *ret + 4) != CANNOT_UNWIND;
}

bool exidx_function_start(const struct p2p_site *site, uint64_t *ret)
{
	struct p2p_code index;
	uint64_t entry;

	if (!find_entry(site->image, site->address, &index, &entry))
		return false;
	*ret = follow_prel31(&index, entry) & ~(uint32_t)ARM_MODE_THUMB;
	return true;
}

static bool find_opcodes(const struct p2p_image *image, uint64_t address, struct opcodes *ret)
{
	struct p2p_code *table = &ret->table;
	uint64_t at;

	if (!find_entry(image, address, table, &at))
		return false;

	at += 4;
	uint32_t word = p2p_code_u32(table, at);
	if (!p2p_bit(word, 31)) {
		at = follow_prel31(table, at);
		if (!p2p_code_open(image, at, table))
			return false;
		word = p2p_code_u32(table, at);
	}

	uint32_t more_words = 0;
	ret->next = 1;
	if (!p2p_bit(word, 31)) { // a personality routine: those of GCC and LLVM put a count next
		at += 4;
		more_words = p2p_code_u32(table, at) >> 24;
	} else if (word >> 24 == 0x81 || word >> 24 == 0x82) {
		more_words = p2p_bits(word, 23, 16);
		ret->next = 2;
	} else if (word >> 24 != 0x80) {
		return false;
	}
	ret->address = at;
	ret->end = 4 * (more_words + 1);
	return p2p_code_bytes(table, at, ret->end);
}

static uint32_t next_byte(struct opcodes *opcodes)
{
	if (opcodes->next == opcodes->end)
		return FINISH;

	unsigned index = opcodes->next++;
	return p2p_code_u32(&opcodes->table, opcodes->address + (index & ~3U)) >>
		       (24 - 8 * (index & 3)) &
	       0xff;
}

static void advance(struct frame *frame, int64_t amount)
{
	struct p2p_value *sp = &frame->registers[ARM_SP];
	int64_t offset = sp->offset + amount;

	if (sp->how != P2P_IS || offset < -MAX_FRAME_SIZE || offset > MAX_FRAME_SIZE)
		frame->failed = true;
	else
		sp->offset = (int32_t)offset;
}

static void pop(struct frame *frame, uint32_t mask)
{
	struct p2p_value next = frame->registers[ARM_SP];

	frame->failed |= !mask;
	advance(frame, 4 * (int64_t)__builtin_popcount(mask));
	for (unsigned reg = 0; reg < P2P_LENGTH(frame->registers); reg++) {
		if (p2p_bit(mask, reg)) {
			frame->registers[reg] = p2p_value_at(next.base, next.offset);
			next.offset += 4;
		}
	}
}

static int64_t read_uleb128(struct opcodes *opcodes)
{
	int64_t value = 0;

	for (unsigned shift = 0; shift < 35; shift += 7) {
		uint32_t byte = next_byte(opcodes);

		value |= (int64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	return MAX_FRAME_SIZE;
}

//     00xxxxxx           sp += 4x + 4
//     01xxxxxx           sp -= 4x + 4
//     1000mmmm mmmmmmmm  pop r4 to r15 by mask; with none, it cannot be unwound
//     1001nnnn           sp = rn
//     1010Lnnn           pop r4 to r(4 + n), and lr if L
//     b1 0000mmmm        pop r0 to r3 by mask
//     b2 uleb128         sp += 0x204 + 4 x the number
//
// The rest pop float registers, of which only the size matters.
static void execute(struct frame *frame, uint32_t op, struct opcodes *opcodes)
{
	int64_t count = (op & 7) + 1;

	if (op < 0x80) {
		advance(frame, (p2p_bit(op, 6) ? -4 : 4) * (int64_t)((op & 0x3f) + 1));
	} else if (op < 0x90) {
		pop(frame, ((op & 0xf) << 8 | next_byte(opcodes)) << 4);
	} else if (op < 0xa0) {
		frame->failed |= (op & 0xf) == ARM_SP || (op & 0xf) == ARM_PC;
		frame->registers[ARM_SP] = frame->registers[op & 0xf];
	} else if (op < 0xb0) {
		pop(frame, ((1U << count) - 1) << 4 | p2p_bits(op, 3, 3) << ARM_LR);
	} else if (op == 0xb1) {
		uint32_t mask = next_byte(opcodes);

		pop(frame, mask <= 0xf ? mask : 0);
	} else if (op == 0xb2) {
		advance(frame, 0x204 + 4 * read_uleb128(opcodes));
	} else if (op == 0xb3 || op == 0xc8 || op == 0xc9) { // float registers, by range
		advance(frame,
			8 * (int64_t)((next_byte(opcodes) & 0xf) + 1) + (op == 0xb3 ? 4 : 0));
	} else if ((op & 0xf8) == 0xb8 || (op & 0xf8) == 0xd0) { // from d8 on
		advance(frame, 8 * count + (op < 0xc0 ? 4 : 0));
	} else {
		frame->failed = true;
	}
}

// The opcodes run on terms, not on values, so the outcome is a rule that the core can cache.
bool exidx_rule(const struct p2p_image *image, uint64_t address, struct p2p_rule *ret)
{
	struct opcodes opcodes;
	struct frame frame = { 0 };

	if (!find_opcodes(image, address, &opcodes))
		return false;
	for (unsigned reg = 0; reg < ARM_PC; reg++)
		frame.registers[reg] = p2p_value_is(reg, 0);
	for (uint32_t op; !frame.failed && (op = next_byte(&opcodes)) != FINISH;)
		execute(&frame, op, &opcodes);
	if (frame.failed)
		return false;

	unsigned link = frame.registers[ARM_PC].how == P2P_UNDEFINED ? ARM_LR : ARM_PC;
	ret->cfa = frame.registers[ARM_SP];
	ret->return_address = p2p_value_from_cfa(ret->cfa, frame.registers[link]);
	for (unsigned reg = 0; reg < link; reg++)
		if (reg != ARM_SP && frame.registers[reg].how == P2P_AT)
			p2p_rule_save(ret, reg, p2p_value_from_cfa(ret->cfa, frame.registers[reg]));
	return true;
}
