#include "profile/folded.h"

#include <inttypes.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "base/io.h"
#include "base/text.h"

enum {
	WRITE_SIZE = 1 << 16
};

struct folder {
	const struct profile *profile;
	struct interner stacks; // their text, with a total beside it
	struct buffer text;
};

static void folder_release(struct folder *folder)
{
	interner_release(&folder->stacks);
	buffer_release(&folder->text);
}

// The format has no escapes, so a semicolon becomes a colon. Profiles hold no newlines.
static bool append_frame(struct buffer *text, const char *name, bool in_brackets)
{
	if (text->count && !buffer_append_text(text, ";"))
		return false;

	size_t start = text->count;
	if (!buffer_append_text(text, in_brackets ? "[" : "") || !buffer_append_text(text, name) ||
	    !buffer_append_text(text, in_brackets ? "]" : ""))
		return false;
	for (size_t i = start; i < text->count; i++) {
		if (text->items[i] == ';')
			text->items[i] = ':';
	}
	return true;
}

// Code without a name goes by its file's, as it does in pprof.
static bool append_nameless(struct folder *folder, uint32_t mapping)
{
	const struct profile *profile = folder->profile;
	uint32_t file = mapping ? profile_mapping(profile, mapping)->file : 0;
	const char *name = text_basename(profile_string(profile, file));

	return append_frame(&folder->text, *name ? name : "unknown", *name != '[');
}

static bool append_location(struct folder *folder, uint32_t id)
{
	const struct profile *profile = folder->profile;
	const struct profile_location *location = profile_location(profile, id);
	bool ok = location->line_count || append_nameless(folder, location->mapping);

	for (uint32_t i = location->line_count; ok && i--;) {
		uint32_t name = profile_function(profile, location->lines[i].function)->name;
		ok = name ? append_frame(&folder->text, profile_string(profile, name), false)
			  : append_nameless(folder, location->mapping);
	}
	return ok;
}

static bool add_sample(struct folder *folder, struct profile_sample sample)
{
	int64_t value = sample.values[folder->profile->default_column];
	struct buffer *text = &folder->text;

	if (!value)
		return true;
	text->count = 0;
	for (uint32_t i = sample.depth; i--;)
		if (!append_location(folder, sample.locations[i]))
			return false;
	if (!sample.depth && !buffer_append_text(text, "[no stack]"))
		return false;

	int64_t *total =
		interned_value(interner_add(&folder->stacks, text->items, text->count, NULL));
	if (total)
		*total = saturating_add_signed(*total, value);
	return total;
}

static int compare_stacks(const void *left, const void *right)
{
	const struct interned *const *a = left, *const *b = right;

	return strcmp((*a)->key, (*b)->key);
}

struct error *folded_write(const struct profile *profile, int fd)
{
	SCOPED(folder_release)
	struct folder folder = { .profile = profile, .stacks.value_size = sizeof(int64_t) };
	struct interner *stacks = &folder.stacks;
	struct buffer *text = &folder.text;

	for (size_t i = 0; i < profile->samples.count; i++)
		if (!add_sample(&folder, profile_sample(profile, i)))
			return error_no_memory();
	array_sort(stacks->items, stacks->count, sizeof(struct interned *), compare_stacks);

	text->count = 0;
	for (size_t i = 0; i < stacks->count; i++) {
		const int64_t *total = interned_value(stacks->items[i]);
		char ending[sizeof(" -9223372036854775808\n")];

		snprintf(ending, sizeof(ending), " %" PRId64 "\n", *total);
		if (!buffer_append_text(text, stacks->items[i]->key) ||
		    !buffer_append_text(text, ending))
			return error_no_memory();
		if (text->count < WRITE_SIZE && i + 1 < stacks->count)
			continue;

		int problem = io_write(fd, text->items, text->count);
		if (problem)
			return error_system(problem, "cannot write");
		text->count = 0;
	}
	return NULL;
}
