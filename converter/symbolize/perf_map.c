// A map may have millions of lines, of which few were sampled. So it is never indexed: its lines
// are read once, last first, and each names the addresses that no later line has named.
#include "symbolize/perf_map.h"

#include <errno.h>
#include <inttypes.h>

#include "base/bisect.h"
#include "base/memory.h"
#include "symbolize/fields.h"
#include "symbolize/jit_files.h"
#include "symbolize/jit_names.h"
#include "symbolize/stray_lines.h"

enum {
	RESIDENT_SIZE = 4 << 20
};

static const struct warning_kind damaged_map = {
	.name = "damaged_perf_map",
	.cause = "some JIT code may be unnamed, for a perf map is damaged",
};

static const struct warning_kind utf16_map = {
	.name = "utf16_perf_map",
	.cause = "JIT code is unnamed, for a perf map is in UTF-16",
	.remedy = "save it as UTF-8",
};

static const struct warning_kind unfinished_map = {
	.name = "unfinished_perf_map",
	.cause = "the last line of a perf map is unfinished, so one name may be cut or missing",
	.remedy = "convert after the program has exited",
	.is_advice = true,
};

struct search {
	struct arena *arena;
	struct symbol_query *queries;
	size_t count;
	size_t *skip; // for each query: itself while it is unanswered, else a later one
};

static size_t next_unanswered(struct search *search, size_t index)
{
	size_t *skip = search->skip;

	while (skip[index] != index) {
		skip[index] = skip[skip[index]];
		index = skip[index];
	}
	return index;
}

static size_t first_from(const struct search *search, uint64_t address)
{
	return BISECT(i, search->count, search->queries[i].address < address);
}

enum line_use {
	LINE_NO_ENTRY,
	LINE_UNUSED,
	LINE_USED,
};

// "START SIZE NAME", where the name runs to the end of the line.
static enum line_use apply_line(struct search *search, struct span line)
{
	struct cursor in = fields_of(line);
	uint64_t start = field_hex(&in), size = field_hex(&in);
	struct span name = cursor_span(&in, in.left);
	if (in.overrun || (name.size && memchr(name.data, '\0', name.size)))
		return LINE_NO_ENTRY;

	const struct source_frame *frame = NULL;
	for (size_t i = next_unanswered(search, first_from(search, start));
	     i < search->count && search->queries[i].address - start < size;
	     i = next_unanswered(search, i)) {
		if (!frame)
			frame = jit_frame_new(search->arena, name);
		search->queries[i].frames = frame;
		search->queries[i].frame_count = frame != NULL;
		search->skip[i] = i + 1;
	}
	return frame ? LINE_USED : LINE_UNUSED;
}

// Takes what follows the last newline off `text`, and that newline.
static struct span take_last_line(struct span *text, uint8_t line_end)
{
	const uint8_t *newline = memrchr(text->data, line_end, text->size);
	size_t start = newline ? (size_t)(newline - text->data) + 1 : 0;
	struct span line = { text->data + start, text->size - start };

	text->size = start - (newline != NULL);
	return line;
}

static bool starts_with_numbers(struct span line)
{
	struct cursor in = fields_of(line);

	field_hex(&in);
	field_hex(&in);
	return !in.overrun;
}

// Whether a line that may have been cut got as far as its name.
static bool reaches_name(struct span line)
{
	struct cursor in = fields_of(line);

	field_word(&in);
	field_word(&in);
	return in.left > 0;
}

struct perf_map_damage perf_map_search(struct span text, const struct mapped_file *file,
				       struct arena *arena, struct symbol_query *queries,
				       size_t count)
{
	struct perf_map_damage damage = { 0 };
	AUTO(free) size_t *skip = memory_new_raw(count + 1, sizeof(*skip));
	struct search search = { arena, queries, count, skip };

	if (!skip || !text.size)
		return damage;
	for (size_t i = 0; i <= count; i++)
		skip[i] = i + (i < count && queries[i].frame_count);

	const uint8_t line_end = line_end_of(text);
	const struct span unfinished = take_last_line(&text, line_end);
	const bool ends_in_entry =
		stray_kind_of(unfinished) == STRAY_DAMAGE || starts_with_numbers(unfinished);
	struct stray_lines strays = { .has_met_entry = ends_in_entry };
	for (size_t resident = text.size; text.size;) {
		const struct span line = take_last_line(&text, line_end);

		damage.bad_lines += apply_line(&search, line) == LINE_NO_ENTRY
					    ? stray_lines_add(&strays, line)
					    : stray_lines_meet_entry(&strays);
		if (file && resident - text.size >= RESIDENT_SIZE) {
			mapped_file_evict(
				file, (struct span){ text.data + text.size, resident - text.size });
			resident = text.size;
		}
	}
	// Its name may be cut, so it takes nothing from a whole line.
	if (ends_in_entry) {
		enum line_use use =
			reaches_name(unfinished) ? apply_line(&search, unfinished) : LINE_USED;
		damage.bad_lines += use == LINE_NO_ENTRY;
		damage.is_unfinished = use == LINE_USED;
	}
	return damage;
}

static bool is_absence(int result)
{
	return result == ENOENT || result == ENOTDIR;
}

bool perf_map_exists(const struct symbol_context *context, uint32_t pid)
{
	SCOPED(mapped_file_close) struct mapped_file file;

	return !is_absence(jit_file_open_map(context, pid, &file));
}

bool perf_map_answer(const struct symbol_context *context, uint32_t pid,
		     struct symbol_query *queries, size_t count)
{
	SCOPED(mapped_file_close) struct mapped_file file;
	int result = jit_file_open_map(context, pid, &file);

	if (result && !is_absence(result))
		warnings_add(context->warnings, &damaged_map, "/tmp/perf-%" PRIu32 ".map (%s)", pid,
			     file_problem(result));
	if (result)
		return false;
	if (list_is_utf16(file.bytes)) {
		warnings_add(context->warnings, &utf16_map, "%s", file.path);
		return true;
	}

	struct perf_map_damage damage =
		perf_map_search(file.bytes, &file, context->arena, queries, count);
	if (mapped_log_changed(&file)) {
		symbol_queries_forget(queries, count);
		warnings_add(context->warnings, &damaged_map, "%s (rewritten while being read)",
			     file.path);
		return false;
	}
	if (damage.bad_lines)
		warnings_add(context->warnings, &damaged_map,
			     "%s (lines that are not START SIZE NAME: %zu)", file.path,
			     damage.bad_lines);
	if (damage.is_unfinished)
		warnings_add(context->warnings, &unfinished_map, "%s", file.path);
	return true;
}
