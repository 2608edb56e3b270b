#include "symbolize/dwarf/scopes.h"

#include "symbolize/dwarf/ranges.h"

enum {
	MAX_UNIT_PADDING = 32
};

struct search {
	struct entry root;
	struct probes probes;
	struct arena *arena;
	size_t unclaimed;
	uint64_t range_allowance, *allowance;
	struct scope *scope; // the innermost one around the entry that is being visited
	enum dwarf_fault fault;
};

struct source_place place_of_call(const struct attribute values[ATTRIBUTE_COUNT])
{
	return (struct source_place){ attribute_number(values[AT_CALL_FILE]),
				      attribute_number(values[AT_CALL_LINE]),
				      attribute_number(values[AT_CALL_COLUMN]),
				      attribute_number(values[AT_CALL_DISCRIMINATOR]) };
}

// Gives the entry those probes within its ranges that its caller holds, and returns whether there
// were any. The first entry to claim a probe keeps it, whichever other probes there are.
static bool claim(struct search *search, const struct entry_walk *walk, struct scope *caller)
{
	struct scope *around = search->scope;
	struct scope scope = {
		.entry = walk->entry, .caller = caller, .around = around, .depth = walk->depth
	};
	struct attribute values[ATTRIBUTE_COUNT];

	if (!entry_read(&scope.entry, values)) {
		search->fault = DWARF_DAMAGED_UNIT;
		return false;
	}

	struct range_reader ranges =
		ranges_begin(scope.entry.unit, values, &search->range_allowance);
	for (struct address_range range; *search->allowance && ranges_next(&ranges, &range);) {
		scope.start = scope.start.value ? scope.start : range.start;
		for (struct probe *probe = probes_from(search->probes, range.start);
		     probe < search->probes.end && probe->address.value < range.end.value;
		     probe++) {
			if (probe->scope != caller) {
				allowance_spend(search->allowance, 1);
				continue;
			}
			if (search->scope == around) {
				scope.call = place_of_call(values);
				scope.frame_count = caller ? caller->frame_count + 1 : 1;
				struct scope *copy =
					arena_copy(search->arena, &scope, sizeof(scope));
				if (!copy)
					return false;
				search->scope = copy;
			}
			probe->scope = search->scope;
			search->unclaimed -= !caller;
		}
	}
	if (ranges.in.overrun)
		search->fault = DWARF_DAMAGED_RANGES;
	return search->scope != around;
}

// Returns whether to look at the entry's children.
static bool visit(struct search *search, const struct entry_walk *walk)
{
	const struct abbreviation *kind = walk->entry.abbreviation;

	switch (kind->tag) {
	case DW_TAG_subprogram:
		return kind->has_code && claim(search, walk, NULL);
	case DW_TAG_inlined_subroutine:
		if (!search->scope)
			return false;
		if (search->scope->frame_count < MAX_INLINE_DEPTH)
			return claim(search, walk, search->scope);
		search->fault = DWARF_UNSUPPORTED_DEPTH;
		return false;
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_lexical_block: // whose own ranges do not always cover what is in it
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
		return true;
	default:
		return false;
	}
}

// Stops once every probe has a function and the last of those has been left.
static void walk_unit(struct search *search, bool enters_everything)
{
	struct entry_walk walk = { .entry = search->root };

	search->scope = NULL;
	for (bool enter = true; entry_walk_next(&walk, enter || enters_everything);) {
		while (search->scope && search->scope->depth >= walk.depth)
			search->scope = search->scope->around;
		if (!search->scope && !search->unclaimed)
			break;
		enter = visit(search, &walk);
	}
	// Zeros end every list of children, and so the unit, before its time.
	if (walk.failed || walk.unread > MAX_UNIT_PADDING)
		search->fault = DWARF_DAMAGED_UNIT;
}

enum dwarf_fault scopes_find(struct unit *unit, struct probes probes, struct arena *arena,
			     uint64_t *allowance)
{
	const uint64_t range_allowance = ranges_allowance(unit->sections, unit->bytes.size);
	struct search search = { .probes = probes,
				 .arena = arena,
				 .range_allowance = range_allowance,
				 .unclaimed = (size_t)(probes.end - probes.first) };

	search.allowance = allowance;
	if (!entry_at(unit, unit->root, &search.root))
		return DWARF_DAMAGED_UNIT;
	walk_unit(&search, false);
	// A few functions are defined inside classes or other functions, which are most of a unit.
	if (search.unclaimed)
		walk_unit(&search, true);
	allowance_spend(allowance, range_allowance - search.range_allowance);
	return search.fault;
}
