// A jitdump: its records, the history of its addresses, its lines and where its tables lie.
#include "symbolize/jitdump.h"

#include "base/io.h"
#include "harness.h"

// The last `later` bytes are appended once the others have been read.
static struct jitdump *read_dump(struct span bytes, size_t later, const struct jit_clock *clock,
				 struct warnings *warnings)
{
	static struct scratch_file scratch;
	SCOPED(mapped_file_close) struct mapped_file file;
	const size_t first = bytes.size - MIN(later, bytes.size);

	scratch_file_fill(&scratch, (struct span){ bytes.data, first });
	REQUIRE(!mapped_file_open(scratch.path, &file));

	struct jitdump *dump = jitdump_read(&file, "dump", clock, later, warnings);
	if (dump && first < bytes.size) {
		REQUIRE(!io_write(scratch.fd, bytes.data + first, bytes.size - first));
		jitdump_follow(dump, warnings);
	}
	return dump;
}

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
	struct jitdump *dump =
		read_dump(cursor_span(in, in->left), choices & ~3U, &clock, &warnings);

	for (uint64_t i = 0; dump && i < 16; i++) {
		const uint64_t address = start + 32 * (i / 2);
		const struct jit_code *code =
			jitdump_find(dump, (struct vaddr){ address }, i % 2 ? time : UINT64_MAX);
		struct symbol_query queries[QUERY_COUNT];

		if (!code)
			continue;
		REQUIRE(address - code->start < code->size);

		struct jit_table table;
		if (jitdump_find_table(dump, 0, (struct vaddr){ address },
				       i % 2 ? time : UINT64_MAX, &table)) {
			const struct span file = jitdump_file(dump)->bytes;
			REQUIRE(table.function == code->number &&
				table.eh_frame.data >= file.data &&
				table.eh_frame.data + table.eh_frame.size <= file.data + file.size);
		}
		queries_spread(queries, code->start, 1);
		jitdump_answer(&context, dump, code->number, queries, MIN(code->size, QUERY_COUNT));
		queries_check(queries);
	}
}
