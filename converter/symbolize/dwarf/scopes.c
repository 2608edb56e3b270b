#include "symbolize/dwarf/scopes.h"

#include "symbolize/dwarf/ranges.h"

struct search {
	const struct unit *unit;
	struct probes probes;
	struct arena *arena;
	size_t unclaimed;
	struct scope *scope; // the innermost one around the entry that is being visited
	const char *fault;
};

// Gives the entry those probes within its ranges that its caller holds, and returns whether there
// were any. The first entry to claim a probe keeps it, whichever other probes there are.
static bool claim(struct search *search, const struct entry_walk *walk, struct scope *caller)
{
	struct scope *around = search->scope;
	struct scope scope = {
		.die = walk->die, .caller = caller, .around = around, .depth = walk->depth
	};
	struct entry entry;

	if (!entry_read(&scope.die, &entry)) {
		search->fault = unreadable_unit;
		return false;
	}

	struct range_reader ranges = ranges_begin(search->unit, &entry);
	for (struct address_range range; ranges_next(&ranges, &range);) {
		scope.start = scope.start ? scope.start : range.start;
		for (struct probe *probe = probes_from(search->probes, range.start);
		     probe < search->probes.end && probe->address < range.end; probe++) {
			if (probe->scope != caller)
				continue;
			if (search->scope == around) {
				scope.call_file = attribute_number(&entry.call_file);
				scope.call_line = attribute_number(&entry.call_line);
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
		search->fault = "a DWARF range list is unreadable";
	return search->scope != around;
}

// Returns whether to look at the entry's children.
static bool visit(struct search *search, struct entry_walk *walk)
{
	Dwarf_Die *die = &walk->die;

	switch (dwarf_tag(die)) {
	case DW_TAG_subprogram:
		return (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges)) &&
		       claim(search, walk, NULL);
	case DW_TAG_inlined_subroutine:
		if (!search->scope)
			return false;
		if (search->scope->frame_count < MAX_INLINE_DEPTH)
			return claim(search, walk, search->scope);
		search->fault = "inlined calls are nested past the limit of 1,024";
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

static void walk_unit(struct search *search, bool enters_everything)
{
	struct entry_walk walk = entry_walk_begin(search->unit);

	search->scope = NULL;
	for (bool enter = true; entry_walk_next(&walk, enter || enters_everything);) {
		while (search->scope && search->scope->depth >= walk.depth)
			search->scope = search->scope->around;
		if (!search->scope && !search->unclaimed)
			break;
		enter = visit(search, &walk);
	}
	if (walk.failed)
		search->fault = unreadable_unit;
}

const char *scopes_find(const struct unit *unit, struct probes probes, struct arena *arena)
{
	struct search search = { .unit = unit,
				 .probes = probes,
				 .arena = arena,
				 .unclaimed = (size_t)(probes.end - probes.first) };

	walk_unit(&search, false);
	// A few functions are defined inside classes or other functions, which are most of a unit.
	if (search.unclaimed)
		walk_unit(&search, true);
	return search.fault;
}
