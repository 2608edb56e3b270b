#include "symbolize/jitdump_lines.h"

#include <ctype.h>
#include <limits.h>

#include "base/memory.h"
#include "symbolize/jit_names.h"

// The V8 of Node 20 frees a script's name before writing it. The name keeps its length, but malloc
// has overwritten its start, with a NUL among the first few bytes.
enum {
	SPOILED_SIZE = 16,
	SPOILED_NUL_WITHIN = 8,
};

struct jit_row_reader jit_rows_begin(const struct jit_function *function, bool big_endian)
{
	struct jit_row_reader reader = { function, .in = cursor_over(function->lines, big_endian) };

	reader.code_address = cursor_u64(&reader.in);
	reader.rows_left = cursor_u64(&reader.in);
	return reader;
}

// V8 calls a function "NAME SCRIPT:LINE:COLUMN". Empty for a name of another shape.
static struct span without_position(struct span name)
{
	for (int numbers = 0; numbers < 2; numbers++) {
		while (name.size && isdigit(name.data[name.size - 1]))
			name.size--;
		if (!name.size || name.data[--name.size] != ':')
			return (struct span){ 0 };
	}
	return name;
}

// The size of the file name at the cursor, judging by where the next row or the padding starts.
static size_t true_file_size(const struct jit_row_reader *reader, size_t apparent)
{
	const uint8_t *at = reader->in.at;
	size_t left = MIN(reader->in.left, PATH_MAX);

	if (!reader->rows_left) {
		while (left > apparent && !at[left - 1])
			left--;
		return left;
	}
	for (size_t size = apparent; size + 1 + sizeof(uint64_t) <= left; size++)
		if (!at[size] &&
		    load_u64(at + size + 1, reader->in.big_endian) - reader->code_address <=
			    reader->function->code.size + JIT_ELF_HEADER_BIAS)
			return size;
	return apparent;
}

// The function's own script, if that is what `spoiled` was; else empty.
static struct span restore_file(struct span named, struct span spoiled)
{
	if (spoiled.size >= named.size || named.data[named.size - spoiled.size - 1] != ' ')
		return (struct span){ 0 };

	struct span script = { named.data + named.size - spoiled.size, spoiled.size };
	size_t lost = MIN(script.size, SPOILED_SIZE);
	if (memcmp(script.data + lost, spoiled.data + lost, script.size - lost) != 0)
		return (struct span){ 0 };
	return script;
}

static void read_file(struct jit_row_reader *reader)
{
	struct span file = span_until_nul((struct span){ reader->in.at, reader->in.left });
	struct span named = without_position(reader->function->name);
	size_t size = named.size && file.size < SPOILED_NUL_WITHIN
			      ? true_file_size(reader, file.size)
			      : file.size;

	cursor_skip(&reader->in, (uint64_t)size + 1);
	if (size > file.size) {
		reader->row.file = restore_file(named, (struct span){ file.data, size });
		if (!reader->row.file.size) // a line of an unknown script would mislead
			reader->row.line = 0;
	} else if (size != 1 || file.data[0] != 0xff) { // which repeats the file of the row before
		reader->row.file = file;
	}
}

bool jit_rows_next(struct jit_row_reader *reader)
{
	if (!reader->rows_left)
		return false;

	reader->rows_left--;
	reader->row.order++;
	reader->row.offset = cursor_u64(&reader->in) - reader->code_address;
	uint32_t line = cursor_u32(&reader->in);
	reader->row.line = line <= INT32_MAX ? line : 0;
	cursor_skip(&reader->in, 4); // discriminator
	read_file(reader);
	return !reader->in.overrun;
}

static int compare_rows(const void *left, const void *right)
{
	const struct jit_row *a = left, *b = right;

	return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->order, b->order);
}

static struct jit_row *sorted_rows(struct jit_row_reader reader, size_t *count)
{
	struct {
		struct jit_row *items;
		size_t count, capacity;
	} rows = { 0 };

	while (jit_rows_next(&reader))
		if (!ARRAY_PUSH(&rows, reader.row))
			break;
	array_sort(rows.items, rows.count, sizeof(*rows.items), compare_rows);
	*count = rows.count;
	return rows.items;
}

static const struct source_frame *frame_at(struct arena *arena, const struct source_frame *function,
					   const struct jit_row *row, bool is_reached)
{
	struct source_frame frame = *function;

	frame.file = jit_script_path(arena, row->file);
	if (!frame.file)
		return NULL;
	if (strcmp(frame.file, function->file) != 0) // inlined from another script
		frame.start_line = 0;
	frame.line = is_reached ? row->line : frame.start_line;
	return arena_copy(arena, &frame, sizeof(frame));
}

void jit_function_answer(const struct jit_function *function, bool big_endian, uint64_t bias,
			 struct arena *arena, struct symbol_query *queries, size_t count)
{
	size_t row_count, reached = 0;
	AUTO(free)
	struct jit_row *rows = sorted_rows(jit_rows_begin(function, big_endian), &row_count);
	const struct source_frame *named = jit_frame_new(arena, function->name);

	for (size_t i = 0; named && i < count; i++) {
		uint64_t offset = queries[i].address - function->code.start;
		if (offset >= function->code.size || queries[i].frame_count)
			continue;

		while (reached < row_count && rows[reached].offset <= offset + bias)
			reached++;
		// A prologue before the first row has that row's file, but not its line.
		queries[i].frames =
			row_count ? frame_at(arena, named, &rows[MAX(reached, 1) - 1], reached)
				  : named;
		queries[i].frame_count = queries[i].frames != NULL;
	}
}
