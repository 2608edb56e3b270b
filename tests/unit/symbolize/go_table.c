// Functions that share one long table of lines do not each have it decoded.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "symbolize/go_table.h"

enum {
	FUNCTIONS = 8,
	FUNCTION_SIZE = 1 << 16, // with a line for each byte, in twice the allowance of an address
};

struct function_record {
	uint32_t start, name, unused[3], files, lines, pcdata_count, unit, counts;
};

struct functions {
	uint32_t index[FUNCTIONS + 1][2];
	struct function_record records[FUNCTIONS];
};

static struct go_table sharing_table(void)
{
	static struct functions functions;
	static uint8_t values[1 + 2 * FUNCTION_SIZE];

	for (size_t i = 1; i < sizeof(values); i++)
		values[i] = i % 2 ? 2 : 1; // one more line, for one byte
	for (uint32_t i = 0; i <= FUNCTIONS; i++) {
		functions.index[i][0] = i * FUNCTION_SIZE;
		functions.index[i][1] = (uint32_t)(offsetof(struct functions, records) +
						   i * sizeof(struct function_record));
	}
	for (uint32_t i = 0; i < FUNCTIONS; i++)
		functions.records[i] = (struct function_record){ i * FUNCTION_SIZE, .lines = 1 };
	return (struct go_table){
		.big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__,
		.pc_unit = 1,
		.function_count = FUNCTIONS,
		.names = { (const uint8_t *)"f", 2 },
		.values = { values, sizeof(values) },
		.functions = { (const uint8_t *)&functions, sizeof(functions) },
	};
}

static void shared_lines_are_read_up_to_the_limit(void **state)
{
	const struct go_table table = sharing_table();

	(void)state;
	for (size_t count = 1; count <= FUNCTIONS; count++) {
		SCOPED(arena_release) struct arena arena = { 0 };
		struct symbol_query queries[FUNCTIONS] = { 0 };
		struct go_outcome outcome = { 0 };
		const bool is_within_limit = count <= 2;

		for (size_t i = 0; i < count; i++)
			queries[i].address = i * FUNCTION_SIZE + 7;
		go_table_answer(&table, (struct elf_addr){ 0 }, &arena, queries, count, &outcome);
		assert_int_equal(outcome.is_damaged, !is_within_limit);
		assert_int_equal(queries[0].frames->line, 7);
		assert_string_equal(queries[count - 1].frames->name, "f");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shared_lines_are_read_up_to_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
