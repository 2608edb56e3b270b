// GHC's symbols are "[package_]Module_name_info", with each part in its Z-encoding:
//
//     base_GHCziBase_zpzp_info      GHC.Base.++
#include <ctype.h>

#include "base/text.h"
#include "symbolize/mangling/schemes.h"

// The character for z or Z and `code`, or NUL.
static char unescape(char escape, char code)
{
	const char *codes = escape == 'z' ? "zabcdeghilmnpqrstuv" : "ZLRMNC";
	const char *meanings = escape == 'z' ? "z&|^$=>#.<-!+'\\/*_%" : "Z()[]:";
	const char *found = code ? strchr(codes, code) : NULL;

	return *(found ? meanings + (found - codes) : "");
}

// Tuples and characters by number stay as they are.
static bool decode(const char *at, const char *end, struct name_buffer *out)
{
	for (; at < end; at++) {
		char character = *at;
		if ((*at == 'z' || *at == 'Z') && !isdigit((unsigned char)at[1])) {
			character = unescape(at[0], at[1]);
			at++;
		}
		if (!character)
			return false;
		name_buffer_add(out, &character, 1);
	}
	return true;
}

static bool has_submodule(const char *module, const char *end)
{
	for (const char *at = module; (at = strstr(at, "zi")) && at < end; at += 2)
		if (isupper((unsigned char)at[2]))
			return true;
	return false;
}

bool haskell_demangle(const char *name, struct name_buffer *out)
{
	if (!text_ends_with(name, "_info") && !text_ends_with(name, "_slow"))
		return false;

	const char *end = strrchr(name, '_'), *dot = memrchr(name, '_', (size_t)(end - name));
	if (!dot)
		return false;

	const char *package_end = memchr(name, '_', (size_t)(dot - name));
	const char *module = package_end ? package_end + 1 : name;
	if (!isupper((unsigned char)*module) || strchr(module, '_') != dot || dot + 1 == end)
		return false;
	// C has names of this shape too, such as Tcl_get_info.
	if (!text_starts_with(name, "Main_") && !has_submodule(module, dot) &&
	    !text_starts_with(dot, "_zd"))
		return false;
	if (!decode(module, dot, out))
		return false;
	name_buffer_put(out, ".");
	return decode(dot + 1, end, out);
}
