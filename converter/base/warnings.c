#include "base/warnings.h"

#include <string.h>

#include "base/lock.h"
#include "base/memory.h"

enum {
	DETAILS_SHOWN = 3
};

struct warning_detail {
	const struct warning_kind *kind;
	const char *text;
	uint64_t weight;
};

void warnings_init(struct warnings *warnings)
{
	*warnings = (struct warnings){ 0 };
	pthread_mutex_init(&warnings->mutex, NULL);
}

void warnings_release(struct warnings *warnings)
{
	warnings_clear(warnings);
	pthread_mutex_destroy(&warnings->mutex);
}

void warnings_add_weighted(struct warnings *warnings, const struct warning_kind *kind,
			   uint64_t weight, const char *text)
{
	AUTO(free) char *key = text ? memory_format("%s %s", kind->name, text) : NULL;
	if (!key)
		return;

	LOCK_SCOPE(&warnings->mutex);
	struct interned *entry = INTERNER_ADD_ENTRY(&warnings->details, key, strlen(key), NULL);
	struct warning_detail *detail = INTERNER_VALUE(&warnings->details, entry);
	if (detail)
		*detail = (struct warning_detail){ kind, entry->key + strlen(kind->name) + 1,
						   MAX(weight, detail->weight) };
}

void warnings_add(struct warnings *warnings, const struct warning_kind *kind, const char *format,
		  ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO(free) char *text = memory_vformat(format, arguments);
	va_end(arguments);
	warnings_add_weighted(warnings, kind, 0, text);
}

static bool has_kind(const struct warnings *warnings, const struct warning_kind *kind)
{
	for (size_t i = 0; i < warnings->details.count; i++) {
		if (INTERNER_AT(&warnings->details, i)->kind == kind)
			return true;
	}
	return false;
}

void warnings_add_all(struct warnings *into, const struct warnings *from, size_t limit)
{
	for (size_t i = 0; i < from->details.count; i++) {
		const struct warning_detail *detail = INTERNER_AT(&from->details, i);
		if (into->details.count < limit || !has_kind(into, detail->kind))
			warnings_add_weighted(into, detail->kind, detail->weight, detail->text);
	}
}

void warnings_clear(struct warnings *warnings)
{
	interner_release(&warnings->details.table);
}

static int compare_details(const void *left, const void *right)
{
	const struct warning_detail *a = left, *b = right;

	RETURN_IF_ORDERED(COMPARE(a->kind->is_advice, b->kind->is_advice));
	RETURN_IF_ORDERED(strcmp(a->kind->name, b->kind->name));
	RETURN_IF_ORDERED(COMPARE(b->weight, a->weight));
	return strcmp(a->text, b->text);
}

static const char *compose(struct arena *arena, const struct warning_detail *details, size_t count)
{
	const struct warning_kind *kind = details->kind;
	const char *text = arena_format(arena, "%s", details[0].text);

	for (size_t i = 1; text && i < MIN(count, DETAILS_SHOWN); i++)
		text = arena_format(arena, "%s, %s", text, details[i].text);
	if (text && count > DETAILS_SHOWN)
		text = arena_format(arena, "%s and %zu more", text, count - DETAILS_SHOWN);
	if (text && kind->cause)
		text = arena_format(arena, "%s: %s", kind->cause, text);
	if (text && kind->remedy)
		text = arena_format(arena, "%s: %s", text, kind->remedy);
	return text;
}

struct warning *warnings_summarize(struct warnings *warnings, struct arena *arena, size_t *count)
{
	LOCK_SCOPE(&warnings->mutex);
	size_t total = warnings->details.count;
	AUTO(free) struct warning_detail *details = memory_new(total, sizeof(*details));
	struct warning *summary = arena_new(arena, total, sizeof(*summary));

	*count = 0;
	if (!details || !summary)
		return NULL;
	for (size_t i = 0; i < total; i++)
		details[i] = *INTERNER_AT(&warnings->details, i);
	array_sort(details, total, sizeof(*details), compare_details);

	for (size_t first = 0, end = 0; first < total; first = end) {
		const struct warning_kind *kind = details[first].kind;
		while (end < total && !strcmp(details[end].kind->name, kind->name))
			end++;
		const char *message = compose(arena, &details[first], end - first);
		if (!message)
			return NULL;
		summary[(*count)++] = (struct warning){ kind, end - first, message };
	}
	return summary;
}
