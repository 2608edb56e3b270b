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
		head->has_code |= name == DW_AT_low_pc || name == DW_AT_ranges;
		if (head->size == FORM_VARIES || size == FORM_VARIES || name == DW_AT_sibling)
			head->size = FORM_VARIES;
		else
			head->size += size;
	}
}

static const struct abbreviation *read_next(struct abbreviations *table)
{
	struct attribute_layout attributes[MAX_ATTRIBUTES];
	struct abbreviation head = { .code = cursor_uleb128(&table->unread) };

	head.tag = cursor_uleb128(&table->unread);
	head.has_children = cursor_u8(&table->unread);
	if (!head.code || table->count == MAX_ABBREVIATIONS ||
	    !read_attributes(table, &head, attributes))
		return NULL;

	size_t size = head.count * sizeof(*attributes);
	struct abbreviation *whole = arena_new(table->arena, 1, sizeof(head) + size);
	if (!whole || !ARRAY_PUSH(table, whole))
		return NULL;
	table->is_unordered |= head.code != table->count;
	*whole = head;
	memcpy(whole->attributes, attributes, size);
	return whole;
}

const struct abbreviation *abbreviations_search(struct abbreviations *table, uint64_t code)
{
	for (size_t i = 0; table->is_unordered && i < table->count; i++)
		if (table->items[i]->code == code)
			return table->items[i];
	for (const struct abbreviation *next; (next = read_next(table));)
		if (next->code == code)
			return next;
	cursor_fail(&table->unread);
	return NULL;
}
