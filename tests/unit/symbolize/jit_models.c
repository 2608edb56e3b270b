// The fast lookups in perf maps and jitdumps give what a plain scan gives, on random overlaps.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/memory.h"
#include "symbolize/jitdump_history.h"
#include "symbolize/perf_map.h"

enum {
	ROUNDS = 300,
	MAX_RANGES = 40,
	ADDRESSES = 128,
	TIMES = 8,
};

static uint64_t random_below(uint64_t limit)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005U + 1442695040888963407U;
	return (state >> 33) % limit;
}

static size_t random_ranges(struct jit_code ranges[MAX_RANGES])
{
	size_t count = 1 + random_below(MAX_RANGES), longest = 1 + random_below(ADDRESSES);

	for (size_t i = 0; i < count; i++) {
		ranges[i].start = random_below(ADDRESSES);
		ranges[i].size = 1 + random_below(longest);
		ranges[i].time = random_below(TIMES);
	}
	return count;
}

static bool covers(const struct jit_code *range, uint64_t address)
{
	return address - range->start < range->size;
}

static void history_finds_the_latest_code(void **state)
{
	(void)state;
	for (size_t round = 0; round < ROUNDS; round++) {
		SCOPED(jit_history_release) struct jit_history history = { 0 };
		struct jit_code ranges[MAX_RANGES];
		size_t count = random_ranges(ranges);

		for (uint32_t i = 0; i < count; i++) {
			struct jit_function function = { .code = ranges[i],
							 .name.data = (const uint8_t *)"" };
			function.code.number = i;
			assert_true(ARRAY_PUSH(&history, function));
		}
		assert_true(jit_history_index(&history, true));
		for (uint64_t address = 0; address < ADDRESSES; address++) {
			uint64_t time = random_below(TIMES);
			size_t expected = count;

			for (size_t i = 0; i < count; i++)
				if (covers(&ranges[i], address) && ranges[i].time <= time &&
				    (expected == count || ranges[i].time >= ranges[expected].time))
					expected = i;

			const struct jit_function *found =
				jit_history_find(&history, address, time);
			assert_int_equal(found ? found->code.number : count, expected);
		}
	}
}

static void map_gives_the_last_covering_line(void **state)
{
	(void)state;
	for (size_t round = 0; round < ROUNDS; round++) {
		SCOPED(arena_release) struct arena arena = { 0 };
		struct symbol_query queries[ADDRESSES / 2] = { 0 };
		struct jit_code ranges[MAX_RANGES];
		size_t count = random_ranges(ranges), size = 0;
		char text[MAX_RANGES * 16];

		for (size_t i = 0; i < count; i++)
			size += (size_t)snprintf(text + size, sizeof(text) - size, "%x %x %zu\n",
						 (unsigned)ranges[i].start,
						 (unsigned)ranges[i].size, i + 1);
		for (size_t i = 0; i < COUNT_OF(queries); i++)
			queries[i].address = 2 * i + random_below(2);
		perf_map_search((struct span){ (const uint8_t *)text, size }, NULL, &arena, queries,
				COUNT_OF(queries));
		for (size_t i = 0; i < COUNT_OF(queries); i++) {
			const struct source_frame *frame = queries[i].frames;
			size_t expected = count;

			while (expected && !covers(&ranges[expected - 1], queries[i].address))
				expected--;
			assert_int_equal(frame ? strtoul(frame->name, NULL, 10) : 0, expected);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(history_finds_the_latest_code),
		cmocka_unit_test(map_gives_the_last_covering_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
