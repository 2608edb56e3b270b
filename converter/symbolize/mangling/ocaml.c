// OCaml's compilers have parted a module from its function in three ways:
//
//     up to 5.0       camlStdlib__List__map_123     an odd character is $ and two hex digits
//     from 5.1        camlStdlib__List.map_123      the same
//     some from 5.3   camlStdlib__List$map_123      it is $$ and the digits
//
// The number changes with any edit above the function, so only an anonymous one keeps it.
#include <ctype.h>

#include "base/text.h"
#include "symbolize/mangling/schemes.h"

// Where the module ends, unless the name has the oldest form.
static const char *find_separator(const char *name)
{
	const char *dot = strchr(name, '.'), *dollar = strchr(name, '$'), *last_part = name;

	if (dot || !dollar)
		return dot;
	for (const char *at = name; (at = strstr(at, "__")) && at < dollar; at += 2)
		last_part = at + 2;
	return isupper((unsigned char)*last_part) ? dollar : NULL;
}

static const char *before_number(const char *start, const char *end)
{
	return text_number_before(start, end, '_') ?: end;
}

// Flambda 2 ends a name with two numbers and "_code".
static const char *before_stamp(const char *name)
{
	const char *end = name + strlen(name),
		   *last = text_ends_with(name, "_code") ? end - 5 : end;
	const char *stamp = before_number(name, last);

	if (stamp == last || stamp - 1 == strstr(name, "__")) // data may have just a number
		return end;
	return last == end ? stamp : before_number(name, stamp);
}

static bool is_anonymous(struct name_buffer *out)
{
	return text_ends_with(name_buffer_string(out), ".fun");
}

bool ocaml_demangle(const char *name, struct name_buffer *out)
{
	if (!text_starts_with(name, "caml") || !isupper((unsigned char)name[4]))
		return false;
	name += 4;

	const char *separator = find_separator(name), *end = before_stamp(name);
	const char *escape = separator && *separator == '$' ? "$$" : "$";
	if (!separator && !strstr(name, "__"))
		return false;
	for (const char *at = name; at < end;) {
		const char *digits = at + strlen(escape);
		if (at == separator ||
		    (at + 1 < (separator ? separator : end) && text_starts_with(at, "__"))) {
			name_buffer_put(out, ".");
			at += at == separator ? 1 : 2;
		} else if (text_starts_with(at, escape) &&
			   strspn(digits, "0123456789abcdef") >= 2 && *digits != '0') {
			const char byte =
				(char)strtoul((char[]){ digits[0], digits[1], '\0' }, NULL, 16);
			name_buffer_add(out, &byte, 1);
			at = digits + 2;
		} else {
			name_buffer_add(out, at++, 1);
		}
	}
	if (is_anonymous(out))
		name_buffer_put(out, end);
	return true;
}
