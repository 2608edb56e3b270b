#include "symbolize/names.h"

#include "base/text.h"
#include "symbolize/demangle.h"

// pprof takes a name that equals its system name, and has such characters, for C++ that it should
// shorten, and cuts out all that is in round or angle brackets.
static bool pprof_would_rewrite(const char *name)
{
	return (strstr(name, "::") || strpbrk(name, "<>[]")) && strpbrk(name, "(<") &&
	       !strstr(name, ".<") && !strstr(name, "]).");
}

void frame_set_names(struct source_frame *frame, const char *name, const char *system_name)
{
	frame->name = name && *name ? name : "[unknown]";
	frame->system_name = system_name ? system_name : "";
	if (!strcmp(frame->name, frame->system_name) && pprof_would_rewrite(frame->name))
		frame->system_name = "";
}

struct source_frame *frame_new_verbatim(struct arena *arena, struct span name)
{
	const char *text = arena_copy(arena, name.data, name.size);
	bool is_recent;
	const char *readable = text ? demangle_linkage_name(text, arena, &is_recent) : NULL;
	struct source_frame frame = { .file = "" };

	frame_set_names(&frame, readable ? readable : text, text);
	return text ? arena_copy(arena, &frame, sizeof(frame)) : NULL;
}

static const char *shortened(const char *text, size_t length, struct arena *arena)
{
	return text[length] ? arena_copy(arena, text, length) : text;
}

const char *symbol_without_version(const char *symbol, struct arena *arena)
{
	size_t length = strnlen(symbol, MAX_NAME_SIZE);
	const char *version = memchr(symbol, '@', length);

	return shortened(symbol, version && version != symbol ? (size_t)(version - symbol) : length,
			 arena);
}

// The length without a final `suffix` and the number that may follow it.
static size_t without_suffix(const char *name, size_t length, const char *suffix)
{
	const char *dot = text_number_before(name, name + length, '.');
	const size_t end = dot ? (size_t)(dot - name) : length, size = strlen(suffix);

	return end > size && !memcmp(name + end - size, suffix, size) ? end - size : length;
}

// Compilers add these to the copies and parts that they make of a function, often several in a row.
static size_t without_clone_suffixes(const char *name, size_t length)
{
	static const char *const suffixes[] = { ".cold",       ".part",	    ".isra",
						".constprop",  ".lto_priv", ".llvm",
						".localalias", ".__uniq",   ".__part",
						".specialized" };

	for (size_t before = 0; before != length;) {
		before = length;
		for (size_t i = 0; i < COUNT_OF(suffixes); i++)
			length = without_suffix(name, length, suffixes[i]);
	}
	return length;
}

void frame_name_from_symbol(struct source_frame *frame, const char *symbol, struct arena *arena)
{
	const char *whole = symbol_without_version(symbol, arena), *plain = NULL;

	if (whole)
		whole = shortened(whole, without_suffix(whole, strlen(whole), ".cold"), arena);
	if (whole)
		plain = shortened(whole, without_clone_suffixes(whole, strlen(whole)), arena);

	const char *readable = plain ? demangle(plain, arena) : NULL;
	frame_set_names(frame, readable ? readable : plain, whole);
}

void frame_decode_ada(struct source_frame *frame, struct arena *arena)
{
	const char *readable = demangle_ada(frame->name, arena);

	if (readable)
		frame_set_names(frame, readable, frame->system_name);
}
