// libiberty parses a name into a tree and prints that. Parts of the tree are shared, so a short
// name can take years to print, and libiberty cannot be stopped. Between the two steps we therefore
// add up what printing can cost at most.
#include <errno.h>
#include <libiberty/demangle.h>

#include "base/shortage.h"
#include "base/text.h"
#include "symbolize/mangling/cxx_rewrite.h"
#include "symbolize/mangling/scanner.h"
#include "symbolize/mangling/schemes.h"

enum {
	MAX_PRINTING_STEPS = 1 << 20,
	MAX_PRINTING_DEPTH = 1024, // libiberty's own
	// The printer puts on the stack 16 bytes for each template times each such reference.
	MAX_TEMPLATES_TIMES_REFERENCES = 1 << 16,
	MAX_GUESSES = 8,
};

struct cost {
	uint64_t steps;
	uint64_t argument_steps; // of the dearest thing that a template parameter can stand for
	uint64_t longest_list;	 // and so the longest pack
	uint64_t templates, references; // the latter to template parameters
};

// Either may be NULL.
struct children {
	const struct demangle_component *left, *right;
};

static struct children children_of(const struct demangle_component *node)
{
	switch (node->type) {
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_CHARACTER:
	case DEMANGLE_COMPONENT_NUMBER:
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
	case DEMANGLE_COMPONENT_FIXED_TYPE:
		return (struct children){ 0 };
	case DEMANGLE_COMPONENT_CTOR:
		return (struct children){ .left = node->u.s_ctor.name };
	case DEMANGLE_COMPONENT_DTOR:
		return (struct children){ .left = node->u.s_dtor.name };
	case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
		return (struct children){ .left = node->u.s_extended_operator.name };
	case DEMANGLE_COMPONENT_LAMBDA:
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		return (struct children){ .left = node->u.s_unary_num.sub };
	default:
		return (struct children){ node->u.s_binary.left, node->u.s_binary.right };
	}
}

static uint64_t list_length(const struct demangle_component *list)
{
	uint64_t length = 0;

	for (; list && list->type == DEMANGLE_COMPONENT_TEMPLATE_ARGLIST; length++)
		list = list->u.s_binary.right;
	return length;
}

static void add_cost(struct cost *cost, const struct demangle_component *node, unsigned depth)
{
	if (depth > MAX_PRINTING_DEPTH)
		cost->steps = MAX_PRINTING_STEPS + 1;
	if (!node || cost->steps > MAX_PRINTING_STEPS)
		return;

	const uint64_t before = ++cost->steps;
	const struct children children = children_of(node);
	const struct demangle_component *left = children.left, *right = children.right;

	switch (node->type) {
	case DEMANGLE_COMPONENT_NAME:
		cost->steps += (uint64_t)node->u.s_name.len / 8;
		return;
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
		cost->steps += cost->argument_steps;
		return;
	case DEMANGLE_COMPONENT_TEMPLATE: // the arguments first: a conversion's type refers to them
		cost->templates++;
		cost->longest_list = MAX(cost->longest_list, list_length(right));
		add_cost(cost, right, depth + 1);
		add_cost(cost, left, depth + 1);
		return;
	case DEMANGLE_COMPONENT_TEMPLATE_ARGLIST:
		cost->longest_list = MAX(cost->longest_list, list_length(left));
		break;
	case DEMANGLE_COMPONENT_CONVERSION:
		cost->argument_steps = cost->steps;
		break;
	case DEMANGLE_COMPONENT_REFERENCE:
	case DEMANGLE_COMPONENT_RVALUE_REFERENCE:
		cost->references += left && left->type == DEMANGLE_COMPONENT_TEMPLATE_PARAM;
		break;
	default:
		break;
	}
	add_cost(cost, left, depth + 1);
	if (node->type == DEMANGLE_COMPONENT_TYPED_NAME) // a function, before its signature
		cost->argument_steps = MAX(cost->argument_steps, cost->steps - before);
	else if (node->type == DEMANGLE_COMPONENT_PACK_EXPANSION)
		cost->steps += (cost->steps - before) * (cost->longest_list + 1);
	add_cost(cost, right, depth + 1);
}

static bool is_cheap_to_print(const struct demangle_component *tree)
{
	struct cost cost = { 0 };

	add_cost(&cost, tree, 0);
	return cost.steps <= MAX_PRINTING_STEPS &&
	       cost.templates * cost.references <= MAX_TEMPLATES_TIMES_REFERENCES;
}

// In a conversion operator, the parser guesses whose the arguments after a template parameter are,
// and reads them again if it was wrong. Such guesses can nest.
static bool is_cheap_to_parse(const char *name)
{
	size_t guesses = 0;

	for (const char *at = strstr(name, "cv"); at && (at = strchr(at, 'T'));) {
		at += strspn(at + 1, "0123456789") + 1;
		guesses += text_starts_with(at, "_I");
	}
	return guesses <= MAX_GUESSES;
}

// The length of the parameter list and qualifiers at `text`, if a local name follows them.
static size_t enclosing_parameters(const char *text)
{
	static const char *const qualifiers[] = { " const", " volatile", " &&", " &" };
	const char *at = text;

	if (text_starts_with(text, "(anonymous namespace)"))
		return 0;
	for (size_t depth = 0; *at;) {
		depth += (size_t)((*at == '(') - (*at == ')'));
		at++;
		if (!depth)
			break;
	}
	for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
		if (text_starts_with(at, qualifiers[i]))
			at += strlen(qualifiers[i]);
	return text_starts_with(at, "::") ? (size_t)(at - text) : 0;
}

// libiberty leaves them on the function around a local name, as in "f(int)::Local::run".
static size_t drop_enclosing_parameters(char *text)
{
	char *to = text;

	for (const char *from = text; *from;) {
		if (*from == '(' && to > text && to[-1] != ' ' && to[-1] != '<')
			from += enclosing_parameters(from);
		*to++ = *from++;
	}
	return (size_t)(to - text);
}

static void append(const char *text, size_t size, void *out)
{
	name_buffer_add(out, text, size);
}

enum outcome {
	PRINTED,
	UNREADABLE,
	TOO_LARGE,
};

static enum outcome print(const char *name, struct name_buffer *out)
{
	AUTO(free) void *memory = NULL;

	if (!is_cheap_to_parse(name))
		return TOO_LARGE;
	errno = 0;

	struct demangle_component *tree =
		cplus_demangle_v3_components(name, DMGL_NO_RECURSE_LIMIT, &memory);
	if (!tree) {
		shortage_note(errno);
		return UNREADABLE;
	}
	if (!is_cheap_to_print(tree))
		return TOO_LARGE;
	name_buffer_clear(out);
	if (!cplus_demangle_print_callback(DMGL_NO_RECURSE_LIMIT, tree, append, out))
		return UNREADABLE;
	return out->has_overflowed ? TOO_LARGE : PRINTED;
}

// How to read "sr" before a digit depends on a field that cplus_demangle_v3_components(), in
// libiberty's cp-demint.c, leaves uninitialized. A rewritten name has no such thing.
static bool has_bare_qualifier(const char *name)
{
	for (const char *at = name; (at = strstr(at, "sr")); at += 2)
		if (isdigit((unsigned char)at[2]))
			return true;
	return false;
}

static bool print_rewritten(const char *name, enum cxx_dialect dialect, struct name_buffer *out,
			    bool *is_recent)
{
	struct name_buffer rewritten;

	return cxx_rewrite(name, dialect, &rewritten, is_recent) &&
	       print(name_buffer_string(&rewritten), out) == PRINTED;
}

bool cxx_demangle(const char *name, struct name_buffer *out, bool *is_recent)
{
	if (!text_starts_with(name, "_Z"))
		return false;

	*is_recent = strnlen(name, MAX_MANGLED_SIZE + 1) > MAX_MANGLED_SIZE;
	if (!*is_recent && !has_bare_qualifier(name)) {
		const enum outcome outcome = print(name, out);
		if (outcome == PRINTED) {
			out->size = drop_enclosing_parameters(name_buffer_string(out));
			return true;
		}
		*is_recent = outcome == UNREADABLE;
	}
	return print_rewritten(name, CXX_CLANG, out, is_recent) ||
	       print_rewritten(name, CXX_GCC, out, is_recent);
}
