// GNAT's names, which its exp_dbug.ads describes:
//
//     geo__area__2.17       geo.area      the numbers tell overloads and nested ones apart
//     geo__Oadd             geo."+"
//
// libiberty's ada_demangle() exits when memory runs out.
#include <ctype.h>

#include "base/text.h"
#include "symbolize/mangling/schemes.h"

static void put_part(struct name_buffer *out, const char *part, size_t size)
{
	static const char *const operators[][2] = {
		{ "Oabs", "\"abs\"" },	  { "Oand", "\"and\"" },  { "Omod", "\"mod\"" },
		{ "Onot", "\"not\"" },	  { "Oor", "\"or\"" },	  { "Orem", "\"rem\"" },
		{ "Oxor", "\"xor\"" },	  { "Oeq", "\"=\"" },	  { "One", "\"/=\"" },
		{ "Olt", "\"<\"" },	  { "Ole", "\"<=\"" },	  { "Ogt", "\">\"" },
		{ "Oge", "\">=\"" },	  { "Oadd", "\"+\"" },	  { "Osubtract", "\"-\"" },
		{ "Oconcat", "\"&\"" },	  { "Odivide", "\"/\"" }, { "Oexpon", "\"**\"" },
		{ "Omultiply", "\"*\"" },
	};

	name_buffer_put(out, out->size ? "." : "");
	for (size_t i = 0; *part == 'O' && i < COUNT_OF(operators); i++) {
		if (strlen(operators[i][0]) == size && !memcmp(part, operators[i][0], size)) {
			name_buffer_put(out, operators[i][1]);
			return;
		}
	}
	name_buffer_add(out, part, size);
}

bool ada_demangle_name(const char *name, struct name_buffer *out)
{
	if (text_starts_with(name, "_ada_"))
		name += 5;
	if (!islower((unsigned char)*name))
		return false;

	// X and some of b and n say in which bodies it is nested.
	const char *end = name + strcspn(name, ".$"),
		   *nesting = memrchr(name, 'X', (size_t)(end - name));
	if (nesting && nesting + 1 + strspn(nesting + 1, "bn") == end)
		end = nesting;
	while (name < end) {
		const char *next = memmem(name + 1, (size_t)(end - name - 1), "__", 2);
		if (!isdigit((unsigned char)*name))
			put_part(out, name, (size_t)((next ? next : end) - name));
		name = next ? next + 2 : end;
	}
	return true;
}
