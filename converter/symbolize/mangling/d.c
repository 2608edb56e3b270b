// D, by the grammar in its specification's "Application Binary Interface".
//
// libiberty's dlang_demangle() exits when memory runs out, and has no bound on its work.
//
//     _D 3app __T 4Grid Td Vii3 Z Qm 4step M x F d Z d       app.Grid!(double, 3).step
#include "base/text.h"
#include "symbolize/mangling/scanner.h"
#include "symbolize/mangling/schemes.h"

enum {
	MAX_STEPS = 1 << 17 // back-references are read again each time
};

struct parser {
	struct scanner in;
	const char *name;
	struct name_buffer *out;
	unsigned steps;
};

struct identifier {
	const char *text;
	size_t size;
};

static void type(struct parser *p);
static void qualified_name(struct parser *p);

static void put(struct parser *p, const char *text)
{
	name_buffer_put(p->out, text);
}

static bool descend(struct parser *p)
{
	if (++p->steps > MAX_STEPS || p->out->has_overflowed)
		scanner_fail(&p->in);
	return scanner_descend(&p->in);
}

static void unwritten(struct parser *p, void (*production)(struct parser *p))
{
	const size_t size = p->out->size;

	production(p);
	p->out->size = size;
}

static void copy_any(struct parser *p, const char *characters)
{
	const size_t size = strspn(p->in.at, characters);

	name_buffer_add(p->out, p->in.at, size);
	p->in.at += size;
}

static void reverse(char *first, char *end)
{
	for (; end - first > 1; first++) {
		const char kept = *first;
		*first = *--end;
		*end = kept;
	}
}

// Reads a type that is mangled after what has been written since `start`, but is shown before it.
static void type_in_front(struct parser *p, size_t start)
{
	char *first = p->out->text + start, *middle = p->out->text + p->out->size;

	type(p);
	reverse(first, middle);
	reverse(middle, p->out->text + p->out->size);
	reverse(first, p->out->text + p->out->size);
}

// Q and a distance in base 26, whose last digit is a small letter. Returns where it leads.
static const char *back_reference(const struct parser *p, struct scanner *in)
{
	const char *from = in->at++;
	size_t distance = 0;

	while (isupper((unsigned char)*in->at) && distance < MAX_NAME_NUMBER)
		distance = distance * 26 + (size_t)(*in->at++ - 'A');
	if (islower((unsigned char)*in->at)) {
		distance = distance * 26 + (size_t)(*in->at++ - 'a');
		if (distance && distance <= (size_t)(from - p->name))
			return from - distance;
	}
	scanner_fail(in);
	return "";
}

// What comes next, through any back-reference.
static char peek(const struct parser *p)
{
	struct scanner ahead = p->in;

	return *(*ahead.at == 'Q' ? back_reference(p, &ahead) : ahead.at);
}

static struct identifier identifier(struct parser *p)
{
	struct scanner there = { 0 }, *in = &p->in;

	if (*in->at == 'Q') {
		there.at = back_reference(p, in);
		in = &there;
	}

	const size_t size = scanner_take(in, "0") ? 0 : scanner_number(in);
	const char *text = scanner_text(in, size);
	if (!text)
		scanner_fail(&p->in);
	return (struct identifier){ text ? text : "", text ? size : 0 };
}

static bool identifier_is(struct identifier name, const char *text, size_t size)
{
	return name.size == size && !memcmp(name.text, text, size);
}

// From the calling convention to the end of the parameters. Attributes are not shown.
static void parameters(struct parser *p)
{
	static const char *const classes[][2] = {
		{ "M", "scope " }, { "Nk", "return " }, { "M", "scope " }, { "I", "in " },
		{ "J", "out " },   { "K", "ref " },	{ "L", "lazy " },
	};
	struct scanner *in = &p->in;

	scanner_text(in, 1);
	while (in->at[0] == 'N' && in->at[1] && strchr("abcdefijlm", in->at[1]))
		in->at += 2;
	put(p, "(");
	for (bool is_first = true; *in->at && !scanner_sees(in, "XYZ"); is_first = false) {
		put(p, is_first ? "" : ", ");
		for (size_t i = 0; i < COUNT_OF(classes); i++)
			if (scanner_take(in, classes[i][0]))
				put(p, classes[i][1]);
		type(p);
	}
	put(p, *in->at == 'Z' ? ")" : "...)");
	scanner_text(in, 1);
}

static void skip_modifiers(struct scanner *in)
{
	while (scanner_take(in, "x") || scanner_take(in, "y") || scanner_take(in, "O") ||
	       scanner_take(in, "Ng"))
		;
}

static bool modified_type(struct parser *p)
{
	static const char *const modifiers[][2] = {
		{ "x", "const(" },  { "y", "immutable(" }, { "O", "shared(" },
		{ "Ng", "inout(" }, { "Nh", "__vector(" },
	};

	for (size_t i = 0; i < COUNT_OF(modifiers); i++) {
		if (scanner_take(&p->in, modifiers[i][0])) {
			put(p, modifiers[i][1]);
			type(p);
			put(p, ")");
			return true;
		}
	}
	return false;
}

static void basic_type(struct parser *p)
{
	static const char *const from_a_to_w[] = {
		"char",	 "bool",	 "creal",  "double",  "real",	"float",
		"byte",	 "ubyte",	 "int",	   "ireal",   "uint",	"long",
		"ulong", "typeof(null)", "ifloat", "idouble", "cfloat", "cdouble",
		"short", "ushort",	 "wchar",  "void",    "dchar",
	};
	struct scanner *in = &p->in;

	if (*in->at >= 'a' && *in->at <= 'w')
		put(p, from_a_to_w[*in->at++ - 'a']);
	else if (scanner_take(in, "zi") || scanner_take(in, "zk"))
		put(p, in->at[-1] == 'i' ? "cent" : "ucent");
	else if (scanner_take(in, "Nn"))
		put(p, "noreturn");
	else
		scanner_fail(in);
}

static void type(struct parser *p)
{
	struct scanner *in = &p->in;
	const size_t start = p->out->size;

	if (!descend(p))
		return;
	if (*in->at == 'Q') {
		const char *target = back_reference(p, in), *after = in->at;
		in->at = target;
		type(p);
		in->at = in->failed ? "" : after;
	} else if (scanner_take(in, "A") || scanner_take(in, "P")) {
		put(p, in->at[-1] == 'A' ? "[]" : "*");
		type_in_front(p, start);
	} else if (scanner_take(in, "G") || scanner_take(in, "H")) {
		put(p, "[");
		if (in->at[-1] == 'G')
			copy_any(p, "0123456789");
		else
			type(p);
		put(p, "]");
		type_in_front(p, start);
	} else if (scanner_sees(in, "FUWRY")) {
		parameters(p);
		type_in_front(p, start);
	} else if (scanner_take(in, "D")) {
		skip_modifiers(in);
		type(p);
		put(p, " delegate");
	} else if (scanner_sees(in, "CSET")) {
		in->at++;
		qualified_name(p);
	} else if (*in->at == 'B') { // a tuple
		parameters(p);
	} else if (!modified_type(p)) {
		basic_type(p);
	}
	in->depth--;
}

static void string_value(struct parser *p)
{
	const size_t size = scanner_number(&p->in);

	scanner_expect(&p->in, "_");
	put(p, "\"");
	const char *digits = scanner_text(&p->in, 2 * size);
	for (size_t i = 0; digits && i < size; i++) {
		char text[] = { '\\', 'x', digits[2 * i], digits[2 * i + 1], '\0' };
		const char byte = (char)strtoul(text + 2, NULL, 16);
		if (byte >= ' ' && byte <= '~')
			name_buffer_add(p->out, &byte, 1);
		else
			put(p, text);
	}
	put(p, "\"");
}

static void float_value(struct parser *p)
{
	struct scanner *in = &p->in;

	if (scanner_take(in, "NAN")) {
		put(p, "NaN");
		return;
	}
	put(p, scanner_take(in, "N") ? "-" : "");
	if (scanner_take(in, "INF")) {
		put(p, "Inf");
		return;
	}

	const char *leading = scanner_text(in, 1);
	put(p, "0x");
	name_buffer_add(p->out, leading, leading ? 1 : 0);
	put(p, ".");
	copy_any(p, "0123456789ABCDEF");
	scanner_expect(in, "P");
	put(p, scanner_take(in, "N") ? "p-" : "p");
	copy_any(p, "0123456789");
}

// As the argument of a template: a qualified name, or a whole mangled one.
static void symbol(struct parser *p)
{
	const bool is_whole = scanner_take(&p->in, "_D");

	qualified_name(p);
	if (is_whole && !scanner_take(&p->in, "Z")) {
		scanner_take(&p->in, "M");
		unwritten(p, type);
	}
}

// `kind` is the first letter of its type.
static void value(struct parser *p, char kind)
{
	struct scanner *in = &p->in;

	if (!descend(p))
		return;

	const char letter = *in->at++;
	if (letter == 'n') {
		put(p, "null");
	} else if (letter == 'i' && kind == 'b') {
		put(p, scanner_number(in) ? "true" : "false");
	} else if (letter == 'i' || letter == 'N') {
		put(p, letter == 'N' ? "-" : "");
		copy_any(p, "0123456789");
	} else if (letter == 'e') {
		float_value(p);
	} else if (strchr("awd", letter)) {
		string_value(p);
	} else if (letter == 'A' || letter == 'S') {
		const size_t count = scanner_number(in) * (kind == 'H' ? 2 : 1);
		put(p, letter == 'A' ? "[" : "(");
		for (size_t i = 0; i < count && !in->failed; i++) {
			put(p, !i ? "" : kind == 'H' && i % 2 ? ":" : ", ");
			value(p, '\0');
		}
		put(p, letter == 'A' ? "]" : ")");
	} else if (letter == 'f') {
		symbol(p);
	} else {
		scanner_fail(in);
	}
	in->depth--;
}

static void template_arguments(struct parser *p)
{
	struct scanner *in = &p->in;

	put(p, "!(");
	for (bool is_first = true; scanner_has_item(in, "Z"); is_first = false) {
		put(p, is_first ? "" : ", ");
		scanner_take(in, "H"); // it matched a specialization
		if (scanner_take(in, "T")) {
			type(p);
		} else if (scanner_take(in, "V")) {
			const char kind = peek(p);
			unwritten(p, type);
			value(p, kind);
		} else if (scanner_take(in, "S")) {
			symbol(p);
		} else {
			scanner_expect(in, "X"); // mangled for another language
			const struct identifier foreign = identifier(p);
			name_buffer_add(p->out, foreign.text, foreign.size);
		}
	}
	put(p, ")");
}

static bool sees_instance(const struct parser *p)
{
	return text_starts_with(p->in.at, "__T") || text_starts_with(p->in.at, "__U");
}

// A function's parameters follow its name, even amid a longer one.
static void skip_signature(struct parser *p)
{
	struct scanner ahead = p->in;

	if (scanner_take(&ahead, "M"))
		skip_modifiers(&ahead);
	if (scanner_sees(&ahead, "FUWR")) {
		p->in = ahead;
		unwritten(p, parameters);
	}
}

static void qualified_name(struct parser *p)
{
	const size_t start = p->out->size;
	struct identifier template = { "", 0 }; // the last part, if that was one

	if (!descend(p))
		return;
	do {
		const bool is_instance = sees_instance(p);
		p->in.at += is_instance ? 3 : 0;

		// A template's member of the same name goes without saying.
		const struct identifier name = identifier(p);
		if (is_instance ||
		    (name.size && !identifier_is(name, template.text, template.size))) {
			put(p, p->out->size > start ? "." : "");
			if (identifier_is(name, "__ctor", 6) || identifier_is(name, "__dtor", 6))
				put(p, name.text[2] == 'c' ? "this" : "~this");
			else
				name_buffer_add(p->out, name.text, name.size);
		}
		template = is_instance ? name : (struct identifier){ "", 0 };
		if (is_instance)
			template_arguments(p);
		skip_signature(p);
	} while (sees_instance(p) || isdigit((unsigned char)peek(p)));
	p->in.depth--;
}

bool d_demangle(const char *name, struct name_buffer *out)
{
	struct parser p = { .in.at = name, .name = name, .out = out };

	if (!scanner_take(&p.in, "_D") || strnlen(name, MAX_MANGLED_SIZE + 1) > MAX_MANGLED_SIZE)
		return false;
	if (!strcmp(p.in.at, "main")) {
		put(&p, "D main");
		return true;
	}
	// A thunk goes by the function that it leads to: _DThn<offset>_ in LDC, _DTi<offset>_D in
	// GDC.
	if (scanner_take(&p.in, "Thn") || scanner_take(&p.in, "Ti")) {
		scanner_number(&p.in);
		scanner_expect(&p.in, "_");
		scanner_take(&p.in, "D");
		put(&p, "thunk to ");
	}
	qualified_name(&p);
	return !p.in.failed && *p.in.at; // its type follows
}
