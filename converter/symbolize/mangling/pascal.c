// Free Pascal's symbols, in which the types of parameters follow a routine's name:
//
//     SYSUTILS_$$_TRIM$ANSISTRING$$ANSISTRING        SYSUTILS.TRIM
//     P$GAME$_$TGRID_$__$$_STEP$LONGINT              GAME.TGRID.STEP
#include "base/text.h"
#include "symbolize/mangling/schemes.h"

// An operator's name starts with $.
static void put_part(struct name_buffer *out, const char *part, const char *limit)
{
	const char *end = memchr(part + 1, '$', (size_t)(limit - part - 1));

	if (end && text_starts_with(end - 1, "_$_"))
		end--;
	name_buffer_put(out, out->size ? "." : "");
	name_buffer_add(out, part, (size_t)((end ? end : limit) - part));
}

bool pascal_demangle(const char *name, struct name_buffer *out)
{
	const char *last = strstr(name, "_$$_");

	if (!last || !last[4] || *name == '$')
		return false;

	// Data has a prefix, as in "VMT_$".
	const char *first = strchr(name, '$');
	if (first[-1] == '_' && first != last + 1)
		return false;
	for (const char *at = name + (text_starts_with(name, "P$") ? 2 : 0); at && at < last;) {
		put_part(out, at, last);
		// The unit ends with "$_$", and each class with "_$_".
		const char *separator = at <= name + 2 ? "$_$" : "_$_";
		at = strstr(at, separator);
		at = at ? at + 3 : NULL;
	}
	put_part(out, last + 4, last + strlen(last));
	return true;
}
