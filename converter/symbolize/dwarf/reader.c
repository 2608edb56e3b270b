#include "symbolize/dwarf/reader.h"

#include "binary/symbols.h"
#include "symbolize/names.h"

enum {
	// From here on, a unit in a mapped file is worth a system call to keep it from staying
	// resident.
	LARGE_UNIT_SIZE = 256 << 10,
	// Units are kept for others that refer to them, up to about this much.
	UNIT_CACHE_SIZE = 1 << 20,
};

void unit_reader_open(struct unit_reader *reader, const struct debug_source *source,
		      const struct symbol_context *context, struct arena *arena, uint64_t allowance)
{
	*reader = (struct unit_reader){
		.source = source, .context = context, .arena = arena, .allowance = allowance
	};
	reader->types = (struct type_units){ .file = source->file, .sections = &source->sections };
	function_namer_init(&reader->namer, source->bin, arena, &reader->allowance);
	reader->units.sections = &source->sections;
	reader->units.supplement = &reader->supplement_units;
	reader->supplement_units.sections = &source->supplement;
}

void unit_reader_close(struct unit_reader *reader)
{
	function_namer_forget(&reader->namer);
	type_units_release(&reader->types);
	line_table_release(&reader->lines);
	unit_cache_clear(&reader->units);
	unit_cache_clear(&reader->supplement_units);
}

// Assembly has lines but often no functions, and so has a skeleton whose split unit is missing.
static void answer_from_symbol(struct unit_reader *reader, const struct unit *unit,
			       const struct probe *probe)
{
	const struct symbol *symbol = binary_function_at(reader->source->bin, probe->address);
	struct source_frame *frame = symbol ? arena_new(reader->arena, 1, sizeof(*frame)) : NULL;
	if (!frame)
		return;

	frame_name_from_symbol(frame, symbol->name, reader->arena);
	if (unit->language == LANGUAGE_ADA)
		frame_decode_ada(frame, reader->arena);
	frame->file = line_table_path(&reader->lines, probe->place.file, reader->arena);
	frame->line = probe->place.line;
	frame->column = probe->place.column;
	probe->query->frames = frame;
	probe->query->frame_count = 1;
}

static const struct source_frame *name_scope(struct unit_reader *reader, const struct unit *unit,
					     struct scope *scope)
{
	if (!scope->named && reader->context->is_for_compiler) {
		scope->named = function_namer_name_as_compiled(&reader->namer, scope);
	} else if (!scope->named) {
		const struct source_frame *named = function_namer_name(&reader->namer, unit, scope);
		scope->named = named ? closures_rename(&reader->closures, scope, named) : NULL;
	}
	return scope->named;
}

static void answer_from_scope(struct unit_reader *reader, const struct unit *unit,
			      const struct probe *probe)
{
	const uint32_t count = probe->scope->frame_count;
	struct source_place place =
		probe->has_line ? probe->place : (struct source_place){ .file = UINT32_MAX };
	struct source_frame *frames = arena_new(reader->arena, count, sizeof(*frames));
	struct source_frame *frame = frames;
	if (!frames)
		return;

	for (struct scope *scope = probe->scope; scope; scope = scope->caller, frame++) {
		const struct source_frame *named = name_scope(reader, unit, scope);
		if (!named)
			return;
		*frame = *named;
		frame->file = line_table_path(&reader->lines, place.file, reader->arena);
		frame->line = place.line;
		frame->column = place.column;
		frame->discriminator = unit->is_by_gcc ? 0 : place.discriminator;
		place = scope->call;
	}
	probe->query->frames = frames;
	probe->query->frame_count = count;
}

static bool are_alike(const struct probe *a, const struct probe *b)
{
	return a->scope == b->scope && a->has_line == b->has_line &&
	       !memcmp(&a->place, &b->place, sizeof(a->place));
}

static void make_frames(struct unit_reader *reader, const struct unit *unit, struct probes probes)
{
	for (struct probe *probe = probes.first; probe < probes.end; probe++) {
		if (!probe->scope) {
			if (probe->has_line && !reader->context->is_for_compiler)
				answer_from_symbol(reader, unit, probe);
		} else if (probe > probes.first && are_alike(probe, probe - 1)) {
			probe->query->frames = probe[-1].query->frames;
			probe->query->frame_count = probe[-1].query->frame_count;
		} else {
			answer_from_scope(reader, unit, probe);
		}
	}
}

static void find_lines(struct unit_reader *reader, const struct unit *unit, struct probes probes)
{
	const struct debug_source *source = reader->source;
	struct line_table *lines = &reader->lines;
	bool is_sound = line_table_read(lines, unit) &&
			line_table_answer(lines, probes, &reader->allowance);

	allowance_spend(&reader->allowance, lines->size);
	// The whole section may have been stripped on purpose.
	if (!is_sound && unit->has_lines && source->sections.bytes[DEBUG_LINE].size)
		dwarf_fault_warn(reader->context, source->file->path,
				 unit_explain(unit, DWARF_DAMAGED_LINES));
}

static void answer_from_entries(struct unit_reader *reader, struct unit *unit,
				struct type_units *types, const char *path, struct probes probes)
{
	SCOPED(arena_release) struct arena scopes = { 0 };
	enum dwarf_fault fault = scopes_find(unit, probes, &scopes, &reader->allowance);

	dwarf_fault_warn(reader->context, path, unit_explain(unit, fault));
	reader->namer.types = types;
	reader->closures = (struct closures){ .bin = reader->source->bin,
					      .lines = &reader->lines,
					      .arena = reader->arena,
					      .allowance = &reader->allowance };
	make_frames(reader, unit, probes);
	closures_release(&reader->closures);
	if (reader->namer.has_met_damaged_name)
		dwarf_fault_warn(reader->context, path, unit_explain(unit, DWARF_DAMAGED_NAMES));
	reader->namer.has_met_damaged_name = false;
}

static bool answer_from_split_unit(struct unit_reader *reader, const struct unit *skeleton,
				   struct probes probes)
{
	SCOPED(split_unit_close) struct split_unit split = { 0 };
	if (!split_unit_open(&split, reader->context->finder, reader->source->bin, skeleton))
		return false;

	answer_from_entries(reader, split.unit, &split.types, split.path, probes);
	function_namer_forget(&reader->namer);
	if (split.file && split.file->damage)
		binary_finder_warn_damaged(reader->context->finder, split.path, split.file->damage);
	if (split.file && mapped_file_changed(&split.file->mapping)) {
		for (struct probe *probe = probes.first; probe < probes.end; probe++)
			symbol_queries_forget(probe->query, 1);
		binary_finder_warn_damaged(reader->context->finder, split.path,
					   "changed while being read");
	}
	return true;
}

static void trim_caches(struct unit_reader *reader)
{
	size_t size = reader->units.units.table.arena.size + reader->units.abbreviations.arena.size;
	if (size <= UNIT_CACHE_SIZE)
		return;

	// The next unit may need it all again.
	allowance_spend(&reader->allowance,
			size / sizeof(struct attribute_layout) + reader->units.starts.count);
	function_namer_trim(&reader->namer);
	unit_cache_clear(&reader->units);
}

void unit_reader_answer(struct unit_reader *reader, struct probes probes)
{
	const struct elf_file *file = reader->source->file;
	if (!reader->allowance)
		return;

	struct unit *unit = unit_at(&reader->units, probes.first->unit_offset);
	if (!unit) {
		dwarf_fault_warn(reader->context, file->path,
				 unit_fault_at(&reader->units, probes.first->unit_offset));
		return;
	}
	find_lines(reader, unit, probes);
	if (!unit->split_name || !answer_from_split_unit(reader, unit, probes))
		answer_from_entries(reader, unit, &reader->types, file->path, probes);
	if (unit->bytes.size >= LARGE_UNIT_SIZE)
		elf_file_evict(file, unit->bytes);
	allowance_spend(&reader->allowance, unit->bytes.size);
	trim_caches(reader);
}
