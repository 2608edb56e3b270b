#include "symbolize/go_table.h"

#include "base/bisect.h"
#include "base/memory.h"
#include "symbolize/names.h"

enum {
	PCDATA_INLINE_INDEX = 2,  // the runtime calls it _PCDATA_InlTreeIndex
	FUNCDATA_INLINE_TREE = 3, // and this _FUNCDATA_InlTree
	// Functions may share their tables of runs, so more may be read than the file holds.
	RUN_BYTES_PER_ADDRESS = 1 << 16,
};

// A value holds from the end of the run before, as offsets in the function.
struct run {
	uint32_t end;
	int32_t value;
};

struct runs {
	struct run *items;
	size_t count, capacity;
};

// The function at hand, decoded once for all the addresses in it.
struct function {
	const struct go_table *table;
	uint32_t start, size;
	uint32_t name, unit, start_line;
	struct span inline_tree;
	struct runs files, lines, inline_indexes;
	uint64_t allowance; // the bytes of runs that may still be read, for any function
	bool is_damaged;

	struct arena *arena;
	INTERNER_OF(const char *) strings; // place in the table -> copy in the arena
};

struct inlined_call {
	uint32_t name, start_line;
	uint32_t call_offset; // of an instruction that has the file and line of the call
};

// Pairs of varints: a zigzag change of the value, which starts at -1, and a number of pc units. A
// change of 0 ends the table, except as the first. An offset of 0 means no table. See step() in
// Go's runtime/symtab.go.
static void decode_runs(struct function *function, uint32_t table_offset, struct runs *runs)
{
	struct cursor rest = cursor_at(function->table->values, table_offset, false);
	const uint64_t allowed = MIN(rest.left, function->allowance);
	struct cursor in = cursor_split(&rest, allowed);
	uint32_t value = UINT32_MAX;
	uint64_t end = 0;

	runs->count = 0;
	while (table_offset && end < function->size && runs->count <= function->size) {
		uint32_t change = (uint32_t)cursor_uleb128(&in);
		if (!change && runs->count)
			break;

		value += -(change & 1) ^ change >> 1;
		end += (uint64_t)(uint32_t)cursor_uleb128(&in) * function->table->pc_unit;
		struct run run = { (uint32_t)MIN(end, function->size), (int32_t)value };
		if (in.overrun || !ARRAY_PUSH(runs, run))
			break;
	}
	function->allowance -= allowed - in.left;
	function->is_damaged |= in.overrun;
}

// Negative where there is none.
static int32_t value_at(const struct runs *runs, uint32_t offset)
{
	size_t before = BISECT(i, runs->count, runs->items[i].end <= offset);

	return before < runs->count ? runs->items[before].value : -1;
}

static uint32_t item_or(struct span array, size_t index, bool big_endian, uint32_t absent)
{
	return index < array.size / 4 ? load_u32(array.data + 4 * index, big_endian) : absent;
}

// The record is `_func` in Go's runtime/runtime2.go. Each field is a u32, but for four bytes:
//
//     start | name | argument size | deferreturn | sp runs | file runs | line runs |
//     pcdata count | unit | start line, from Go 1.20 | u8 id, flags, padding, funcdata count |
//     pcdata: offsets of more runs | funcdata: offsets in the function data, or all ones
static bool decode_function(struct function *function, size_t index)
{
	const struct go_table *table = function->table;
	bool big_endian = table->big_endian;
	uint32_t record = item_or(table->functions, 2 * index + 1, big_endian, 0);
	struct cursor in = cursor_at(table->functions, record, big_endian);

	function->start = go_table_function_start(table, index);
	function->size = go_table_function_start(table, index + 1) - function->start;
	uint32_t start = cursor_u32(&in);
	function->name = cursor_u32(&in);
	cursor_skip(&in, 12); // argument size, deferreturn, stack pointer table
	uint32_t files = cursor_u32(&in), lines = cursor_u32(&in), pcdata_count = cursor_u32(&in);
	function->unit = cursor_u32(&in);
	function->start_line = table->has_start_lines ? cursor_u32(&in) : 0;
	cursor_skip(&in, 3); // id, flags, padding
	uint8_t funcdata_count = cursor_u8(&in);
	struct span pcdata = cursor_array(&in, pcdata_count, 4);
	struct span funcdata = cursor_array(&in, funcdata_count, 4);
	if (in.overrun || start != function->start) {
		function->is_damaged = true;
		return false;
	}

	struct cursor tree = cursor_at(
		table->function_data,
		item_or(funcdata, FUNCDATA_INLINE_TREE, big_endian, UINT32_MAX), big_endian);
	function->inline_tree = cursor_span(&tree, tree.left);
	decode_runs(function, files, &function->files);
	decode_runs(function, lines, &function->lines);
	decode_runs(function, item_or(pcdata, PCDATA_INLINE_INDEX, big_endian, 0),
		    &function->inline_indexes);
	return true;
}

// A copy, because the table is a file that may change. NULL if there is no string there.
static const char *string_at(struct function *function, struct span strings, uint32_t offset)
{
	if (offset >= strings.size || (offset && strings.data[offset - 1])) {
		function->is_damaged = true;
		return NULL;
	}

	const uint8_t *at = strings.data + offset;
	const char **copy = INTERNER_ADD(&function->strings, at, NULL);
	if (copy && !*copy) {
		struct span text = { at, MIN(strings.size - offset, MAX_NAME_SIZE) };
		*copy = arena_copy(function->arena, at, span_until_nul(text).size);
	}
	return copy ? *copy : NULL;
}

static const char *file_at(struct function *function, uint32_t offset)
{
	const struct go_table *table = function->table;
	int32_t number = value_at(&function->files, offset);
	uint32_t name = number < 0 ? UINT32_MAX
				   : item_or(table->unit_files, function->unit + (uint32_t)number,
					     table->big_endian, UINT32_MAX);
	const char *file = name == UINT32_MAX ? NULL : string_at(function, table->files, name);

	return file ? file : "";
}

static bool describe(struct function *function, uint32_t name_offset, uint32_t start_line,
		     uint32_t offset, struct source_frame *ret)
{
	const char *name = string_at(function, function->table->names, name_offset);
	int32_t line = value_at(&function->lines, offset);

	*ret = (struct source_frame){ .file = file_at(function, offset),
				      .line = (uint32_t)MAX(line, 0),
				      .start_line = start_line <= INT32_MAX ? start_line : 0 };
	frame_set_names(ret, name, name);
	return name && *name;
}

// An entry of the tree is `inlinedCall` in Go's runtime/symtab.go.
static bool read_inlined_call(const struct function *function, uint32_t index,
			      struct inlined_call *ret)
{
	bool is_new = function->table->has_start_lines;
	struct cursor in = cursor_at(function->inline_tree, (uint64_t)index * (is_new ? 16 : 20),
				     function->table->big_endian);

	cursor_skip(&in, is_new ? 4 : 12); // id; before Go 1.20 also parent, file and line
	ret->name = cursor_u32(&in);
	ret->call_offset = cursor_u32(&in);
	ret->start_line = is_new ? cursor_u32(&in) : 0;
	return !in.overrun && ret->call_offset < function->size;
}

// Describes the calls inlined at `*offset`, and leaves that at the outermost of them. A parent
// always precedes its child in the tree, which rules out cycles.
//
// The runs give the innermost file and line at a pc. A call's own are found by looking again, at an
// instruction that the compiler has attributed to the call.
static bool follow_inlines(struct function *function, uint32_t *offset, struct source_frame *frames,
			   uint32_t *count)
{
	for (int32_t child = INT32_MAX;;) {
		int32_t index = value_at(&function->inline_indexes, *offset);
		struct inlined_call call;

		if (index < 0)
			return true;
		if (index >= child || *count == GO_MAX_INLINE_DEPTH ||
		    !read_inlined_call(function, (uint32_t)index, &call) ||
		    !describe(function, call.name, call.start_line, *offset, &frames[(*count)++]))
			return false;
		*offset = call.call_offset;
		child = index;
	}
}

static bool answer(struct function *function, uint32_t offset, struct symbol_query *query)
{
	struct source_frame frames[GO_MAX_INLINE_DEPTH + 1];
	uint32_t count = 0;

	if (function->lines.count && offset >= function->lines.items[function->lines.count - 1].end)
		return false; // padding, or code that is not Go's
	if (!follow_inlines(function, &offset, frames, &count)) {
		// The line here is some inlined function's, so it is better left out. In a
		// package's init, the compiler itself may leave the place of a call at 0.
		function->is_damaged |= offset != 0;
		offset = function->size;
		count = 0;
	}
	if (!describe(function, function->name, function->start_line, offset, &frames[count++]))
		return false;
	query->frames = arena_copy(function->arena, frames, count * sizeof(*frames));
	query->frame_count = query->frames ? count : 0;
	return query->frames;
}

void go_table_answer(const struct go_table *table, struct elf_addr text, struct arena *arena,
		     struct symbol_query *queries, size_t count, struct go_outcome *outcome)
{
	struct function function = { .table = table,
				     .allowance = table->values.size +
						  (uint64_t)count * RUN_BYTES_PER_ADDRESS,
				     .arena = arena };
	size_t decoded = SIZE_MAX, index;
	bool is_sound = false;

	for (size_t i = 0; i < count; i++) {
		uint64_t offset = queries[i].address - text.value;
		if (queries[i].frame_count || !go_table_find(table, offset, &index))
			continue;

		if (index != decoded)
			is_sound = decode_function(&function, index);
		decoded = index;
		if (is_sound && answer(&function, (uint32_t)offset - function.start, &queries[i]))
			outcome->answered = true;
	}
	outcome->is_damaged |= function.is_damaged;
	free(function.files.items);
	free(function.lines.items);
	free(function.inline_indexes.items);
	interner_release(&function.strings.table);
}
