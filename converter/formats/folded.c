// Folded stacks, as flamegraph.pl reads them: the profile's default column, in sorted lines of
// "root;caller;leaf VALUE".
//
// A stack is held as the numbers of its names, since its text can be thousands of times larger.
#include <inttypes.h>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "base/io.h"
#include "base/text.h"
#include "formats/format.h"

#define MAX_FOLDED_SIZE (UINT64_C(16) << 30)

enum {
	WRITE_SIZE = 1 << 16
};

struct folder {
	const struct profile *profile;
	struct interner names; // as they are shown
	uint32_t *shown; // for each string, as a function and as a file: its id in `names` plus 1
	INTERNER_OF(int64_t) stacks; // ids in `names`, root first -> their total
	struct {
		uint32_t *items;
		size_t count, capacity;
	} stack;
	uint64_t size; // of the text, without the totals
	struct buffer text;
};

static void folder_release(struct folder *folder)
{
	interner_release(&folder->names);
	free(folder->shown);
	interner_release(&folder->stacks.table);
	free(folder->stack.items);
	buffer_release(&folder->text);
}

// The format has no escapes, so a semicolon becomes a colon. Profiles hold no newlines.
static const struct interned *add_name(struct folder *folder, const char *name, bool in_brackets)
{
	AUTO(free) char *text = in_brackets ? memory_format("[%s]", name) : memory_strdup(name);
	if (!text)
		return NULL;

	for (char *at = text; (at = strchr(at, ';'));)
		*at = ':';
	return interner_add(&folder->names, text, strlen(text), NULL);
}

// Code without a name goes by its file's, as it does in pprof.
static bool push_frame(struct folder *folder, uint32_t function_name, uint32_t mapping)
{
	const struct profile *profile = folder->profile;
	uint32_t file = mapping ? profile_mapping(profile, mapping)->file : 0;
	// The same string is shown one way as a function's name, and another as a file's.
	uint32_t *shown =
		&folder->shown[function_name ? 2 * (size_t)function_name : 2 * (size_t)file + 1];

	if (!*shown) {
		const char *base = text_basename(profile_string(profile, file));
		const struct interned *entry =
			function_name
				? add_name(folder, profile_string(profile, function_name), false)
				: add_name(folder, *base ? base : "unknown", *base != '[');
		if (!entry)
			return false;
		*shown = entry->id + 1;
	}
	return ARRAY_PUSH(&folder->stack, *shown - 1);
}

static bool push_location(struct folder *folder, uint32_t id)
{
	const struct profile *profile = folder->profile;
	const struct profile_location *location = profile_location(profile, id);
	bool ok = location->line_count || push_frame(folder, 0, location->mapping);

	for (uint32_t i = location->line_count; ok && i--;)
		ok = push_frame(folder,
				profile_function(profile, location->lines[i].function)->name,
				location->mapping);
	return ok;
}

static bool add_sample(struct folder *folder, struct profile_sample sample)
{
	int64_t value = sample.values[folder->profile->default_column];

	if (!value)
		return true;
	folder->stack.count = 0;
	for (uint32_t i = sample.depth; i--;)
		if (!push_location(folder, sample.locations[i]))
			return false;
	if (!sample.depth) {
		const struct interned *entry = add_name(folder, "no stack", true);
		if (!entry || !ARRAY_PUSH(&folder->stack, entry->id))
			return false;
	}

	bool added = false;
	int64_t *total = INTERNER_ADD_BYTES(&folder->stacks, folder->stack.items,
					    folder->stack.count * sizeof(uint32_t), &added);
	if (total)
		*total = saturating_add_signed(*total, value);
	for (size_t i = 0; added && i < folder->stack.count; i++)
		folder->size += folder->names.items[folder->stack.items[i]]->key_size + 1;
	return total;
}

static size_t depth_of(const struct interned *stack)
{
	return stack->key_size / sizeof(uint32_t);
}

static const struct interned *name_at(const struct folder *folder, const struct interned *stack,
				      size_t index)
{
	return folder->names.items[((const uint32_t *)interned_key(stack))[index]];
}

// The byte of a stack's text at `offset` from the start of one of its names; 0 past the last.
static uint8_t byte_at(const struct folder *folder, const struct interned *stack, size_t index,
		       size_t offset)
{
	const struct interned *name = name_at(folder, stack, index);

	if (offset < name->key_size)
		return (uint8_t)name->key[offset];
	return index + 1 < depth_of(stack) ? ';' : 0;
}

// As their texts compare.
static int compare_stacks(const void *left, const void *right, void *context)
{
	const struct folder *folder = context;
	const struct interned *a = *(struct interned *const *)left,
			      *b = *(struct interned *const *)right;

	for (size_t i = 0; i < MIN(depth_of(a), depth_of(b)); i++) {
		const struct interned *a_name = name_at(folder, a, i),
				      *b_name = name_at(folder, b, i);
		size_t shared = MIN(a_name->key_size, b_name->key_size);
		if (a_name == b_name)
			continue;
		RETURN_IF_ORDERED(memcmp(a_name->key, b_name->key, shared));
		return byte_at(folder, a, i, shared) - byte_at(folder, b, i, shared);
	}
	return COMPARE(depth_of(a), depth_of(b));
}

static struct error *flush(struct buffer *text, int fd)
{
	int problem = io_write(fd, text->items, text->count);

	text->count = 0;
	return problem ? error_system(problem, "cannot write") : NULL;
}

static struct error *write_stack(struct folder *folder, struct interned *stack, int fd)
{
	const int64_t *total = INTERNER_VALUE(&folder->stacks, stack);
	char ending[sizeof(" -9223372036854775808\n")];

	snprintf(ending, sizeof(ending), " %" PRId64 "\n", *total);
	for (size_t i = 0; i < depth_of(stack); i++) {
		if (!buffer_append_text(&folder->text, name_at(folder, stack, i)->key) ||
		    !buffer_append_text(&folder->text, i + 1 < depth_of(stack) ? ";" : ending))
			return error_no_memory();
		if (folder->text.count >= WRITE_SIZE)
			TRY(flush(&folder->text, fd));
	}
	return NULL;
}

static struct error *folded_write(const struct profile *profile, struct pool *pool, int fd)
{
	SCOPED(folder_release)
	struct folder folder = { .profile = profile,
				 .shown =
					 memory_new(profile->strings.count, 2 * sizeof(uint32_t)) };
	struct interner *stacks = &folder.stacks.table;

	(void)pool;
	for (size_t i = 0; i < profile->samples.count; i++) {
		if (!folder.shown || !add_sample(&folder, profile_sample(profile, i)))
			return error_no_memory();
		if (folder.size > MAX_FOLDED_SIZE)
			return error_limit(
				"the folded stacks would pass the limit of 16 GiB: shrink them "
				"with --max-stack, --no-inline or a filter such as --time");
	}
	if (!stacks->count)
		return NULL;
	// This parts the entries from their ids, which nothing uses from here on.
	qsort_r(stacks->items, stacks->count, sizeof(struct interned *), compare_stacks, &folder);
	for (size_t i = 0; i < stacks->count; i++)
		TRY(write_stack(&folder, stacks->items[i], fd));
	return flush(&folder.text, fd);
}

static bool is_folded_line(const uint8_t *line, const uint8_t *end)
{
	const uint8_t *at = end;

	while (at > line && at[-1] >= '0' && at[-1] <= '9')
		at--;
	if (at == end)
		return false;
	if (at > line && at[-1] == '-')
		at--;
	return at - line > 1 && at[-1] == ' ' && !memchr(line, '\0', (size_t)(end - line));
}

static bool folded_recognize(struct span content, const char *path)
{
	const size_t examined = MIN(content.size, FORMAT_EXAMINED_SIZE);
	const uint8_t *end = content.data + content.size;

	// The last line that is examined may run on past that size.
	for (const uint8_t *line = content.data; line < content.data + examined;) {
		const uint8_t *line_end = memchr(line, '\n', (size_t)(end - line));
		if (!line_end || !is_folded_line(line, line_end))
			return false;
		line = line_end + 1;
	}
	// Stacks that are all one frame deep could be any table, so there the name settles it.
	return memchr(content.data, ';', examined) || text_ends_with(path, folded_format.extension);
}

const struct output_format folded_format = {
	.name = "folded",
	.extension = ".folded",
	.write = folded_write,
	.recognize = folded_recognize,
};
