// The format is in the Linux tree: tools/perf/Documentation/jitdump-specification.txt.
//
//     | header | lines of f | unwinding of f | load f | load g | move f | load h ...
//                 each record: | kind | size | time | body |
#include "symbolize/jitdump_parser.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbolize/jitdump_lines.h"

enum {
	JITDUMP_MAGIC = 0x4a695444,
	FILE_HEADER_SIZE = 40,
	RECORD_HEADER_SIZE = 16,
	FLAG_CYCLE_STAMPS = 1,
	MAX_FUNCTIONS = 1 << 24, // loads and moves; keeps the history's indexes within 32 bits
	RESIDENT_SIZE = 4 << 20,
	EH_FRAME_HDR_VERSION = 1,
	TABLE_ALIGNMENT = 8,
	UNWINDING_HEADER_SIZE = RECORD_HEADER_SIZE + 24,
	MAX_REPEATED_SIZE = 4096, // a buffer of stdio
};

#define V8_PADDING 0xdeadbeefU // in the header

enum record_kind {
	RECORD_LOAD = 0,
	RECORD_MOVE = 1,
	RECORD_LINES = 2,
	RECORD_UNWINDING = 4,
};

static const struct warning_kind damaged_dump = {
	.name = "damaged_jitdump",
	.cause = "some JIT code may be unnamed, for a jitdump is damaged",
};

static const struct warning_kind abandoned_dump = {
	.name = "abandoned_jitdump",
	.cause = "most JIT code is unnamed, for .NET stopped writing its jitdump at a block of "
		 "stubs",
	.remedy = "record with DOTNET_PerfMapStubGranularity=2",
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

struct parser {
	struct parsed_jitdump *dump;
	INTERNER_OF(size_t) loads; // code index -> position in the history
	size_t indexed;		   // of the history; `loads` is filled only when code moves
	bool failed;		   // for lack of memory
};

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
	function.code.number = (uint32_t)history->count;
	if (function.code.size && !ARRAY_PUSH(history, function))
		parser->failed = true;
}

// Takes the lines that wait for this code, and notes what they say about the dump's bias.
static bool attach_lines(struct parser *parser, struct jit_function *function)
{
	struct parsed_jitdump *dump = parser->dump;
	struct span *waiting = INTERNER_FIND(&dump->waiting_lines, function->code.start);
	if (!waiting || !waiting->size)
		return true;

	function->lines = *waiting;
	*waiting = (struct span){ 0 };

	struct jit_row_reader reader = jit_rows_begin(function, dump->big_endian);
	while (jit_rows_next(&reader)) {
		dump->lowest_line_offset = MIN(dump->lowest_line_offset, reader.row.offset);
		dump->has_lines_past_code |= reader.row.offset > function->code.size;
	}
	return !reader.in.overrun;
}

static bool parse_load(struct parser *parser, struct cursor *in, uint64_t time)
{
	struct jit_function function = { .code.time = time,
					 .unwinding = parser->dump->waiting_unwinding };

	parser->dump->waiting_unwinding = (struct span){ 0 };
	cursor_skip(in, 16); // pid, tid, vma
	function.code.start = function.loaded_at = cursor_u64(in);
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

		size_t *slot = INTERNER_ADD(&parser->loads, function->index, NULL);
		parser->failed |= !slot;
		if (slot)
			*slot = parser->indexed;
	}
	const size_t *position = INTERNER_FIND(&parser->loads, index);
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
	moved.code = (struct jit_code){ to, size, .time = time };
	add_function(parser, (struct jit_function){ .code = { from, size, .time = time } });
	add_function(parser, moved);
	return true;
}

static bool parse_lines(struct parser *parser, struct cursor *in)
{
	struct span body = { in->at, in->left };
	uint64_t address = cursor_u64(in);
	if (in->overrun)
		return false;

	struct span *waiting = INTERNER_ADD(&parser->dump->waiting_lines, address, NULL);
	parser->failed |= !waiting;
	if (waiting)
		*waiting = body;
	return true;
}

// An unwinding record:
//
//     | size of the data | size of .eh_frame_hdr | mapped size | data: .eh_frame, .eh_frame_hdr |
//
// The specification has the header first, but runtimes write what jit_add_eh_frame_info() in
// tools/perf/util/genelf.c reads. Either will do, since no entry starts with the header's version.
// Returns .eh_frame, and its `offset` in the data.
static struct span read_eh_frame(struct cursor *in, uint64_t *offset)
{
	const uint64_t size = cursor_u64(in), header_size = cursor_u64(in);

	cursor_skip(in, 8); // mapped size
	const struct span data = cursor_span(in, size);
	if (header_size > data.size)
		cursor_fail(in);
	if (in->overrun || header_size == data.size)
		return (struct span){ 0 };
	*offset = data.data[0] == EH_FRAME_HDR_VERSION ? header_size : 0;
	return (struct span){ data.data + *offset, data.size - (size_t)header_size };
}

// V8 writes a header alone for code that keeps a frame pointer.
static bool parse_unwinding(struct parsed_jitdump *dump, struct cursor *in)
{
	const struct span body = { in->at, in->left };
	uint64_t offset;
	const bool has_table = read_eh_frame(in, &offset).size;

	dump->waiting_unwinding = has_table ? body : (struct span){ 0 };
	dump->has_tables |= has_table;
	return !in->overrun;
}

// Returns whether the record was sound. Unknown kinds are.
static bool parse_record(struct parser *parser, uint32_t kind, struct cursor *body, uint64_t time)
{
	if (parser->dump->has_cycle_stamps && parser->dump->has_times)
		time = cycles_to_time(&parser->dump->clock, time);
	switch (kind) {
	case RECORD_LOAD:
		return parse_load(parser, body, time);
	case RECORD_MOVE:
		return parse_move(parser, body, time);
	case RECORD_LINES:
		return parse_lines(parser, body);
	case RECORD_UNWINDING:
		return parse_unwinding(parser->dump, body);
	default:
		return true;
	}
}

// Python forks with the end of its dump in a buffer, which both processes then write. So the tail
// of some record comes twice. Passes over that, to the next unwinding record with a load after it.
static bool skip_repeated_tail(struct parsed_jitdump *dump)
{
	for (size_t skipped = 1; skipped <= MAX_REPEATED_SIZE; skipped++) {
		struct cursor in =
			cursor_at(dump->file.bytes, dump->parsed_size + skipped, dump->big_endian);
		if (cursor_u32(&in) != RECORD_UNWINDING)
			continue;

		const uint64_t size = cursor_u32(&in);
		cursor_skip(&in, 8); // time
		if (size - UNWINDING_HEADER_SIZE - cursor_u64(&in) >= TABLE_ALIGNMENT)
			continue;
		cursor_skip(&in, size - RECORD_HEADER_SIZE - 8);
		if (cursor_u32(&in) == RECORD_LOAD && !in.overrun) {
			dump->parsed_size += skipped;
			return true;
		}
	}
	return false;
}

// A load that lacks only some of its code still gives a name. .NET 10 writes one for its first
// block of stubs, of which only a part is readable, and nothing after that failed write. Returns
// whether this is that block.
static bool parse_last_record(struct parser *parser)
{
	const struct parsed_jitdump *dump = parser->dump;
	struct cursor in = cursor_at(dump->file.bytes, dump->parsed_size, dump->big_endian);
	const uint32_t kind = cursor_u32(&in), size = cursor_u32(&in);
	const uint64_t time = cursor_u64(&in);
	struct cursor rest = in;

	cursor_skip(&rest, 24); // pid, tid, vma, address
	const uint64_t code_size = cursor_u64(&rest);
	cursor_skip(&rest, 8); // index
	const char *name = cursor_string(&rest);
	// If the sizes disagree, one of them is damaged.
	if (kind != RECORD_LOAD || rest.overrun || code_size > size ||
	    size - code_size != RECORD_HEADER_SIZE + in.left - rest.left)
		return false;
	parse_record(parser, kind, &in, time);
	return text_starts_with(name, "stub ReportStubBlock");
}

static void parse_records(struct parser *parser, struct warnings *warnings)
{
	struct parsed_jitdump *dump = parser->dump;
	struct cursor in = cursor_at(dump->file.bytes, dump->parsed_size, dump->big_endian);
	const uint8_t *resident = in.at;
	size_t bad_records = 0;

	while (in.left && !parser->failed) {
		uint32_t kind = cursor_u32(&in), size = cursor_u32(&in);
		uint64_t time = cursor_u64(&in);
		const bool is_unfinished = in.overrun || size >= RECORD_HEADER_SIZE;
		struct cursor body = cursor_split(&in, (uint64_t)size - RECORD_HEADER_SIZE);

		if (in.overrun && dump->has_tables && skip_repeated_tail(dump)) {
			in = cursor_at(dump->file.bytes, dump->parsed_size, dump->big_endian);
			bad_records++;
			continue;
		}
		if (in.overrun && is_unfinished && dump->may_grow)
			break;
		if (in.overrun && dump->history.count < MAX_FUNCTIONS &&
		    parse_last_record(parser)) {
			warnings_add(warnings, &abandoned_dump, "%s", dump->path);
			dump->is_spoiled = true;
			break;
		}
		if (in.overrun || dump->history.count >= MAX_FUNCTIONS) {
			warnings_add(warnings, &damaged_dump, "%s (%s at offset %zu)", dump->path,
				     in.overrun ? "cut short" : "past the limit of 2^24 functions",
				     dump->parsed_size);
			dump->is_spoiled = true;
			break;
		}
		bad_records += !parse_record(parser, kind, &body, time);
		dump->parsed_size += size;
		if (in.at - resident >= RESIDENT_SIZE) {
			mapped_file_evict(&dump->file,
					  (struct span){ resident, (size_t)(in.at - resident) });
			resident = in.at;
		}
	}
	if (bad_records)
		warnings_add(warnings, &damaged_dump, "%s (bad records: %zu)", dump->path,
			     bad_records);
}

static bool parse_header(struct parsed_jitdump *dump, struct warnings *warnings)
{
	dump->big_endian = dump->file.bytes.size >= 4 &&
			   load_u32(dump->file.bytes.data, true) == JITDUMP_MAGIC;

	struct cursor in = cursor_over(dump->file.bytes, dump->big_endian);
	uint32_t magic = cursor_u32(&in);
	cursor_skip(&in, 4); // version
	uint32_t header_size = cursor_u32(&in);
	cursor_skip(&in, 4); // machine
	dump->is_from_v8 = cursor_u32(&in) == V8_PADDING;
	cursor_skip(&in, 12); // pid, time
	dump->has_cycle_stamps = cursor_u64(&in) & FLAG_CYCLE_STAMPS;
	cursor_skip(&in, (uint64_t)header_size - FILE_HEADER_SIZE);
	if (in.overrun && dump->may_grow && (!magic || magic == JITDUMP_MAGIC))
		return true; // V8 maps the file while its header is still in a buffer
	if (in.overrun || magic != JITDUMP_MAGIC) {
		warnings_add(warnings, &damaged_dump, "%s (no jitdump header)", dump->path);
		return false;
	}

	dump->parsed_size = header_size;
	dump->lowest_line_offset = UINT64_MAX;
	dump->has_times =
		dump->has_cycle_stamps ? dump->clock.multiplier != 0 : dump->clock.is_monotonic;
	if (!dump->has_times)
		warnings_add(warnings, dump->has_cycle_stamps ? &no_cycle_rate : &other_clock, "%s",
			     dump->path);
	return true;
}

bool jitdump_parse(struct parsed_jitdump *dump, struct warnings *warnings)
{
	struct parser parser = { .dump = dump };

	if (!dump->parsed_size && !parse_header(dump, warnings))
		return false;
	if (dump->parsed_size)
		parse_records(&parser, warnings);
	interner_release(&parser.loads.table);
	if (!dump->may_grow)
		interner_release(&dump->waiting_lines.table);

	const bool is_biased =
		dump->lowest_line_offset == JIT_ELF_HEADER_BIAS ||
		(dump->lowest_line_offset > JIT_ELF_HEADER_BIAS && dump->has_lines_past_code);
	dump->line_bias = is_biased ? JIT_ELF_HEADER_BIAS : 0;
	return jit_history_index(&dump->history, dump->has_times) && !parser.failed;
}

static void move_span(struct span *span, struct span from, struct span to)
{
	if (span->data)
		span->data = to.data + (span->data - from.data);
}

void jitdump_replace_file(struct parsed_jitdump *dump, struct mapped_file *grown)
{
	const struct span from = dump->file.bytes, to = grown->bytes;

	for (size_t i = 0; i < dump->history.count; i++) {
		move_span(&dump->history.items[i].name, from, to);
		move_span(&dump->history.items[i].lines, from, to);
		move_span(&dump->history.items[i].unwinding, from, to);
	}
	move_span(&dump->waiting_unwinding, from, to);
	for (size_t i = 0; i < dump->waiting_lines.count; i++)
		move_span(INTERNER_AT(&dump->waiting_lines, i), from, to);
	mapped_file_close(&dump->file);
	dump->file = *grown;
	*grown = (struct mapped_file){ 0 };
}

// Pointers are written for the file that perf inject would make, in which the data follow the code
// (jit_write_elf() in tools/perf/util/genelf.c).
struct span jitdump_eh_frame(const struct parsed_jitdump *dump, const struct jit_function *function,
			     struct vaddr *address)
{
	struct cursor in = cursor_over(function->unwinding, dump->big_endian);
	const uint64_t padding = -function->code.size % TABLE_ALIGNMENT;
	uint64_t offset = 0;
	const struct span eh_frame = read_eh_frame(&in, &offset);

	address->value = function->loaded_at + function->code.size + padding + offset;
	return eh_frame;
}

bool jitdump_check_unchanged(const struct parsed_jitdump *dump, struct warnings *warnings)
{
	if (!mapped_log_changed(&dump->file))
		return true;
	warnings_add(warnings, &damaged_dump, "%s (rewritten while being read)", dump->file.path);
	return false;
}

void parsed_jitdump_release(struct parsed_jitdump *dump)
{
	jit_history_release(&dump->history);
	interner_release(&dump->waiting_lines.table);
	mapped_file_close(&dump->file);
	free(dump->path);
}
