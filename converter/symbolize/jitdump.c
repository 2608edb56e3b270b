// The format is in the Linux tree: tools/perf/Documentation/jitdump-specification.txt.
#include "symbolize/jitdump.h"

#include <ctype.h>

#include "base/memory.h"
#include "base/text.h"
#include "symbolize/jit_files.h"
#include "symbolize/jitdump_lines.h"

enum {
	JITDUMP_MAGIC = 0x4a695444,
	FILE_HEADER_SIZE = 40,
	RECORD_HEADER_SIZE = 16,
	FLAG_CYCLE_STAMPS = 1,
	MAX_FUNCTIONS = 1 << 24, // loads and moves; keeps the history's indexes within 32 bits
	RESIDENT_SIZE = 4 << 20,
};

enum record_kind {
	RECORD_LOAD = 0,
	RECORD_MOVE = 1,
	RECORD_LINES = 2,
};

static const struct warning_kind unusable_dump = {
	.name = "missing_jitdump",
	.cause = "JIT code is unnamed, for a jitdump cannot be used",
	.remedy = "keep the file at its recorded path, or under --symfs",
};

static const struct warning_kind damaged_dump = {
	.name = "damaged_jitdump",
	.cause = "some JIT code may be unnamed, for a jitdump is damaged",
};

static const struct warning_kind other_clock = {
	.name = "jitdump_clock",
	.cause =
		"JIT code at reused addresses is unnamed, for the recording has another clock than",
	.remedy = "record with perf record -k mono",
};

static const struct warning_kind no_cycle_rate = {
	.name = "jitdump_cycles",
	.cause = "JIT code at reused addresses is unnamed, for the recording cannot convert the "
		 "cycle stamps of",
	.remedy = "unset JITDUMP_USE_ARCH_TIMESTAMP and record with perf record -k mono",
};

struct jitdump {
	struct mapped_file file;
	struct jit_history history;
	bool big_endian;
	uint64_t line_bias;
};

struct parser {
	struct jitdump *dump;
	const struct jit_clock *cycles; // NULL if times are in nanoseconds already
	struct interner waiting_lines;	// code address -> span: lines precede their load
	struct interner loads;		// code index -> position in the history
	size_t indexed;			// of the history; `loads` is filled only when code moves
	const uint8_t *start;
	uint64_t lowest_line_offset;
	bool has_lines_past_code;
	bool failed; // for lack of memory
};

bool jitdump_is_path(const char *recorded_path)
{
	const char *name = text_basename(recorded_path);

	return text_starts_with(name, "jit-") && isdigit((unsigned char)name[4]) &&
	       text_ends_with(name, ".dump");
}

// As struct perf_event_mmap_page describes it.
static uint64_t cycles_to_time(const struct jit_clock *clock, uint64_t cycles)
{
	uint64_t shift = MIN(clock->shift, 63);

	if (clock->is_short)
		cycles = clock->cycles + ((cycles - clock->cycles) & clock->mask);

	uint64_t whole = cycles >> shift, part = cycles - (whole << shift);
	return clock->zero + whole * clock->multiplier + (part * clock->multiplier >> shift);
}

static void add_function(struct parser *parser, struct jit_function function)
{
	struct jit_history *history = &parser->dump->history;

	function.code.size = MIN(function.code.size, UINT64_MAX - function.code.start);
	function.order = (uint32_t)history->count;
	if (function.code.size && !ARRAY_PUSH(history, function))
		parser->failed = true;
}

// Takes the lines that wait for this code, and notes what they say about the dump's bias.
static bool attach_lines(struct parser *parser, struct jit_function *function)
{
	struct span *waiting = interned_value(interner_find(
		&parser->waiting_lines, &function->code.start, sizeof(function->code.start)));
	if (!waiting || !waiting->size)
		return true;

	function->lines = *waiting;
	*waiting = (struct span){ 0 };

	struct jit_row_reader reader = jit_rows_begin(function, parser->dump->big_endian);
	while (jit_rows_next(&reader)) {
		parser->lowest_line_offset = MIN(parser->lowest_line_offset, reader.row.offset);
		parser->has_lines_past_code |= reader.row.offset > function->code.size;
	}
	return !reader.in.overrun;
}

static bool parse_load(struct parser *parser, struct cursor *in, uint64_t time)
{
	struct jit_function function = { .code.time = time };

	cursor_skip(in, 16); // pid, tid, vma
	function.code.start = cursor_u64(in);
	function.code.size = cursor_u64(in);
	function.index = cursor_u64(in);
	const char *name = cursor_string(in);
	if (in->overrun)
		return false;

	function.name =
		(struct span){ (const uint8_t *)name, (size_t)((const char *)in->at - name) - 1 };
	bool is_whole = attach_lines(parser, &function);
	add_function(parser, function);
	return is_whole;
}

static const struct jit_function *find_loaded(struct parser *parser, uint64_t index)
{
	const struct jit_history *history = &parser->dump->history;

	for (; parser->indexed < history->count; parser->indexed++) {
		const struct jit_function *function = &history->items[parser->indexed];
		if (!function->name.data)
			continue;

		size_t *slot = interned_value(
			interner_add(&parser->loads, &function->index, sizeof(index), NULL));
		parser->failed |= !slot;
		if (slot)
			*slot = parser->indexed;
	}
	const size_t *position =
		interned_value(interner_find(&parser->loads, &index, sizeof(index)));
	return position ? &history->items[*position] : NULL;
}

static bool parse_move(struct parser *parser, struct cursor *in, uint64_t time)
{
	cursor_skip(in, 16); // pid, tid, vma
	uint64_t from = cursor_u64(in), to = cursor_u64(in), size = cursor_u64(in);
	uint64_t index = cursor_u64(in);
	const struct jit_function *loaded = in->overrun ? NULL : find_loaded(parser, index);
	if (!loaded)
		return false;

	struct jit_function moved = *loaded;
	moved.code = (struct jit_code){ to, size, time };
	add_function(parser, (struct jit_function){ .code = { from, size, time } });
	add_function(parser, moved);
	return true;
}

static bool parse_lines(struct parser *parser, struct cursor *in)
{
	struct span body = { in->at, in->left };
	uint64_t address = cursor_u64(in);
	if (in->overrun)
		return false;

	struct span *waiting = interned_value(
		interner_add(&parser->waiting_lines, &address, sizeof(address), NULL));
	parser->failed |= !waiting;
	if (waiting)
		*waiting = body;
	return true;
}

// Returns whether the record was sound. Unknown kinds are.
static bool parse_record(struct parser *parser, uint32_t kind, struct cursor *body, uint64_t time)
{
	if (parser->cycles)
		time = cycles_to_time(parser->cycles, time);
	switch (kind) {
	case RECORD_LOAD:
		return parse_load(parser, body, time);
	case RECORD_MOVE:
		return parse_move(parser, body, time);
	case RECORD_LINES:
		return parse_lines(parser, body);
	default:
		return true;
	}
}

static void parse_records(struct parser *parser, struct cursor *in, const char *path,
			  struct warnings *warnings)
{
	struct jitdump *dump = parser->dump;
	const uint8_t *resident = parser->start;
	size_t bad_records = 0;

	while (in->left && !parser->failed) {
		size_t offset = (size_t)(in->at - parser->start);
		uint32_t kind = cursor_u32(in), size = cursor_u32(in);
		uint64_t time = cursor_u64(in);
		struct cursor body = cursor_split(in, (uint64_t)size - RECORD_HEADER_SIZE);

		if (in->overrun || dump->history.count >= MAX_FUNCTIONS) {
			warnings_add(warnings, &damaged_dump, "%s (%s at offset %zu)", path,
				     in->overrun ? "cut short" : "past the limit of 2^24 functions",
				     offset);
			break;
		}
		bad_records += !parse_record(parser, kind, &body, time);
		if (dump->file.bytes.size && in->at - resident >= RESIDENT_SIZE) {
			mapped_file_evict(&dump->file,
					  (struct span){ resident, (size_t)(in->at - resident) });
			resident = in->at;
		}
	}
	if (bad_records)
		warnings_add(warnings, &damaged_dump, "%s (bad records: %zu)", path, bad_records);
}

static bool parse_dump(struct jitdump *dump, struct span bytes, const char *path,
		       const struct jit_clock *clock, struct warnings *warnings)
{
	dump->big_endian = bytes.size >= 4 && load_u32(bytes.data, true) == JITDUMP_MAGIC;

	struct cursor in = cursor_over(bytes, dump->big_endian);
	uint32_t magic = cursor_u32(&in);
	cursor_skip(&in, 4); // version
	uint32_t header_size = cursor_u32(&in);
	cursor_skip(&in, 20); // machine, padding, pid, time
	bool has_cycle_stamps = cursor_u64(&in) & FLAG_CYCLE_STAMPS;
	cursor_skip(&in, (uint64_t)header_size - FILE_HEADER_SIZE);
	if (in.overrun || magic != JITDUMP_MAGIC) {
		warnings_add(warnings, &damaged_dump, "%s (no jitdump header)", path);
		return false;
	}

	bool has_times = has_cycle_stamps ? clock->multiplier != 0 : clock->is_monotonic;
	if (!has_times)
		warnings_add(warnings, has_cycle_stamps ? &no_cycle_rate : &other_clock, "%s",
			     path);

	struct parser parser = { .dump = dump,
				 .cycles = has_cycle_stamps && has_times ? clock : NULL,
				 .waiting_lines.value_size = sizeof(struct span),
				 .loads.value_size = sizeof(size_t),
				 .start = bytes.data,
				 .lowest_line_offset = UINT64_MAX };
	parse_records(&parser, &in, path, warnings);
	interner_release(&parser.waiting_lines);
	interner_release(&parser.loads);
	if (parser.lowest_line_offset == JIT_ELF_HEADER_BIAS ||
	    (parser.lowest_line_offset > JIT_ELF_HEADER_BIAS && parser.has_lines_past_code))
		dump->line_bias = JIT_ELF_HEADER_BIAS;
	return !parser.failed && jit_history_index(&dump->history, has_times);
}

struct jitdump *jitdump_parse(struct span bytes, const char *path, const struct jit_clock *clock,
			      struct warnings *warnings)
{
	AUTO(jitdump_free) struct jitdump *dump = memory_new(1, sizeof(*dump));

	return dump && parse_dump(dump, bytes, path, clock, warnings) ? TAKE(dump) : NULL;
}

bool jitdump_file_open(const struct symbol_context *context, const char *recorded_path,
		       uint32_t pid, struct mapped_file *ret)
{
	int result = jit_file_open(context, pid, recorded_path, ret);

	if (result)
		warnings_add(context->warnings, &unusable_dump, "%s (%s)", recorded_path,
			     file_problem(result));
	return !result;
}

struct jitdump *jitdump_read(struct mapped_file *file, const char *path,
			     const struct jit_clock *clock, struct warnings *warnings)
{
	AUTO(jitdump_free) struct jitdump *dump = memory_new(1, sizeof(*dump));
	if (!dump)
		return NULL;

	dump->file = *file;
	*file = (struct mapped_file){ 0 };
	return parse_dump(dump, dump->file.bytes, path, clock, warnings) ? TAKE(dump) : NULL;
}

void jitdump_free(struct jitdump *dump)
{
	if (!dump)
		return;
	jit_history_release(&dump->history);
	mapped_file_close(&dump->file);
	free(dump);
}

const struct jit_code *jitdump_find(const struct jitdump *dump, uint64_t address, uint64_t time)
{
	const struct jit_function *function = jit_history_find(&dump->history, address, time);

	return function ? &function->code : NULL;
}

void jitdump_answer(const struct symbol_context *context, const struct jitdump *dump,
		    const struct jit_code *code, struct symbol_query *queries, size_t count)
{
	jit_function_answer(CONTAINER_OF(code, struct jit_function, code), dump->big_endian,
			    dump->line_bias, context->arena, queries, count);
	if (!mapped_file_changed(&dump->file))
		return;
	symbol_queries_forget(queries, count);
	warnings_add(context->warnings, &damaged_dump, "%s (rewritten while being read)",
		     dump->file.path);
}
