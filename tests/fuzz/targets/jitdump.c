// A jitdump: its records, the history of its addresses, and its lines.
#include "symbolize/jitdump.h"

#include "harness.h"

void fuzz_one(struct cursor *in)
{
	const uint8_t choices = cursor_u8(in);
	struct jit_clock clock = { .is_monotonic = choices & 1, .is_short = choices & 2 };
	uint64_t *numbers[] = { &clock.shift, &clock.multiplier, &clock.zero, &clock.cycles,
				&clock.mask };
	SCOPED(arena_release) struct arena arena = { 0 };
	SCOPED(warnings_release) struct warnings warnings;
	const struct symbol_context context = { .pool = fuzz_pool(),
						.warnings = &warnings,
						.arena = &arena };

	warnings_init(&warnings);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		*numbers[i] = cursor_u64(in);

	const uint64_t start = cursor_u64(in), time = cursor_u64(in);
	AUTO(jitdump_free)
	struct jitdump *dump = jitdump_parse(cursor_span(in, in->left), "dump", &clock, &warnings);

	for (uint64_t i = 0; dump && i < 16; i++) {
		const uint64_t address = start + 32 * (i / 2);
		const struct jit_code *code =
			jitdump_find(dump, (struct vaddr){ address }, i % 2 ? time : UINT64_MAX);
		struct symbol_query queries[QUERY_COUNT];

		if (!code)
			continue;
		REQUIRE(address - code->start < code->size);
		queries_spread(queries, code->start, 1);
		jitdump_answer(&context, dump, code->number, queries, MIN(code->size, QUERY_COUNT));
		queries_check(queries);
	}
}
