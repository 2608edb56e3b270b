// The header of a line table, with its files.
#include "base/memory.h"
#include "symbolize/dwarf/line_table.h"
#include "symbolize/names.h"

struct header_reader {
	const struct unit *unit;
	struct cursor in;
	struct encoding encoding;
};

// From version 5 on, a list begins by describing the fields of its items.
static bool read_described_list(struct header_reader *reader, struct line_files *list)
{
	struct cursor *in = &reader->in;
	uint8_t field_count = cursor_u8(in);
	uint64_t contents[UINT8_MAX], forms[UINT8_MAX];

	for (size_t i = 0; i < field_count; i++) {
		contents[i] = cursor_uleb128(in);
		forms[i] = cursor_uleb128(in);
	}
	for (uint64_t left = cursor_uleb128(in); left; left--) {
		struct line_file file = { .name = "" };
		size_t unread = in->left;
		for (size_t i = 0; i < field_count; i++) {
			struct attribute field = form_read(in, forms[i], reader->encoding);
			const char *text = attribute_string(reader->unit, field);
			if (contents[i] == DW_LNCT_path && text)
				file.name = text;
			else if (contents[i] == DW_LNCT_directory_index)
				file.folder = attribute_number(field);
		}
		if (in->left == unread || in->overrun || !ARRAY_PUSH(list, file))
			return false;
	}
	return !in->overrun;
}

// Before that, lists count from 1.
static bool read_plain_list(struct cursor *in, bool is_of_files, struct line_files *list)
{
	struct line_file file = { .name = "" };

	while (ARRAY_PUSH(list, file)) {
		file.name = cursor_string(in);
		if (!*file.name)
			return !in->overrun;
		if (is_of_files) {
			file.folder = cursor_uleb128(in);
			cursor_uleb128(in); // time
			cursor_uleb128(in); // size
		}
	}
	return false;
}

//     length | u16 version | from version 5: u8 address size, u8 selector size | header's length
//     u8 instruction size | from version 4: u8 operations | u8 is statement
//     s8 line base | u8 line range | u8 opcode base | an operand count for each standard opcode
//     folders | files
//     the program
static bool read_header(struct line_table *table, const struct unit *unit)
{
	struct header_reader reader = { .unit = unit, .encoding = unit->encoding };
	struct cursor section = debug_cursor(table->sections, DEBUG_LINE, unit->line_offset),
		      *in = &reader.in;

	table->program = debug_contribution(&section, &reader.encoding.offset_size);
	table->size = table->program.left;
	uint16_t version = cursor_u16(&table->program);
	if (version >= 5)
		cursor_skip(&table->program, 2); // the sizes of addresses and segment selectors
	*in = cursor_split(&table->program,
			   cursor_unsigned(&table->program, reader.encoding.offset_size));
	table->instruction_size = cursor_u8(in);
	cursor_skip(in, version >= 4 ? 2 : 1); // operations per instruction, and default_is_stmt
	table->line_base = (int8_t)cursor_u8(in);
	table->line_range = cursor_u8(in);
	table->opcode_base = cursor_u8(in);
	table->operand_counts = cursor_span(in, (uint64_t)table->opcode_base - 1);
	if (in->overrun || version < 2 || version > DRAFT_VERSION || !table->line_range)
		return false;
	if (version < 5)
		return read_plain_list(in, false, &table->folders) &&
		       read_plain_list(in, true, &table->files);
	return read_described_list(&reader, &table->folders) &&
	       read_described_list(&reader, &table->files);
}

bool line_table_read(struct line_table *table, const struct unit *unit)
{
	table->sections = unit->sections;
	table->unit_folder = unit->folder;
	table->size = table->folders.count = table->files.count = 0;
	if (unit->has_lines && read_header(table, unit))
		return true;
	table->files.count = 0;
	table->program = (struct cursor){ 0 };
	return false;
}

void line_table_release(struct line_table *table)
{
	free(table->folders.items);
	free(table->files.items);
}

// Joins the parts from the last absolute one on. It leaves ".." alone, which may follow a link.
static const char *join_path(const char *const *parts, size_t count, struct arena *arena)
{
	size_t first = 0, size = 0;

	for (size_t i = 0; i < count; i++) {
		first = *parts[i] == '/' ? i : first;
		size += strnlen(parts[i], MAX_NAME_SIZE) + 1;
	}
	if (size > MAX_NAME_SIZE)
		return "";

	char *path = arena_new(arena, size, 1), *end = path;
	if (!path)
		return "";

	for (size_t i = first; i < count; i++) {
		const char *part = parts[i];
		while (end > path && part[0] == '.' && (part[1] == '/' || !part[1]))
			part += part[1] ? 2 : 1;
		if (*part && end > path && end[-1] != '/')
			*end++ = '/';
		end = stpcpy(end, part);
	}
	return path;
}

const char *line_table_path(struct line_table *table, uint64_t file, struct arena *arena)
{
	if (file >= table->files.count || !*table->files.items[file].name)
		return "";

	struct line_file *entry = &table->files.items[file];
	if (entry->path)
		return entry->path;

	const char *parts[] = { table->unit_folder, "", entry->name };
	if (entry->folder < table->folders.count)
		parts[1] = table->folders.items[entry->folder].name;
	if (!entry->folder && !strcmp(parts[0], parts[1])) // version 5 lists the unit's own folder
		parts[1] = "";
	entry->path = join_path(parts, COUNT_OF(parts), arena);
	return entry->path;
}
