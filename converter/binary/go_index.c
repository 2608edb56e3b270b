#include "binary/go_index.h"

#include "base/bisect.h"

#define MAGIC_GO_1_18 0xfffffff0U
#define MAGIC_GO_1_20 0xfffffff1U

enum {
	INDEX_ENTRY_SIZE = 8, // a function's offset in the text, and its record's in the table
};

static struct span read_part(struct cursor *in, struct span bytes, unsigned word_size)
{
	struct cursor part = cursor_at(bytes, cursor_unsigned(in, word_size), false);

	if (part.overrun)
		cursor_fail(in);
	return cursor_span(&part, part.left);
}

// The first 8 bytes have been alike in every release. False unless they are sound.
static bool read_preamble(struct cursor *in, struct go_table *ret, bool *is_known)
{
	uint32_t magic = cursor_u32(in);
	uint16_t padding = cursor_u16(in);

	*ret = (struct go_table){ .big_endian = in->big_endian,
				  .has_start_lines = magic == MAGIC_GO_1_20 };
	ret->pc_unit = cursor_u8(in);
	ret->word_size = cursor_u8(in);
	*is_known = magic == MAGIC_GO_1_18 || magic == MAGIC_GO_1_20;
	return !padding && ret->pc_unit && (ret->word_size == 4 || ret->word_size == 8);
}

bool go_table_is_of_other_release(struct span bytes, bool big_endian)
{
	struct cursor in = cursor_over(bytes, big_endian);
	struct go_table table;
	bool is_known;

	return read_preamble(&in, &table, &is_known) && !is_known;
}

bool go_table_parse(struct span bytes, bool big_endian, struct go_table *ret)
{
	struct cursor in = cursor_over(bytes, big_endian);
	bool is_known;

	if (!read_preamble(&in, ret, &is_known) || !is_known)
		return false;

	uint64_t count = cursor_unsigned(&in, ret->word_size);
	cursor_skip(&in, ret->word_size); // number of files
	ret->function_count = (uint32_t)count;
	ret->text_start.value = cursor_unsigned(&in, ret->word_size);
	ret->names = read_part(&in, bytes, ret->word_size);
	ret->unit_files = read_part(&in, bytes, ret->word_size);
	ret->files = read_part(&in, bytes, ret->word_size);
	ret->values = read_part(&in, bytes, ret->word_size);
	ret->functions = read_part(&in, bytes, ret->word_size);
	// The index ends with the end of the last function.
	return !in.overrun && count && count < UINT32_MAX &&
	       span_holds(ret->functions, count * INDEX_ENTRY_SIZE, 4);
}

uint32_t go_table_function_start(const struct go_table *table, size_t index)
{
	return load_u32(table->functions.data + index * INDEX_ENTRY_SIZE, table->big_endian);
}

uint32_t go_table_first_offset(const struct go_table *table)
{
	return go_table_function_start(table, 0);
}

bool go_table_find(const struct go_table *table, uint64_t offset, size_t *ret)
{
	size_t before = BISECT(i, (size_t)table->function_count + 1,
			       go_table_function_start(table, i) <= offset);

	*ret = before - 1;
	return before && before <= table->function_count;
}

struct span go_table_function_name(const struct go_table *table, size_t index)
{
	struct cursor entry =
		cursor_at(table->functions, index * INDEX_ENTRY_SIZE, table->big_endian);
	const uint32_t start = cursor_u32(&entry);
	struct cursor record = cursor_at(table->functions, cursor_u32(&entry), table->big_endian);
	const bool is_its_own = cursor_u32(&record) == start;
	struct cursor name = cursor_at(table->names, cursor_u32(&record), false);

	return cursor_span(&name, is_its_own && !record.overrun ? name.left : 0);
}
