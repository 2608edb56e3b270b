// Both of Rust's schemes. libiberty reads them; this bounds its work, and decodes what it leaves.
#include <ctype.h>
#include <errno.h>
#include <libiberty/demangle.h>

#include "base/shortage.h"
#include "base/text.h"
#include "symbolize/mangling/schemes.h"

// libiberty reads `copy`, which differs from `name` where it has to be held back.
struct job {
	const char *name;
	size_t size;
	struct name_buffer *out;
	char copy[MAX_MANGLED_SIZE + 1];
};

// Back-references can make the text endless. Once there is too much, the rest of the name is
// blanked, which libiberty takes for an error.
static void append(const char *text, size_t size, void *context)
{
	struct job *job = context;
	const uintptr_t offset = (uintptr_t)text - (uintptr_t)job->copy;

	name_buffer_add(job->out, offset < job->size ? job->name + offset : text, size);
	if (job->out->has_overflowed && *job->copy)
		memset(job->copy, 0, job->size);
}

// After F or D, "G<number>_" binds that many lifetimes, and libiberty counts to it whatever
// happens. No program has over 62, so more digits are part of an identifier, or else crafted. With
// a small g, they can only be the former.
static void hide_large_binders(char *name)
{
	for (char *at = name; (at = strchr(at, 'G')); at++)
		if ((at[-1] == 'F' || at[-1] == 'D') && isalnum((unsigned char)at[1]) &&
		    isalnum((unsigned char)at[2]))
			*at = 'g';
}

static size_t encode_utf8(unsigned long code_point, char *to)
{
	const size_t following =
		(size_t)(code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);

	to[0] = (char)((following ? 0xff80U >> following : 0) | code_point >> 6 * following);
	for (size_t i = 1; i <= following; i++)
		to[i] = (char)(0x80 | (code_point >> 6 * (following - i) & 0x3f));
	return following + 1;
}

// Decodes the escape at `*from`, if it is one, and returns how much that wrote.
static size_t decode_escape(const char **from, char *to)
{
	static const char *const escapes[][2] = {
		{ "$SP$", "@" }, { "$BP$", "*" }, { "$RF$", "&" }, { "$LT$", "<" }, { "$GT$", ">" },
		{ "$LP$", "(" }, { "$RP$", ")" }, { "$C$", "," },  { "..", "::" },
	};

	for (size_t i = 0; i < COUNT_OF(escapes); i++) {
		if (text_starts_with(*from, escapes[i][0])) {
			*from += strlen(escapes[i][0]);
			return (size_t)((char *)mempcpy(to, escapes[i][1], strlen(escapes[i][1])) -
					to);
		}
	}

	const size_t digits =
		text_starts_with(*from, "$u") ? strspn(*from + 2, "0123456789abcdef") : 0;
	const unsigned long code_point = digits ? strtoul(*from + 2, NULL, 16) : 0;
	if (code_point < ' ' || code_point > 0x10ffff || (*from)[2 + digits] != '$')
		return 0;
	*from += digits + 3;
	return encode_utf8(code_point, to);
}

// At the first escape of a character beyond ASCII, libiberty leaves the rest of an identifier as it
// is.
static void decode_remaining_escapes(struct name_buffer *out)
{
	char *to = strstr(name_buffer_string(out), "$u");

	if (!to)
		return;
	for (const char *from = to; *from;) {
		const size_t written = decode_escape(&from, to);
		if (!written)
			*to++ = *from++;
		to += written;
	}
	out->size = (size_t)(to - out->text);
}

bool rust_demangle_name(const char *name, struct name_buffer *out)
{
	const bool is_legacy = text_starts_with(name, "_ZN");
	struct job job; // too large to zero

	if (is_legacy ? !strstr(name, "17h") : !text_starts_with(name, "_R"))
		return false;
	job.name = name;
	job.size = strnlen(name, MAX_MANGLED_SIZE + 1);
	job.out = out;
	if (job.size > MAX_MANGLED_SIZE)
		return false;
	memcpy(job.copy, name, job.size + 1);
	if (!is_legacy)
		hide_large_binders(job.copy);

	errno = 0;
	const bool is_rust = rust_demangle_callback(job.copy, 0, append, &job);
	shortage_note(errno); // it allocates to decode Punycode
	if (is_rust && is_legacy)
		decode_remaining_escapes(out);
	return is_rust;
}
