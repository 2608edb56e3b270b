#include "events/listing.h"

#include <string.h>

#include "base/memory.h"

enum {
	WORDS_SHOWN = 60
};

static int compare_words(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

const char *listing_of(const struct interner *words, struct arena *arena)
{
	AUTO(free) const char **sorted = memory_new(words->count, sizeof(*sorted));
	if (!sorted)
		return NULL;

	for (size_t i = 0; i < words->count; i++)
		sorted[i] = words->items[i]->key;
	array_sort(sorted, words->count, sizeof(*sorted), compare_words);

	const char *text = words->count ? "" : "none";
	for (size_t i = 0; text && i < MIN(words->count, WORDS_SHOWN); i++)
		text = arena_format(arena, "%s%s%s", text, i ? ", " : "", sorted[i]);
	if (text && words->count > WORDS_SHOWN)
		text = arena_format(arena, "%s and %zu more", text, words->count - WORDS_SHOWN);
	return text;
}
