#include "symbolize/dwarf/closures.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/text.h"
#include "binary/symbols.h"
#include "symbolize/dwarf/ranges.h"
#include "symbolize/names.h"

struct closure {
	const char *name; // NULL for any other function
	size_t id;
	struct closure *around;	     // the closure that it was first seen inlined in
	const struct symbol *symbol; // of a copy that is not inlined
	struct source_place last;

	int open_ranges; // while the edges are swept
	const struct source_frame *frame;
};

// Where a closure's own code begins (+1) or ends (-1). A call that is inlined in it is a gap.
struct edge {
	struct elf_addr address;
	int change;
	struct closure *closure;
};

struct stretch {
	struct address_range range;
	struct closure *closure;
};

struct sighting {
	struct closure *closure;
	struct source_place place;
};

// A function or an inlined call around the entry that is being visited.
struct level {
	size_t depth;
	struct closure *own, *nearest;
};

#define ARRAY_OF(type)                  \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

// A failed allocation only leaves gaps here, and fails the conversion later.
struct survey {
	struct closures *closures;
	uint64_t range_allowance;
	ARRAY_OF(struct level) levels;
	ARRAY_OF(struct edge) edges;
	ARRAY_OF(struct stretch) stretches; // in order
	ARRAY_OF(struct sighting) sightings;
};

// The length of "{closure#0}" or "operator()", if at most generic arguments follow; else 0.
static size_t stem_size(const char *name)
{
	size_t size = 0;

	if (*name == '{') {
		size = 1 + strspn(name + 1, "abcdefghijklmnopqrstuvwxyz_#0123456789");
		size = name[size] == '}' ? size + 1 : 0;
	} else if (*name == 'o' && text_starts_with(name, "operator()")) {
		size = strlen("operator()");
	}
	return !name[size] || name[size] == '<' ? size : 0;
}

static struct entry origin_of(struct entry entry, const struct attribute *values)
{
	struct entry origin;

	return entry_follow(entry.unit, values[AT_ABSTRACT_ORIGIN], &origin) ? origin : entry;
}

static struct closure *closure_at(struct closures *closures, struct entry origin,
				  struct closure *around)
{
	struct attribute values[ATTRIBUTE_COUNT];
	bool added;
	struct closure *closure = INTERNER_ADD(&closures->functions, origin.start, &added);

	if (closure && added && entry_read(&origin, values) && !values[AT_LINKAGE_NAME].form) {
		const char *name = attribute_string(origin.unit, values[AT_NAME]);
		if (name && stem_size(name))
			*closure = (struct closure){ .name = name,
						     .id = closures->functions.count,
						     .around = around };
	}
	return closure && closure->name ? closure : NULL;
}

static void add_edges(struct survey *survey, struct closure *closure, struct address_range range,
		      int change)
{
	if (closure && ARRAY_PUSH(&survey->edges, (struct edge){ range.start, change, closure }))
		(void)ARRAY_PUSH(&survey->edges, (struct edge){ range.end, -change, closure });
}

static void visit_code(struct survey *survey, const struct entry_walk *walk)
{
	const bool is_inlined = walk->entry.abbreviation->tag == DW_TAG_inlined_subroutine;
	struct attribute values[ATTRIBUTE_COUNT];
	struct level caller = { 0 };

	while (survey->levels.count &&
	       survey->levels.items[survey->levels.count - 1].depth >= walk->depth)
		survey->levels.count--;
	if (is_inlined && survey->levels.count)
		caller = survey->levels.items[survey->levels.count - 1];
	if (!entry_read(&walk->entry, values))
		return;

	struct closure *own =
		closure_at(survey->closures, origin_of(walk->entry, values), caller.nearest);
	(void)ARRAY_PUSH(&survey->levels,
			 (struct level){ walk->depth, own, own ? own : caller.nearest });
	if (!own && !caller.own)
		return;

	struct range_reader ranges =
		ranges_begin(walk->entry.unit, values, &survey->range_allowance);
	for (struct address_range range; ranges_next(&ranges, &range);) {
		add_edges(survey, own, range, 1);
		add_edges(survey, caller.own, range, -1);
		if (!is_inlined && own && !own->symbol)
			own->symbol =
				binary_function_starting_at(survey->closures->bin, range.start);
	}

	const struct source_place call = place_of_call(values);
	if (caller.own && call.line)
		(void)ARRAY_PUSH(&survey->sightings, (struct sighting){ caller.own, call });
}

static void walk_entries(struct survey *survey, struct unit *unit)
{
	struct entry_walk walk = { 0 };

	if (!entry_at(unit, unit->root, &walk.entry))
		return;
	while (entry_walk_next(&walk, true)) {
		const struct abbreviation *kind = walk.entry.abbreviation;
		if (kind->has_code &&
		    (kind->tag == DW_TAG_subprogram || kind->tag == DW_TAG_inlined_subroutine))
			visit_code(survey, &walk);
	}
}

static int compare_edges(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;

	RETURN_IF_ORDERED(COMPARE(a->address.value, b->address.value));
	RETURN_IF_ORDERED(COMPARE(a->change, b->change));
	return COMPARE(a->closure->id, b->closure->id);
}

// At one address the ends come first, so the last closure to open there has the code that follows.
static void find_stretches(struct survey *survey)
{
	struct closure *open = NULL;

	array_sort(survey->edges.items, survey->edges.count, sizeof(struct edge), compare_edges);
	for (size_t i = 0; i + 1 < survey->edges.count; i++) {
		const struct edge *edge = &survey->edges.items[i];
		edge->closure->open_ranges += edge->change;
		if (edge->closure->open_ranges > 0)
			open = edge->closure;
		if (open && open->open_ranges > 0 && edge[0].address.value < edge[1].address.value)
			(void)ARRAY_PUSH(
				&survey->stretches,
				(struct stretch){ { edge[0].address, edge[1].address }, open });
	}
}

static void see_row(void *context, struct elf_addr address, struct source_place place)
{
	struct survey *survey = context;
	const struct stretch *stretches = survey->stretches.items;
	const size_t before =
		BISECT(i, survey->stretches.count, stretches[i].range.start.value <= address.value);

	if (place.line && before && address.value < stretches[before - 1].range.end.value)
		(void)ARRAY_PUSH(&survey->sightings,
				 (struct sighting){ stretches[before - 1].closure, place });
}

static int compare_places(struct source_place a, struct source_place b)
{
	RETURN_IF_ORDERED(COMPARE(a.file, b.file));
	RETURN_IF_ORDERED(COMPARE(a.line, b.line));
	return COMPARE(a.column, b.column);
}

static int compare_sightings(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;

	RETURN_IF_ORDERED(COMPARE(a->closure->id, b->closure->id));
	return compare_places(a->place, b->place);
}

// A macro brings lines from its own file, so a closure's file is the one with most of its places.
static void find_last_places(struct survey *survey)
{
	const struct sighting *first = survey->sightings.items;
	size_t places = 0, most = 0;

	array_sort(survey->sightings.items, survey->sightings.count, sizeof(*first),
		   compare_sightings);
	for (size_t i = 0; i < survey->sightings.count; i++) {
		const struct sighting *at = &first[i];
		if (!i || at->closure != at[-1].closure)
			places = most = 0;
		else if (at->place.file != at[-1].place.file)
			places = 0;
		else if (!compare_places(at->place, at[-1].place))
			continue;
		if (++places > most) {
			most = places;
			at->closure->last = at->place;
		}
	}
}

struct place_key {
	uint64_t name_hash, file, line, column;
};

static struct place_key key_of(const char *name, size_t size, struct source_place place)
{
	return (struct place_key){ interner_hash(name, size), place.file, place.line,
				   place.column };
}

// rustc writes an entry for each instance of a closure, and for each function that it inlines one
// in. Each may have lost other code, so one that ends where another goes on takes that one's end.
static void unite_last_places(struct survey *survey)
{
	SCOPED_INTERNER INTERNER_OF(struct source_place) furthest = { 0 };
	struct closures *closures = survey->closures;

	for (size_t i = 0; i < survey->sightings.count; i++) {
		const struct sighting *seen = &survey->sightings.items[i];
		const struct closure *closure = seen->closure;
		const struct place_key key =
			key_of(closure->name, stem_size(closure->name), seen->place);
		struct source_place *last = INTERNER_ADD(&furthest, key, NULL);
		if (last && seen->place.file == closure->last.file &&
		    compare_places(*last, closure->last) < 0)
			*last = closure->last;
	}
	for (size_t i = 0; i < closures->functions.count; i++) {
		struct closure *closure = INTERNER_AT(&closures->functions, i);
		if (!closure->last.line)
			continue;

		const struct place_key key =
			key_of(closure->name, stem_size(closure->name), closure->last);
		const struct source_place *last = INTERNER_FIND(&furthest, key);
		if (last && last->line)
			closure->last = *last;
	}
}

// Where one copy is not inlined, all go by its symbol. That may hold the generic arguments.
static void share_symbols(struct closures *closures)
{
	SCOPED_INTERNER INTERNER_OF(const struct symbol *) symbols = { 0 };

	for (size_t i = 0; i < 2 * closures->functions.count; i++) {
		struct closure *closure =
			INTERNER_AT(&closures->functions, i % closures->functions.count);
		if (!closure->last.line)
			continue;

		const struct place_key key =
			key_of(closure->name, strlen(closure->name), closure->last);
		const struct symbol **known = INTERNER_ADD(&symbols, key, NULL);
		if (known && closure->symbol && !*known)
			*known = closure->symbol;
		else if (known && !closure->symbol)
			closure->symbol = *known;
	}
}

static void survey_unit(struct closures *closures, struct unit *unit)
{
	const uint64_t range_allowance = ranges_allowance(unit->sections, unit->bytes.size);
	struct survey survey = { .closures = closures, .range_allowance = range_allowance };

	walk_entries(&survey, unit);
	find_stretches(&survey);
	line_table_visit(closures->lines, see_row, &survey);
	find_last_places(&survey);
	unite_last_places(&survey);
	share_symbols(closures);
	allowance_spend(closures->allowance, range_allowance - survey.range_allowance);
	closures->is_surveyed = true;
	free(survey.levels.items);
	free(survey.edges.items);
	free(survey.stretches.items);
	free(survey.sightings.items);
}

// The file's name, and its folders until one of them says something. Those of the build would not
// compare between machines.
static const char *short_path(const char *path, const char *build_folder)
{
	const size_t size = strlen(build_folder);
	const char *end = text_basename(path);

	if (!strncmp(path, build_folder, size) && path[size] == '/')
		path += size + 1;
	while (end > path &&
	       (!strcmp(end, "mod.rs") || !strcmp(end, "lib.rs") || text_starts_with(end, "src/")))
		for (end--; end > path && end[-1] != '/';)
			end--;
	return end;
}

// How many closures of its name and line it lies in, as the inner one of `|v| v.map(|x| x + 1)`
// does.
static unsigned nesting_of(const struct closure *closure)
{
	const size_t size = stem_size(closure->name);
	unsigned count = 0, steps = 0;

	for (const struct closure *inner = closure, *outer = closure->around;
	     outer && steps < MAX_INLINE_DEPTH; outer = outer->around, steps++) {
		if (!strncmp(outer->name, closure->name, size) &&
		    outer->last.file == inner->last.file && outer->last.line == inner->last.line &&
		    outer->last.column != inner->last.column) {
			count++;
			inner = outer;
		}
	}
	return count;
}

static const char *name_by_place(struct closures *closures, const struct closure *closure)
{
	const bool has_braces = *closure->name == '{';
	const char *path = line_table_path(closures->lines, closure->last.file, closures->arena);
	const int size = (int)stem_size(closure->name);
	const char *name =
		arena_format(closures->arena, "%.*s at %s:%" PRIu32 "%s", size - has_braces,
			     closure->name, short_path(path, closures->lines->unit_folder),
			     closure->last.line, has_braces ? "}" : "");

	for (unsigned left = MIN(nesting_of(closure), 8); name && left; left--)
		name = arena_format(closures->arena, "%s::%.*s", name, size, closure->name);
	return name;
}

void closures_release(struct closures *closures)
{
	interner_release(&closures->functions.table);
}

const struct source_frame *closures_rename(struct closures *closures, const struct scope *scope,
					   const struct source_frame *named)
{
	struct attribute values[ATTRIBUTE_COUNT];

	if (!stem_size(named->name) || !entry_read(&scope->entry, values))
		return named;
	if (!closures->is_surveyed)
		survey_unit(closures, scope->entry.unit);

	const struct entry origin = origin_of(scope->entry, values);
	struct closure *closure = INTERNER_FIND(&closures->functions, origin.start);
	if (!closure || !closure->last.line)
		return named;
	if (!closure->frame) {
		struct source_frame frame = *named;
		if (closure->symbol)
			frame_name_from_symbol(&frame, closure->symbol->name, closures->arena);
		else
			frame_set_names(&frame, name_by_place(closures, closure), "");
		closure->frame = arena_copy(closures->arena, &frame, sizeof(frame));
	}
	return closure->frame;
}
