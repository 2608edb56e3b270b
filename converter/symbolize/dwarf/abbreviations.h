// A unit's abbreviations, which say what its entries are made of. They are parsed as far as needed.
//
// An entry is a code and then bare values. The code's abbreviation (7.5.3) gives the rest:
//
//     | code | tag | u8 has children | name, form | name, form | ... | 0, 0 |
//
// Most entries are only stepped over, so the size of their values is summed here, once.
#pragma once

#include "base/interner.h"
#include "symbolize/dwarf/forms.h"

enum {
	MAX_ATTRIBUTES = 256,	     // of one entry
	MAX_ABBREVIATIONS = 1 << 16, // of one table; an entry that uses a later one is unreadable
	MAX_ABBREVIATION_PASSES = 8, // over the section: only crafted tables overlap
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

struct abbreviations {
	struct abbreviation_tables *owner;
	struct cursor unread;
	struct encoding encoding;
	bool has_foreign_form;
	const struct abbreviation **items;
	size_t count, capacity;
	// By code, those that are not at items[code - 1].
	INTERNER_OF(const struct abbreviation *) out_of_order;
};

// The tables of one section, which any number of units may share. A zeroed struct is empty.
struct abbreviation_tables {
	INTERNER_OF(struct abbreviations) tables; // by offset and encoding
	struct arena arena;
	uint64_t allowance; // of bytes to parse
};

// The table at `offset` in `section`; NULL when memory ran out.
struct abbreviations *abbreviation_tables_get(struct abbreviation_tables *all, struct span section,
					      uint64_t offset, struct encoding encoding);
void abbreviation_tables_release(struct abbreviation_tables *all);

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
