// A unit's abbreviations, which say what its entries are made of. They are parsed as far as needed.
#pragma once

#include "base/arena.h"
#include "symbolize/dwarf/forms.h"

enum {
	MAX_ATTRIBUTES = 256, // of one entry
	MAX_ABBREVIATIONS = 1 << 16,
};

struct attribute_layout {
	uint32_t name;
	uint16_t form;
	int16_t size;	   // or FORM_VARIES
	uint64_t constant; // for DW_FORM_implicit_const
};

struct abbreviation {
	uint64_t code, tag;
	bool has_children;
	bool has_code; // it gives addresses
	int32_t size;  // of all its attributes; FORM_VARIES also if one points to the sibling
	uint32_t count;
	struct attribute_layout attributes[];
};

// Zeroed but for the first three members, it is ready. Its owner frees `items`.
struct abbreviations {
	struct cursor unread;
	struct encoding encoding;
	struct arena *arena;
	const struct abbreviation **items;
	size_t count, capacity;
	bool is_unordered;
};

const struct abbreviation *abbreviations_search(struct abbreviations *table, uint64_t code);

// NULL if there is none, or memory ran out.
static inline const struct abbreviation *abbreviations_find(struct abbreviations *table,
							    uint64_t code)
{
	// Compilers number them in order, from 1.
	if (LIKELY(code - 1 < table->count && table->items[code - 1]->code == code))
		return table->items[code - 1];
	return abbreviations_search(table, code);
}
