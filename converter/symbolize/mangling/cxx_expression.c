// Expressions. Nearly all are in constraints and signatures, where only their candidates matter.
#include "base/text.h"
#include "symbolize/mangling/cxx_rewriter.h"

// The operands of most operators: (e)xpression, (t)ype, (n)ame, (o)perator, and lists up to an E of
// (E)xpressions or template (A)rguments.
static const struct {
	const char *codes, *operands;
} operators[] = {
	{ "tr", "" },
	{ "ps ng ad de co nt sz az nx te tw dl da sp sZ aw gs", "e" },
	{ "pl mi ml dv rm an or eo aS pL mI mL dV rM aN oR eO ls rs lS rS", "ee" },
	{ "eq ne lt gt le ge ss aa oo cm pm pt dt ds ix dx sy", "ee" },
	{ "qu dX", "eee" },
	{ "st at ti", "t" },
	{ "dc sc cc rc", "te" },
	{ "cl cp il pi", "E" },
	{ "tl", "tE" },
	{ "di", "ne" },
	{ "fl fr", "oe" },
	{ "fL fR", "oee" },
	{ "sP", "A" },
};

static const char *operands_of(const char *code)
{
	for (size_t i = 0; i < COUNT_OF(operators); i++)
		for (const char *known = operators[i].codes; *known; known += known[2] ? 3 : 2)
			if (known[0] == code[0] && known[1] == code[1])
				return operators[i].operands;
	return NULL;
}

static void operation(struct rewriter *r)
{
	const char *operands = operands_of(r->in.at);

	if (!operands) {
		scanner_fail(&r->in);
		return;
	}
	rewrite_bytes(r, 2);
	for (; *operands; operands++) {
		if (*operands == 'e')
			rewrite_expression(r);
		else if (*operands == 't')
			rewrite_type(r);
		else if (*operands == 'n')
			rewrite_source_name(r);
		else if (*operands == 'o')
			rewrite_operator_name(r);
		else
			rewrite_list(r,
				     *operands == 'E' ? rewrite_expression : rewrite_template_arg);
	}
}

static void simple_id(struct rewriter *r)
{
	rewrite_source_name(r);
	while (rewrite_token(r, "B"))
		rewrite_source_name(r);
	rewrite_template_args(r);
}

static void base_unresolved_name(struct rewriter *r)
{
	const bool is_destructor = rewrite_token(r, "dn");

	if (scanner_sees_digit(&r->in)) {
		simple_id(r);
	} else if (is_destructor) {
		rewrite_type(r);
	} else {
		rewrite_token(r, "on");
		rewrite_operator_name(r);
		rewrite_template_args(r);
	}
}

// What follows "sr". gcc writes a type, whose parts are candidates. clang writes a list of names
// that are not, which for libiberty becomes a nested name.
static void qualified_unresolved_name(struct rewriter *r)
{
	struct scanner *in = &r->in;
	const bool has_leading_type = *in->at == 'N' && !isdigit((unsigned char)in->at[1]) &&
				      !text_starts_with(in->at, "NSt");

	if (r->dialect == CXX_CLANG && (has_leading_type || scanner_sees_digit(in))) {
		name_buffer_put(r->out, "N");
		if (scanner_take(in, "N")) {
			rewrite_type_as_prefix(r);
			rewrite_template_args(r);
		}
		rewrite_list(r, simple_id);
	} else {
		rewrite_type(r);
	}
	base_unresolved_name(r);
}

static void requirement(struct rewriter *r)
{
	if (rewrite_token(r, "T")) {
		rewrite_type(r);
	} else if (rewrite_token(r, "Q")) {
		rewrite_expression(r);
	} else if (rewrite_token(r, "X")) {
		rewrite_expression(r);
		rewrite_token(r, "N");
		if (rewrite_token(r, "R"))
			rewrite_name(r);
	} else {
		scanner_fail(&r->in);
	}
}

static void list_up_to_underscore(struct rewriter *r, void (*item)(struct rewriter *r))
{
	while (scanner_has_item(&r->in, "_"))
		item(r);
	name_buffer_put(r->out, "_");
}

static void literal(struct rewriter *r)
{
	if (rewrite_token(r, "_Z") || rewrite_token(r, "Z"))
		rewrite_encoding(r);
	else
		rewrite_type(r);
	rewrite_bytes(r, strcspn(r->in.at, "E") + 1);
}

// A part of an object, or a converted pointer to a member, is shown as the whole.
static void subobject(struct rewriter *r)
{
	r->is_recent = true;
	rewrite_leave_out(r, rewrite_type);
	rewrite_expression(r);
	scanner_text(&r->in, strcspn(r->in.at, "E") + 1);
}

static bool sees_function_param(const struct scanner *in)
{
	return in->at[0] == 'f' &&
	       (in->at[1] == 'p' || (in->at[1] == 'L' && isdigit((unsigned char)in->at[2])));
}

void rewrite_expression(struct rewriter *r)
{
	struct scanner *in = &r->in;

	if (!scanner_descend(in))
		return;
	if (rewrite_token(r, "L")) {
		literal(r);
	} else if (*in->at == 'T') {
		rewrite_template_param(r);
		rewrite_template_args(r);
	} else if (sees_function_param(in)) {
		rewrite_bytes(r, strcspn(in->at, "_T") + 1);
	} else if (rewrite_token(r, "sr")) {
		qualified_unresolved_name(r);
	} else if (scanner_sees_digit(in) || text_starts_with(in->at, "on") ||
		   text_starts_with(in->at, "dn")) {
		base_unresolved_name(r);
	} else if (rewrite_token(r, "pp") || rewrite_token(r, "mm")) {
		rewrite_token(r, "_");
		rewrite_expression(r);
	} else if (rewrite_token(r, "cv")) {
		rewrite_type(r);
		if (rewrite_token(r, "_"))
			rewrite_list(r, rewrite_expression);
		else
			rewrite_expression(r);
	} else if (rewrite_token(r, "nw") || rewrite_token(r, "na")) {
		list_up_to_underscore(r, rewrite_expression);
		rewrite_type(r);
		if (!rewrite_token(r, "E"))
			operation(r);
	} else if (rewrite_token(r, "rq") || rewrite_token(r, "rQ")) {
		r->is_recent = true;
		if (in->at[-1] == 'Q')
			list_up_to_underscore(r, rewrite_type);
		rewrite_list(r, requirement);
	} else if (scanner_take(in, "so") || scanner_take(in, "mc")) {
		subobject(r);
	} else if (rewrite_token(r, "u")) {
		rewrite_source_name(r);
		rewrite_list(r, rewrite_template_arg);
	} else {
		operation(r);
	}
	in->depth--;
}
