#include "unwind/expression.h"

#include <dwarf.h>

struct evaluation {
	const struct expression_scope *scope;
	struct span code;
	struct cursor in;
	enum fetch outcome; // the first failure sticks
	size_t depth;
	uint64_t stack[MAX_EXPRESSION_DEPTH];
};

static void note(struct evaluation *state, enum fetch outcome)
{
	if (state->outcome == FETCH_OK)
		state->outcome = outcome;
}

static void push(struct evaluation *state, uint64_t value)
{
	if (state->depth == MAX_EXPRESSION_DEPTH)
		note(state, FETCH_UNKNOWN);
	else
		state->stack[state->depth++] = value & state->scope->dump->word_mask;
}

static uint64_t peek(struct evaluation *state, size_t from_top)
{
	if (from_top < state->depth)
		return state->stack[state->depth - 1 - from_top];
	note(state, FETCH_UNKNOWN);
	return 0;
}

static uint64_t pop(struct evaluation *state)
{
	uint64_t value = peek(state, 0);

	if (state->depth)
		state->depth--;
	return value;
}

static int64_t as_signed(const struct evaluation *state, uint64_t value)
{
	return state->scope->arch->word_size == 4 ? (int32_t)value : (int64_t)value;
}

static uint64_t register_value(struct evaluation *state, uint64_t dwarf)
{
	const struct expression_scope *scope = state->scope;
	uint64_t value = 0;

	note(state, registers_read(scope->registers, arch_slot(scope->arch, dwarf), &value));
	return value;
}

static void push_register_offset(struct evaluation *state, uint64_t dwarf)
{
	push(state, register_value(state, dwarf) + (uint64_t)cursor_sleb128(&state->in));
}

static void dereference(struct evaluation *state, size_t size)
{
	const struct stack_dump *dump = state->scope->dump;
	uint64_t address = pop(state);
	struct cursor memory =
		cursor_at(dump->bytes, address - dump->address.value, dump->big_endian);

	push(state, cursor_unsigned(&memory, size));
	if (memory.overrun)
		note(state, address < dump->address.value ? FETCH_BELOW_DUMP : FETCH_PAST_DUMP);
}

static void branch(struct evaluation *state, bool is_taken)
{
	int16_t distance = (int16_t)cursor_u16(&state->in);

	if (is_taken && !state->in.overrun)
		state->in = cursor_at(state->code,
				      state->code.size - state->in.left + (uint64_t)distance,
				      state->in.big_endian);
}

static uint64_t combine(struct evaluation *state, uint8_t opcode, uint64_t a, uint64_t b)
{
	const int64_t signed_a = as_signed(state, a), signed_b = as_signed(state, b);

	switch (opcode) {
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_div:
		if (!signed_b)
			break;
		return signed_b == -1 ? -a : (uint64_t)(signed_a / signed_b);
	case DW_OP_mod:
		if (!b)
			break;
		return a % b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (uint64_t)(signed_a >> MIN(b, 63));
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return signed_a < signed_b;
	case DW_OP_le:
		return signed_a <= signed_b;
	case DW_OP_gt:
		return signed_a > signed_b;
	case DW_OP_ge:
		return signed_a >= signed_b;
	default:
		break;
	}
	note(state, FETCH_UNKNOWN);
	return 0;
}

// Moves the top of the stack below the next `count` entries.
static void sink_top(struct evaluation *state, size_t count)
{
	uint64_t top = peek(state, 0);

	if (count >= state->depth) {
		note(state, FETCH_UNKNOWN);
		return;
	}
	uint64_t *lowest = &state->stack[state->depth - 1 - count];
	memmove(lowest + 1, lowest, count * sizeof(*lowest));
	*lowest = top;
}

static void push_constant(struct evaluation *state, uint8_t opcode)
{
	unsigned form = (unsigned)opcode - DW_OP_const1u; // unsigned, then signed, for each size
	size_t size = (size_t)1 << form / 2;

	push(state, form % 2 ? (uint64_t)cursor_signed(&state->in, size)
			     : cursor_unsigned(&state->in, size));
}

static void step(struct evaluation *state, uint8_t opcode)
{
	struct cursor *in = &state->in;

	switch (opcode) {
	case DW_OP_nop:
		break;
	case DW_OP_lit0 ... DW_OP_lit31:
		push(state, (uint64_t)opcode - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_const8s:
		push_constant(state, opcode);
		break;
	case DW_OP_constu:
		push(state, cursor_uleb128(in));
		break;
	case DW_OP_consts:
		push(state, (uint64_t)cursor_sleb128(in));
		break;
	case DW_OP_reg0 ... DW_OP_reg31: // not allowed in CFI, but written by hand all the same
		push(state, register_value(state, (uint64_t)opcode - DW_OP_reg0));
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_register_offset(state, (uint64_t)opcode - DW_OP_breg0);
		break;
	case DW_OP_bregx:
		push_register_offset(state, cursor_uleb128(in));
		break;
	case DW_OP_deref:
		dereference(state, state->scope->arch->word_size);
		break;
	case DW_OP_deref_size:
		dereference(state, cursor_u8(in));
		break;
	case DW_OP_dup:
	case DW_OP_over:
		push(state, peek(state, opcode == DW_OP_over));
		break;
	case DW_OP_pick:
		push(state, peek(state, cursor_u8(in)));
		break;
	case DW_OP_drop:
		pop(state);
		break;
	case DW_OP_swap:
	case DW_OP_rot:
		sink_top(state, opcode == DW_OP_swap ? 1 : 2);
		break;
	case DW_OP_abs: {
		uint64_t value = pop(state);
		push(state, as_signed(state, value) < 0 ? -value : value);
		break;
	}
	case DW_OP_neg:
		push(state, -pop(state));
		break;
	case DW_OP_not:
		push(state, ~pop(state));
		break;
	case DW_OP_plus_uconst:
		push(state, pop(state) + cursor_uleb128(in));
		break;
	case DW_OP_skip:
	case DW_OP_bra:
		branch(state, opcode == DW_OP_skip || pop(state));
		break;
	default: {
		// What is left takes two operands, or is unknown, and then combine() fails.
		uint64_t b = pop(state), a = pop(state);
		push(state, combine(state, opcode, a, b));
	}
	}
}

enum fetch expression_evaluate(struct expression_scope *scope, struct span code,
			       const uint64_t *initial, uint64_t *ret)
{
	struct evaluation state = {
		.scope = scope,
		.code = code,
		.in = cursor_over(code, scope->dump->big_endian),
	};

	if (initial)
		push(&state, *initial);
	for (; state.in.left && state.outcome == FETCH_OK; scope->steps_left--) {
		if (!scope->steps_left)
			return FETCH_UNKNOWN;
		step(&state, cursor_u8(&state.in));
	}
	*ret = pop(&state);
	return state.in.overrun ? FETCH_UNKNOWN : state.outcome;
}
