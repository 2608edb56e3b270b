// The expected values are worked out from the definitions in DWARF 5, section 2.5.1.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dwarf.h>

#include "unwind/expression.h"

enum {
	STACK_ADDRESS = 0x1000,
	REGISTER_VALUE = 0x1008
};

#define CODE(...) \
	((struct span){ (const uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }) })
#define MINUS_SEVEN DW_OP_const1s, 0xf9

// Register 7 is known, register 40 is lost, and the stack holds the bytes 1 to 16.
static enum fetch evaluate(uint8_t word_size, struct span code, uint64_t *ret)
{
	static const uint8_t memory[] = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16 };
	static const struct p2p_register table[] = { { 0, 7 }, { 1, 40 } };
	const struct p2p_arch arch = { .word_size = word_size,
				       .registers = table,
				       .register_count = COUNT_OF(table) };
	const struct registers registers = { .known = 1, .values = { REGISTER_VALUE } };
	const struct stack_dump dump = { { memory, sizeof(memory) },
					 { STACK_ADDRESS },
					 word_size == 4 ? UINT32_MAX : UINT64_MAX,
					 word_size,
					 false };
	struct expression_scope scope = { &arch, &dump, &registers, MAX_EXPRESSION_STEPS };

	return expression_evaluate(&scope, code, NULL, ret);
}

static void each_operation_gives_its_defined_value(void **state)
{
	const struct {
		struct span code;
		int64_t value;
	} cases[] = {
		{ CODE(DW_OP_const2u, 0xfe, 0xff), 0xfffe },
		{ CODE(DW_OP_const2s, 0xfe, 0xff), -2 },
		{ CODE(DW_OP_const4s, 0xfd, 0xff, 0xff, 0xff), -3 },
		{ CODE(DW_OP_constu, 0x80, 0x01), 128 },
		{ CODE(DW_OP_consts, 0x7e, DW_OP_nop), -2 },
		{ CODE(DW_OP_lit12, DW_OP_lit10, DW_OP_and), 8 },
		{ CODE(DW_OP_lit12, DW_OP_lit10, DW_OP_or), 14 },
		{ CODE(DW_OP_lit12, DW_OP_lit10, DW_OP_xor), 6 },
		{ CODE(DW_OP_lit3, DW_OP_lit10, DW_OP_minus), -7 },
		{ CODE(MINUS_SEVEN, DW_OP_lit2, DW_OP_div), -3 },
		{ CODE(DW_OP_lit17, DW_OP_lit5, DW_OP_mod), 2 },
		{ CODE(DW_OP_lit3, DW_OP_lit4, DW_OP_shl), 48 },
		{ CODE(DW_OP_lit31, DW_OP_lit2, DW_OP_shr), 7 },
		{ CODE(MINUS_SEVEN, DW_OP_lit1, DW_OP_shra), -4 },
		{ CODE(MINUS_SEVEN, DW_OP_abs), 7 },
		{ CODE(DW_OP_lit7, DW_OP_neg), -7 },
		{ CODE(DW_OP_lit7, DW_OP_not), -8 },
		{ CODE(DW_OP_lit7, DW_OP_plus_uconst, 100), 107 },
		{ CODE(MINUS_SEVEN, DW_OP_lit1, DW_OP_lt), 1 },
		{ CODE(MINUS_SEVEN, DW_OP_lit1, DW_OP_gt), 0 },
		{ CODE(DW_OP_lit1, DW_OP_lit1, DW_OP_le), 1 },
		{ CODE(MINUS_SEVEN, DW_OP_lit1, DW_OP_ge), 0 },
		{ CODE(DW_OP_lit1, DW_OP_dup, DW_OP_eq), 1 },
		{ CODE(DW_OP_lit1, DW_OP_dup, DW_OP_ne), 0 },
		{ CODE(DW_OP_lit1, DW_OP_lit2, DW_OP_over), 1 },
		{ CODE(DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_pick, 2), 1 },
		{ CODE(DW_OP_lit1, DW_OP_lit5, DW_OP_swap, DW_OP_minus), 4 },
		{ CODE(DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot), 2 },
		{ CODE(DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot, DW_OP_drop, DW_OP_drop), 3 },
		{ CODE(DW_OP_lit4, DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_lit9), 4 },
		{ CODE(DW_OP_lit4, DW_OP_lit0, DW_OP_bra, 1, 0, DW_OP_lit9), 9 },
		{ CODE(DW_OP_reg7), REGISTER_VALUE },
		{ CODE(DW_OP_bregx, 7, 0x7c), REGISTER_VALUE - 4 },
		{ CODE(DW_OP_breg7, 0, DW_OP_deref_size, 2), 0x0a09 },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		uint64_t wide = 0, narrow = 0;
		assert_int_equal(evaluate(8, cases[i].code, &wide), FETCH_OK);
		assert_int_equal(evaluate(4, cases[i].code, &narrow), FETCH_OK);
		assert_int_equal(wide, (uint64_t)cases[i].value);
		assert_int_equal(narrow, (uint32_t)cases[i].value);
	}
}

static void a_value_that_cannot_be_had_says_why(void **state)
{
	const struct {
		struct span code;
		enum fetch outcome;
	} cases[] = {
		{ CODE(DW_OP_breg7, 4, DW_OP_deref), FETCH_PAST_DUMP },
		{ CODE(DW_OP_breg7, 0x70, DW_OP_deref), FETCH_BELOW_DUMP },
		{ CODE(DW_OP_bregx, 40, 0), FETCH_UNKNOWN },
		{ CODE(DW_OP_breg3, 0), FETCH_UNKNOWN },
		{ CODE(DW_OP_lit1, DW_OP_lit0, DW_OP_mod), FETCH_UNKNOWN },
		{ CODE(DW_OP_lit1, DW_OP_swap), FETCH_UNKNOWN },
		{ CODE(DW_OP_const4u, 1), FETCH_UNKNOWN },
		{ CODE(DW_OP_lit1, DW_OP_skip, 9, 0), FETCH_UNKNOWN },
		{ CODE(DW_OP_lit1, DW_OP_lit1, DW_OP_xderef), FETCH_UNKNOWN },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		uint64_t value;
		assert_int_equal(evaluate(8, cases[i].code, &value), cases[i].outcome);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_operation_gives_its_defined_value),
		cmocka_unit_test(a_value_that_cannot_be_had_says_why),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
