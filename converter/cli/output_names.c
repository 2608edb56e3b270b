#include "cli/output_names.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

struct named_input {
	const char *path;
	const char *folders; // each followed by a slash, without . and ..
	const char *stem;
	size_t index;
};

static void cut_suffix(char *name, const char *suffix)
{
	if (text_ends_with(name, suffix))
		name[strlen(name) - strlen(suffix)] = '\0';
}

static bool split_path(struct named_input *input, struct arena *arena)
{
	char *clean = arena_new(arena, strlen(input->path) + 1, 1), *end = clean;
	if (!clean)
		return false;

	for (const char *at = input->path; *at; at += strspn(at, "/")) {
		size_t length = strcspn(at, "/");
		if (length > 2 || strspn(at, ".") < length) {
			if (end > clean)
				*end++ = '/';
			end = mempcpy(end, at, length);
		}
		at += length;
	}
	char *name = (char *)text_basename(clean);
	input->folders = arena_copy(arena, clean, (size_t)(name - clean));
	cut_suffix(name, ".gz");
	cut_suffix(name, ".xz");
	cut_suffix(name, ".zst");
	cut_suffix(name, ".zstd");
	cut_suffix(name, ".data");
	input->stem = *name && !is_standard_stream(name) ? name : "perf";
	return input->folders;
}

static int compare_inputs(const void *left, const void *right)
{
	const struct named_input *a = left, *b = right;
	int order = strcmp(a->stem, b->stem);

	if (!order)
		order = strcmp(a->path, b->path);
	return order ? order : COMPARE(a->index, b->index);
}

// The length of the leading folders that all have in common.
static size_t common_folders(const struct named_input *inputs, size_t count)
{
	const char *first = inputs[0].folders;
	size_t length = strlen(first);

	for (size_t i = 1; i < count; i++)
		while (length &&
		       (first[length - 1] != '/' || strncmp(first, inputs[i].folders, length) != 0))
			length--;
	return length;
}

// The end of a long stem tells most, so its start goes, up to a whole character.
static const char *shorten(const char *stem)
{
	size_t length = strlen(stem);

	if (length <= MAX_STEM_LENGTH)
		return stem;
	for (stem += length - MAX_STEM_LENGTH; (*stem & 0xc0) == 0x80 && stem[1];)
		stem++;
	return stem;
}

void output_names_release(struct output_names *taken)
{
	interner_release(&taken->repeats.table);
}

// `name`, or else NAME-2, NAME-3...
static const char *claim(struct output_names *taken, const char *name)
{
	bool added;

	struct interned *plain = INTERNER_ADD_ENTRY(&taken->repeats, name, strlen(name), &added),
			*entry = plain;
	while (entry && !added) {
		size_t *repeats = INTERNER_VALUE(&taken->repeats, plain);
		AUTO(free) char *numbered = memory_format("%s-%zu", name, ++*repeats + 1);
		entry = numbered ? INTERNER_ADD_ENTRY(&taken->repeats, numbered, strlen(numbered),
						      &added)
				 : NULL;
	}
	return entry ? entry->key : NULL;
}

// Names inputs that share a stem after the folders in which they differ.
static bool name_group(const struct named_input *inputs, size_t count, struct output_names *taken,
		       struct arena *arena, const char **stems)
{
	size_t common = common_folders(inputs, count);

	for (size_t i = 0; i < count; i++) {
		AUTO(free)
		char *stem = memory_format("%s%s", inputs[i].folders + common, inputs[i].stem);
		if (!stem)
			return false;
		for (char *slash = stem; (slash = strchr(slash, '/'));)
			*slash = '_';

		const char *claimed = claim(taken, shorten(stem));
		stems[inputs[i].index] = claimed ? arena_strdup(arena, claimed) : NULL;
		if (!stems[inputs[i].index])
			return false;
	}
	return true;
}

const char **output_names_choose_stems(const struct string_list *inputs, struct arena *arena)
{
	size_t count = inputs->count;
	SCOPED(output_names_release) struct output_names taken = { 0 };
	AUTO(free) struct named_input *named = memory_new(count, sizeof(*named));
	const char **stems = arena_new(arena, count, sizeof(*stems));
	if (!named || !stems)
		return NULL;

	for (size_t i = 0; i < count; i++) {
		named[i] = (struct named_input){ .path = inputs->items[i], .index = i };
		if (!split_path(&named[i], arena))
			return NULL;
	}
	array_sort(named, count, sizeof(*named), compare_inputs);

	// Inputs whose name is their own choose first, so that they keep it.
	for (int shared = 0; shared < 2; shared++) {
		for (size_t first = 0, end = 0; first < count; first = end) {
			while (end < count && !strcmp(named[end].stem, named[first].stem))
				end++;
			if ((end - first > 1) == shared &&
			    !name_group(named + first, end - first, &taken, arena, stems))
				return NULL;
		}
	}
	return stems;
}

const char *output_names_claim_process(struct output_names *taken, const char *process, int64_t pid)
{
	char part[MAX_PROCESS_PART_LENGTH + sizeof(".-9223372036854775808")];
	size_t length = 0;

	// Dots go too, so that no stem and process can spell the name of another pair.
	for (const char *at = *process ? process : "unknown";
	     *at && length < MAX_PROCESS_PART_LENGTH; at++)
		part[length++] =
			(char)(isalnum((unsigned char)*at) || strchr("+-", *at) ? *at : '_');
	snprintf(part + length, sizeof(part) - length, ".%" PRId64, pid);
	return claim(taken, part);
}
