#include "symbolize/dwarf/abbreviations.h"

#include "base/memory.h"

static bool read_attributes(struct abbreviations *table, struct abbreviation *head,
			    struct attribute_layout attributes[MAX_ATTRIBUTES])
{
	struct cursor *in = &table->unread;

	for (;;) {
		uint64_t name = cursor_uleb128(in), form = cursor_uleb128(in);
		if (!name && !form)
			return !in->overrun;
		if (head->count == MAX_ATTRIBUTES || name > UINT32_MAX || form > UINT16_MAX)
			return false;

		int size = form_size(form, table->encoding);
		attributes[head->count++] = (struct attribute_layout){
			.name = (uint32_t)name,
			.form = (uint16_t)form,
			.size = (int16_t)size,
			.constant =
				form == DW_FORM_implicit_const ? (uint64_t)cursor_sleb128(in) : 0,
		};
		table->has_foreign_form |= form > UINT8_MAX && form_is_foreign(form);
		head->has_code |= name == DW_AT_low_pc || name == DW_AT_ranges;
		if (head->size == FORM_VARIES || size == FORM_VARIES || name == DW_AT_sibling)
			head->size = FORM_VARIES;
		else
			head->size += size;
	}
}

static bool keep(struct abbreviations *table, const struct abbreviation *whole)
{
	if (!ARRAY_PUSH(table, whole))
		return false;
	if (whole->code == table->count)
		return true;

	const struct abbreviation **slot = INTERNER_ADD(&table->out_of_order, whole->code, NULL);
	if (slot && !*slot)
		*slot = whole;
	return slot;
}

static const struct abbreviation *read_next(struct abbreviations *table)
{
	struct abbreviation_tables *all = table->owner;
	struct attribute_layout attributes[MAX_ATTRIBUTES];
	const size_t unread = table->unread.left;

	if (!all->allowance || table->count == MAX_ABBREVIATIONS)
		return NULL;

	struct abbreviation head = { .code = cursor_uleb128(&table->unread) };
	if (!head.code)
		return NULL;
	head.tag = cursor_uleb128(&table->unread);
	head.has_children = cursor_u8(&table->unread);

	bool is_sound = read_attributes(table, &head, attributes);
	all->allowance -= MIN(all->allowance, unread - table->unread.left);
	if (!is_sound)
		return NULL;

	size_t size = head.count * sizeof(*attributes);
	struct abbreviation *whole = arena_new(&all->arena, 1, sizeof(head) + size);
	if (!whole)
		return NULL;
	*whole = head;
	memcpy(whole->attributes, attributes, size);
	return keep(table, whole) ? whole : NULL;
}

const struct abbreviation *abbreviations_search(struct abbreviations *table, uint64_t code)
{
	const struct abbreviation **known = INTERNER_FIND(&table->out_of_order, code);
	if (known)
		return *known;

	for (const struct abbreviation *next; (next = read_next(table));)
		if (next->code == code)
			return next;
	cursor_fail(&table->unread);
	return NULL;
}

// The sizes of forms depend on the unit's encoding, so that is part of the key.
struct abbreviations *abbreviation_tables_get(struct abbreviation_tables *all, struct span section,
					      uint64_t offset, struct encoding encoding)
{
	const uint64_t key[] = { offset, encoding.version, encoding.address_size,
				 encoding.offset_size };
	bool added;

	if (!all->tables.count)
		all->allowance = MAX_ABBREVIATION_PASSES * (uint64_t)section.size;

	struct abbreviations *table = INTERNER_ADD(&all->tables, key, &added);
	if (table && added)
		*table = (struct abbreviations){
			.owner = all,
			.unread = cursor_at(section, offset, false),
			.encoding = encoding,
		};
	return table;
}

void abbreviation_tables_release(struct abbreviation_tables *all)
{
	for (size_t i = 0; i < all->tables.count; i++) {
		struct abbreviations *table = INTERNER_AT(&all->tables, i);
		free(table->items);
		interner_release(&table->out_of_order.table);
	}
	interner_release(&all->tables.table);
	arena_release(&all->arena);
}
