// Go's table of functions, lines and inline trees.
#include "harness.h"
#include "symbolize/go_table.h"

void fuzz_one(struct cursor *in)
{
	const bool big_endian = cursor_u8(in) & 1;
	const uint64_t step = cursor_u8(in), text = cursor_u64(in);
	const struct span function_data = cursor_span(in, cursor_u8(in));
	SCOPED(arena_release) struct arena arena = { 0 };
	struct symbol_query queries[QUERY_COUNT];
	struct go_outcome outcome = { 0 };
	struct go_table table;

	if (!go_table_parse(cursor_span(in, in->left), big_endian, &table))
		return;
	table.function_data = function_data;
	queries_spread(queries, text + go_table_first_offset(&table), step);
	go_table_answer(&table, (struct elf_addr){ text }, &arena, queries, QUERY_COUNT, &outcome);
	queries_check(queries);
}
