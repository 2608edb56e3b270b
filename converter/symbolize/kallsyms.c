#include "symbolize/kallsyms.h"

#include "base/bisect.h"
#include "base/huge.h"
#include "symbolize/fields.h"
#include "symbolize/names.h"
#include "symbolize/stray_lines.h"

// kallsyms has no sizes. Like perf, we let a function with no successor run to the first page
// boundary that is at least a page away. See symbols__fixup_end() in Linux's
// tools/perf/util/symbol.c.
enum {
	LAST_SYMBOL_REACH = 4096
};

enum {
	MAX_ALIASES = 1024, // weighed at one address
	NAMES_COMPARED = 256,
	USUAL_LINE_SIZE = 40, // a little below the mean, so that the table seldom has to grow
};

static bool name_ends_with(struct span name, const char *suffix)
{
	size_t size = strlen(suffix);

	return name.size >= size && !memcmp(name.data + name.size - size, suffix, size);
}

static bool name_is(struct span name, const char *text)
{
	return name.size == strlen(text) && name_ends_with(name, text);
}

// Mapping symbols and the assembler's local labels lie inside functions. The kernel's own test is
// in include/linux/module_symbol.h.
static bool is_label(struct span name)
{
	return name.data[0] == '$' ||
	       (name.size >= 2 && (!memcmp(name.data, ".L", 2) || !memcmp(name.data, "L0", 2)));
}

static bool is_code(char type)
{
	return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

// The module of the line before is the likeliest, and saves a lookup.
static struct kallsyms_module *module_add(struct kallsyms *list, struct span name)
{
	uint32_t previous = list->count ? list->items[list->count - 1].module : 0;
	struct interned *entry = previous ? list->modules.table.items[previous - 1] : NULL;
	bool added = false;

	if (!entry || entry->key_size != name.size || memcmp(entry->key, name.data, name.size) != 0)
		entry = INTERNER_ADD_ENTRY(&list->modules, name.data, name.size, &added);

	struct kallsyms_module *module = INTERNER_VALUE(&list->modules, entry);
	if (module && added)
		*module = (struct kallsyms_module){ .id = entry->id + 1, .lowest = { UINT64_MAX } };
	return module;
}

// Where a list is in order, the lost line said where the symbol before it ends.
static void note_damage(struct kallsyms *list, size_t lines)
{
	if (!lines)
		return;

	struct kallsyms_symbol *last = list->count ? &list->items[list->count - 1] : NULL;

	list->damaged_lines += lines;
	if (last && (last == list->items || last[-1].address.value <= last->address.value))
		last->has_lost_end = true;
}

// "ADDRESS TYPE NAME [MODULE]"
struct entry {
	uint64_t address;
	uint8_t type;
	struct span name, module;
};

// Takes the next line if it is just as a 64-bit kernel prints its own symbols, as nearly all are.
static bool take_usual_line(struct cursor *in, struct entry *ret)
{
	enum {
		TYPE_AT = 17,
		NAME_AT = 19
	};
	const uint8_t *at = in->at;
	uint64_t high, low;

	if (in->left <= NAME_AT || !field_eight_digits(at, &high) ||
	    !field_eight_digits(at + 8, &low) || at[TYPE_AT - 1] != ' ' || at[TYPE_AT] <= ' ' ||
	    at[TYPE_AT + 1] != ' ')
		return false;

	const size_t size = field_printable_size(at + NAME_AT, in->left - NAME_AT - 1);
	if (!size || at[NAME_AT + size] != '\n')
		return false;
	*ret = (struct entry){ high << 32 | low, at[TYPE_AT], .name = { at + NAME_AT, size } };
	cursor_skip(in, NAME_AT + size + 1);
	return true;
}

static bool parse_line(struct span line, struct entry *ret)
{
	struct cursor in = fields_of(line);
	uint64_t address = field_hex(&in);
	struct span type = field_word(&in), name = field_word(&in);
	struct span tag = in.left && *in.at != '#' ? field_word(&in) : (struct span){ 0 };
	bool has_module = tag.size > 2 && tag.data[0] == '[' && tag.data[tag.size - 1] == ']';

	if (in.overrun || type.size != 1 || (tag.size && !has_module) ||
	    memchr(name.data, '\0', name.size))
		return false;
	*ret = (struct entry){ address, type.data[0], .name = name };
	if (has_module)
		ret->module = (struct span){ tag.data + 1, tag.size - 2 };
	return true;
}

static bool add_entry(struct kallsyms *list, const struct entry *entry)
{
	const uint64_t address = entry->address;
	const struct span name = entry->name;

	if (is_label(name))
		return true;

	struct kallsyms_symbol symbol = { .address = { address },
					  .name_offset = (uint32_t)(name.data - list->text.data),
					  .name_size = (uint32_t)name.size,
					  .type = (char)entry->type };
	if (entry->module.size) {
		struct kallsyms_module *module = module_add(list, entry->module);
		if (!module)
			return false;
		symbol.module = module->id;
		if (is_code(symbol.type)) {
			module->lowest.value = MIN(module->lowest.value, address);
			module->highest.value = MAX(module->highest.value, address);
		}
	}
	list->has_addresses |= address != 0;
	return ARRAY_PUSH(list, symbol);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct kallsyms_symbol *a = left, *b = right;

	RETURN_IF_ORDERED(COMPARE(a->address.value, b->address.value));
	return COMPARE(a->name_offset, b->name_offset);
}

// The kernel's own symbols come sorted, so only the modules' need sorting and merging in.
static bool sort_symbols(struct kallsyms *list)
{
	struct kallsyms_symbol *items = list->items;
	size_t sorted = 1;

	while (sorted < list->count &&
	       items[sorted - 1].address.value <= items[sorted].address.value)
		sorted++;
	if (sorted >= list->count)
		return true;

	size_t left = list->count - sorted;
	AUTO(free) struct kallsyms_symbol *rest = memory_new_raw(left, sizeof(*rest));
	if (!rest)
		return false;
	memcpy(rest, items + sorted, left * sizeof(*rest));
	array_sort(rest, left, sizeof(*rest), compare_symbols);
	for (size_t to = list->count; left;) {
		bool is_higher =
			sorted && items[sorted - 1].address.value > rest[left - 1].address.value;
		items[--to] = is_higher ? items[--sorted] : rest[--left];
	}
	return true;
}

bool kallsyms_parse(struct span text, struct kallsyms *ret)
{
	text.size = MIN(text.size, KALLSYMS_MAX_SIZE);
	*ret = (struct kallsyms){ .text = text, .capacity = text.size / USUAL_LINE_SIZE };
	ret->items = memory_new_filled(ret->capacity * sizeof(*ret->items));
	if (!ret->items)
		return false;

	const uint8_t line_end = line_end_of(text);
	struct stray_lines strays = { 0 };
	for (struct cursor in = cursor_over(text, false); in.left;) {
		struct entry entry;

		if (!take_usual_line(&in, &entry)) {
			const struct span line = line_take(&in, line_end);
			if (!parse_line(line, &entry)) {
				note_damage(ret, stray_lines_add(&strays, line));
				continue;
			}
		}
		note_damage(ret, stray_lines_meet_entry(&strays));
		if (!add_entry(ret, &entry))
			return false;
	}
	return sort_symbols(ret);
}

void kallsyms_release(struct kallsyms *list)
{
	free(list->items);
	interner_release(&list->modules.table);
	*list = (struct kallsyms){ 0 };
}

static struct span name_of(const struct kallsyms *list, const struct kallsyms_symbol *symbol)
{
	return (struct span){ list->text.data + symbol->name_offset, symbol->name_size };
}

// Higher is better, and 0 is no function. The order is perf's, except that the linker's marks for
// the bounds of a section never hide the function that lies there. perf's is choose_best_symbol()
// in tools/perf/util/symbol.c: global before local before weak, then fewer leading underscores,
// then the longer name.
static uint64_t alias_rank(const struct kallsyms *list, const struct kallsyms_symbol *symbol)
{
	struct span name = name_of(list, symbol);
	uint64_t underscores = 0;

	if (!is_code(symbol->type) || name_is(name, "_etext") || name_is(name, "_einittext"))
		return 0;
	while (underscores < MIN(name.size, UINT8_MAX) && name.data[underscores] == '_')
		underscores++;

	bool is_mark = name_is(name, "_text") || name_is(name, "_stext") ||
		       name_is(name, "_sinittext") ||
		       (underscores &&
			(name_ends_with(name, "text_start") || name_ends_with(name, "text_end")));
	uint64_t binding = symbol->type == 'T' ? 2 : symbol->type == 't';
	return (uint64_t)!is_mark << 42 | binding << 40 | (UINT8_MAX - underscores) << 32 |
	       name.size;
}

static size_t count_up_to(const struct kallsyms *list, struct vaddr address)
{
	return BISECT(i, list->count, list->items[i].address.value <= address.value);
}

// BPF programs and trampolines are allocated one by one, so each is the last of its kind.
static bool ends_at_successor(const struct kallsyms *list, const struct kallsyms_symbol *symbol,
			      size_t next)
{
	if (next == list->count || list->items[next].module != symbol->module)
		return false;

	const char *module =
		symbol->module ? list->modules.table.items[symbol->module - 1]->key : "";
	return strcmp(module, "bpf") != 0 && strncmp(module, "__builtin__", 11) != 0;
}

static bool is_within_reach(const struct kallsyms_symbol *last, struct vaddr address)
{
	return address.value - last->address.value <
	       LAST_SYMBOL_REACH + -last->address.value % LAST_SYMBOL_REACH;
}

// Weighs the symbols at the last address up to this one. Of equals, the first in the list wins.
static const struct kallsyms_symbol *function_at(const struct kallsyms *list, struct vaddr address)
{
	size_t next = count_up_to(list, address);
	const struct kallsyms_symbol *best = NULL;
	uint64_t best_rank = 1;

	for (size_t i = next; i && next - i < MAX_ALIASES; i--) {
		const struct kallsyms_symbol *alias = &list->items[i - 1];
		if (alias->address.value != list->items[next - 1].address.value)
			break;
		if (alias->has_lost_end && address.value != alias->address.value)
			return NULL;

		uint64_t rank = alias_rank(list, alias);
		if (rank >= best_rank) {
			best = alias;
			best_rank = rank;
		}
	}
	return best && (ends_at_successor(list, best, next) || is_within_reach(best, address))
		       ? best
		       : NULL;
}

bool kallsyms_stops_short(const struct kallsyms *list, struct vaddr address, struct vaddr *end)
{
	if (!list->count || list->modules.count) // they are listed after the kernel's own
		return false;

	const struct kallsyms_symbol *last = &list->items[list->count - 1];
	*end = last->address;
	return address.value > last->address.value && !is_within_reach(last, address);
}

bool kallsyms_address(const struct kallsyms *list, const char *name, struct vaddr *ret)
{
	const size_t size = strlen(name);

	for (size_t i = 0; i < list->count; i++) {
		const struct kallsyms_symbol *symbol = &list->items[i];

		if (symbol->name_size == size && !symbol->module &&
		    !memcmp(name_of(list, symbol).data, name, size)) {
			*ret = symbol->address;
			return true;
		}
	}
	return false;
}

const struct kallsyms_module *kallsyms_module(const struct kallsyms *list, const char *name)
{
	const struct kallsyms_module *module =
		INTERNER_FIND_BYTES(&list->modules, name, strlen(name));

	return module && module->lowest.value <= module->highest.value ? module : NULL;
}

bool kallsyms_begin_alike(const struct kallsyms *a, const struct kallsyms *b)
{
	struct cursor left = cursor_over(a->text, false), right = cursor_over(b->text, false);

	for (size_t i = 0; i < NAMES_COMPARED; i++) {
		field_hex(&left);
		field_hex(&right);
		field_word(&left);
		field_word(&right);

		struct span name = field_word(&left), other = field_word(&right);
		if (left.overrun || name.size != other.size ||
		    memcmp(name.data, other.data, name.size) != 0)
			return false;
	}
	return true;
}

bool kallsyms_answer(const struct kallsyms *list, uint32_t module, uint64_t shift,
		     struct arena *arena, struct symbol_query *queries, size_t count)
{
	const struct kallsyms_symbol *previous = NULL;
	const struct source_frame *frame = NULL;

	for (size_t i = 0; i < count; i++) {
		const struct vaddr listed = { queries[i].address - shift };
		const struct kallsyms_symbol *symbol =
			queries[i].frame_count ? NULL : function_at(list, listed);
		if (!symbol || (module != KALLSYMS_ANY_MODULE && symbol->module != module))
			continue;

		if (symbol != previous)
			frame = frame_new_verbatim(arena, name_of(list, symbol));
		previous = symbol;
		queries[i].frames = frame;
		queries[i].frame_count = frame != NULL;
	}
	return previous;
}
