#include "symbolize/dwarf/reader.h"

#include "binary/symbols.h"
#include "symbolize/names.h"

enum {
	// From here on, a unit in a mapped file is worth a system call to keep it from staying
	// resident.
	LARGE_UNIT_SIZE = 256 << 10
};

bool unit_reader_open(struct unit_reader *reader, const struct debug_source *source,
		      struct binary_finder *finder, struct arena *arena)
{
	*reader = (struct unit_reader){ .source = source, .finder = finder, .arena = arena };
	function_namer_init(&reader->namer, source->bin, arena);
	if (!debug_handle_open(&reader->handle, &source->sections) ||
	    !debug_handle_open(&reader->supplement_handle, &source->supplement))
		return false;
	dwarf_setalt(reader->handle.dwarf, reader->supplement_handle.dwarf);
	return true;
}

void unit_reader_close(struct unit_reader *reader)
{
	function_namer_forget(&reader->namer);
	line_table_release(&reader->lines);
	debug_handle_close(&reader->handle);
	debug_handle_close(&reader->supplement_handle);
}

// Assembly has lines but often no functions, and so has a skeleton whose split unit is missing.
static void answer_from_symbol(struct unit_reader *reader, const struct probe *probe)
{
	const struct symbol *symbol =
		binary_function_at(reader->source->bin, (struct elf_addr){ probe->address });
	struct source_frame *frame = symbol ? arena_new(reader->arena, 1, sizeof(*frame)) : NULL;
	if (!frame)
		return;

	frame_name_from_symbol(frame, symbol->name, reader->arena);
	frame->file = line_table_path(&reader->lines, probe->file, reader->arena);
	frame->line = probe->line;
	probe->query->frames = frame;
	probe->query->frame_count = 1;
}

static void answer_from_scope(struct unit_reader *reader, const struct unit *unit,
			      const struct probe *probe)
{
	uint32_t count = probe->scope->frame_count, line = probe->line;
	uint64_t file = probe->has_line ? probe->file : UINT64_MAX;
	struct source_frame *frames = arena_new(reader->arena, count, sizeof(*frames));
	struct source_frame *frame = frames;
	if (!frames)
		return;

	for (struct scope *scope = probe->scope; scope; scope = scope->caller, frame++) {
		const struct source_frame *named = function_namer_name(&reader->namer, unit, scope);
		if (!named)
			return;
		*frame = *named;
		frame->file = line_table_path(&reader->lines, file, reader->arena);
		frame->line = line;
		file = scope->call_file;
		line = scope->call_line;
	}
	probe->query->frames = frames;
	probe->query->frame_count = count;
}

static bool are_alike(const struct probe *a, const struct probe *b)
{
	return a->scope == b->scope && a->has_line == b->has_line && a->file == b->file &&
	       a->line == b->line;
}

static void make_frames(struct unit_reader *reader, const struct unit *unit)
{
	for (struct probe *probe = reader->probes.first; probe < reader->probes.end; probe++) {
		if (!probe->scope) {
			if (probe->has_line)
				answer_from_symbol(reader, probe);
		} else if (probe > reader->probes.first && are_alike(probe, probe - 1)) {
			probe->query->frames = probe[-1].query->frames;
			probe->query->frame_count = probe[-1].query->frame_count;
		} else {
			answer_from_scope(reader, unit, probe);
		}
	}
}

static void find_lines(struct unit_reader *reader, const struct unit *unit)
{
	const struct debug_source *source = reader->source;
	struct line_table *lines = &reader->lines;

	if (line_table_read(lines, &source->sections,
			    unit->has_lines ? unit->line_offset : UINT64_MAX, unit->folder) &&
	    line_table_answer(lines, reader->probes))
		return;
	if (unit->has_lines)
		binary_finder_warn_damaged(reader->finder, source->file->path,
					   "a DWARF line table is unreadable");
}

static void read_unit(void *context)
{
	struct unit_reader *reader = context;
	const struct debug_source *source = reader->source;
	const char *path = source->file->path;
	struct unit own;
	const struct unit *unit = &own;

	if (!unit_read(reader->handle.dwarf, &source->sections, reader->probes.first->unit_offset,
		       &own)) {
		binary_finder_warn_damaged(reader->finder, path, unreadable_unit);
		return;
	}
	find_lines(reader, &own);
	if (own.split_name && split_unit_open(&reader->split, reader->finder, source->bin, &own)) {
		unit = &reader->split.unit;
		path = reader->split.path;
	}

	const char *fault = scopes_find(unit, reader->probes, &reader->scopes);
	if (fault)
		binary_finder_warn_damaged(reader->finder, path, fault);
	make_frames(reader, unit);
	if (own.bytes.size >= LARGE_UNIT_SIZE)
		elf_file_evict(source->file, own.bytes);
}

bool unit_reader_answer(struct unit_reader *reader, struct probes probes)
{
	reader->probes = probes;
	bool survived = debug_handle_guard(read_unit, reader);

	const struct elf_file *file = reader->split.file;
	if (file && (file->damage || mapped_file_changed(&file->mapping)))
		binary_finder_warn_damaged(reader->finder, file->path,
					   file->damage ? file->damage
							: "changed while being read");
	if (reader->split.path)
		function_namer_forget(&reader->namer);
	split_unit_close(&reader->split);
	arena_release(&reader->scopes);
	return survived;
}
