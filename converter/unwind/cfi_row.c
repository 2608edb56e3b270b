#include "unwind/cfi_row.h"

#include <dwarf.h>

enum {
	PRIMARY_OPCODE = 0xc0,
	PRIMARY_OPERAND = 0x3f,
	// Vendors use these for the state of return address signing. It is not needed, since a
	// signature is known by its bits. Only the first has operands: the state, and a code
	// offset.
	VENDOR_SET_SIGNING = 0x2b,
	VENDOR_SIGNING_WITH_PC = 0x2c,
	VENDOR_SIGNING = 0x2d,
};

// The return address has a place of its own, since its column need not be a listed register.
struct row {
	struct place cfa, return_address;
	int32_t cfa_offset;
	struct place registers[P2P_MAX_REGISTERS]; // by slot
};

struct interpreter {
	const struct fde *fde;
	const struct p2p_arch *arch;
	struct cursor in; // fails on anything bad
	struct elf_addr location, target;
	bool is_past_target;
	struct row row, initial;
	size_t remembered_count;
	struct row remembered[MAX_REMEMBERED_ROWS];
};

static void copy_row(const struct interpreter *state, struct row *to, const struct row *from)
{
	memcpy(to, from,
	       offsetof(struct row, registers) +
		       state->arch->register_count * sizeof(struct place));
}

static void move_to(struct interpreter *state, uint64_t location)
{
	state->is_past_target = location > state->target.value;
	if (!state->is_past_target)
		state->location.value = location;
}

static void advance(struct interpreter *state, uint64_t units)
{
	move_to(state, state->location.value + units * state->fde->code_alignment);
}

// With 32-bit words, sums wrap at that width, so no offset is too large.
static int32_t checked_offset(struct interpreter *state, uint64_t offset)
{
	if (state->fde->section->word_size == 8 && (int64_t)offset != (int32_t)offset)
		cursor_fail(&state->in);
	return (int32_t)offset;
}

static int32_t factored(struct interpreter *state, uint64_t units)
{
	return checked_offset(state, units * (uint64_t)state->fde->data_alignment);
}

static int32_t read_factored(struct interpreter *state, bool is_signed)
{
	return factored(state, is_signed ? (uint64_t)cursor_sleb128(&state->in)
					 : cursor_uleb128(&state->in));
}

static struct place from_cfa(enum place_kind kind, int32_t offset)
{
	return (struct place){ .kind = (uint16_t)kind, .base = SLOT_CFA, .offset = offset };
}

static struct place read_expression(struct interpreter *state, enum place_kind kind)
{
	struct span code = cursor_span(&state->in, cursor_uleb128(&state->in));

	if (code.size > INT32_MAX)
		cursor_fail(&state->in);
	return (struct place){ code.data, (int32_t)code.size, (uint16_t)kind, .base = SLOT_CFA };
}

static struct place in_register(const struct interpreter *state, uint64_t column, int32_t offset)
{
	return (struct place){ .kind = PLACE_IS,
			       .base = arch_slot(state->arch, column),
			       .offset = offset };
}

static void set_column(struct interpreter *state, uint64_t column, struct place place)
{
	uint8_t slot = arch_slot(state->arch, column);

	if (column == state->fde->return_column)
		state->row.return_address = place;
	if (slot != SLOT_NONE)
		state->row.registers[slot] = place;
}

static void restore_column(struct interpreter *state, uint64_t column)
{
	uint8_t slot = arch_slot(state->arch, column);

	if (column == state->fde->return_column)
		set_column(state, column, state->initial.return_address);
	else if (slot != SLOT_NONE)
		set_column(state, column, state->initial.registers[slot]);
}

// False if the opcode is not one that gives a rule for a column.
static bool run_column_rule(struct interpreter *state, uint8_t opcode)
{
	struct cursor *in = &state->in;
	uint64_t column = cursor_uleb128(in);
	struct place place = { .kind = PLACE_UNCHANGED };

	switch (opcode) {
	case DW_CFA_restore_extended:
		restore_column(state, column);
		return true;
	case DW_CFA_same_value:
		break;
	case DW_CFA_undefined:
		place.kind = PLACE_UNDEFINED;
		break;
	case DW_CFA_register:
		place = in_register(state, cursor_uleb128(in), 0);
		break;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		place = from_cfa(PLACE_AT,
				 read_factored(state, opcode == DW_CFA_offset_extended_sf));
		break;
	case DW_CFA_GNU_negative_offset_extended:
		place = from_cfa(PLACE_AT, factored(state, -cursor_uleb128(in)));
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		place = from_cfa(PLACE_IS, read_factored(state, opcode == DW_CFA_val_offset_sf));
		break;
	case DW_CFA_expression:
		place = read_expression(state, PLACE_AT_EXPRESSION);
		break;
	case DW_CFA_val_expression:
		place = read_expression(state, PLACE_IS_EXPRESSION);
		break;
	default:
		return false;
	}
	set_column(state, column, place);
	return true;
}

// An expression leaves the offset in place: hand-written code goes back to a register without it.
static bool run_cfa_rule(struct interpreter *state, uint8_t opcode)
{
	struct cursor *in = &state->in;
	struct row *row = &state->row;

	switch (opcode) {
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
		row->cfa = in_register(state, cursor_uleb128(in), 0);
		break;
	case DW_CFA_def_cfa_expression:
		row->cfa = read_expression(state, PLACE_IS_EXPRESSION);
		return true;
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		break;
	default:
		return false;
	}
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
		row->cfa_offset = checked_offset(state, cursor_uleb128(in));
	else if (opcode != DW_CFA_def_cfa_register)
		row->cfa_offset = read_factored(state, true);
	return true;
}

static void run_extended(struct interpreter *state, uint8_t opcode)
{
	struct cursor *in = &state->in;

	switch (opcode) {
	case DW_CFA_nop:
	case VENDOR_SIGNING:
	case VENDOR_SIGNING_WITH_PC:
		break;
	case VENDOR_SET_SIGNING:
		cursor_uleb128(in);
		cursor_sleb128(in);
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb128(in);
		break;
	case DW_CFA_set_loc:
		move_to(state,
			cfi_read_pointer(state->fde->section, in, state->fde->pointer_encoding));
		break;
	case DW_CFA_advance_loc1:
		advance(state, cursor_u8(in));
		break;
	case DW_CFA_advance_loc2:
		advance(state, cursor_u16(in));
		break;
	case DW_CFA_advance_loc4:
		advance(state, cursor_u32(in));
		break;
	case DW_CFA_remember_state:
		if (state->remembered_count == MAX_REMEMBERED_ROWS)
			cursor_fail(in);
		else
			copy_row(state, &state->remembered[state->remembered_count++], &state->row);
		break;
	case DW_CFA_restore_state:
		if (!state->remembered_count)
			cursor_fail(in);
		else
			copy_row(state, &state->row, &state->remembered[--state->remembered_count]);
		break;
	default:
		if (!run_cfa_rule(state, opcode) && !run_column_rule(state, opcode))
			cursor_fail(in);
	}
}

// A long entry is mostly pushes and pops, which need no more than this. Leaves at least one byte.
static void run_small_steps(struct interpreter *state)
{
	const uint8_t *const code = state->in.at;
	const uint64_t alignment = state->fde->code_alignment, target = state->target.value;
	uint64_t location = state->location.value;
	int32_t cfa_offset = state->row.cfa_offset;
	size_t at = 0;

	for (const size_t size = state->in.left; at + 3 < size; at += 3) {
		const uint64_t next = location + (code[at] & PRIMARY_OPERAND) * alignment;

		if ((code[at] & PRIMARY_OPCODE) != DW_CFA_advance_loc || next > target ||
		    code[at + 1] != DW_CFA_def_cfa_offset || code[at + 2] > INT8_MAX)
			break;
		location = next;
		cfa_offset = code[at + 2];
	}
	state->location.value = location;
	state->row.cfa_offset = cfa_offset;
	cursor_skip(&state->in, at);
}

static bool run(struct interpreter *state, struct span instructions)
{
	state->in = cursor_over(instructions, state->fde->section->big_endian);
	while (state->in.left && !state->is_past_target) {
		run_small_steps(state);

		uint8_t opcode = cursor_u8(&state->in), operand = opcode & PRIMARY_OPERAND;

		switch (opcode & PRIMARY_OPCODE) {
		case DW_CFA_advance_loc:
			advance(state, operand);
			break;
		case DW_CFA_offset:
			set_column(state, operand, from_cfa(PLACE_AT, read_factored(state, false)));
			break;
		case DW_CFA_restore:
			restore_column(state, operand);
			break;
		default:
			run_extended(state, opcode);
		}
	}
	return !state->in.overrun;
}

static bool needs_unlisted_register(struct place place)
{
	return place.kind == PLACE_IS && place.base == SLOT_NONE;
}

// False if the CFA or the return address cannot be had. An undefined return address is no fault: it
// is how CFI marks the outermost frame.
static bool row_to_rule(const struct interpreter *state, struct rule *ret)
{
	const struct row *row = &state->row;

	ret->flags = state->fde->is_signal_frame ? P2P_RULE_SIGNAL : 0;
	ret->cfa = row->cfa;
	if (ret->cfa.kind == PLACE_IS)
		ret->cfa.offset = row->cfa_offset;
	ret->return_address = row->return_address;
	if (ret->return_address.kind == PLACE_UNCHANGED)
		ret->return_address = in_register(state, state->fde->return_column, 0);

	ret->saved_count = 0;
	for (uint8_t slot = 0; slot < state->arch->register_count; slot++) {
		struct place place = row->registers[slot];
		if (place.kind == PLACE_UNCHANGED)
			continue;
		if (needs_unlisted_register(place))
			place = (struct place){ .kind = PLACE_UNDEFINED };
		place.target = slot;
		ret->saved[ret->saved_count++] = place;
	}
	if (ret->cfa.kind == PLACE_UNCHANGED || needs_unlisted_register(ret->cfa))
		ret->cfa = (struct place){ .kind = PLACE_UNDEFINED };
	return ret->return_address.kind == PLACE_UNDEFINED ||
	       (ret->cfa.kind != PLACE_UNDEFINED && !needs_unlisted_register(ret->return_address));
}

bool cfi_row(const struct fde *fde, const struct p2p_arch *arch, struct elf_addr address,
	     struct rule *ret, struct elf_addr *row_start)
{
	static const struct row empty_row;
	struct interpreter state; // too large to zero for every address

	state.fde = fde;
	state.arch = arch;
	state.location = fde->start;
	state.target = address;
	state.is_past_target = false;
	state.remembered_count = 0;
	copy_row(&state, &state.row, &empty_row);
	copy_row(&state, &state.initial, &empty_row);
	if (!run(&state, fde->initial_instructions))
		return false;
	// DW_CFA_restore goes back to what the CIE's instructions left.
	copy_row(&state, &state.initial, &state.row);
	if (!run(&state, fde->instructions))
		return false;
	*row_start = state.location;
	return row_to_rule(&state, ret);
}
