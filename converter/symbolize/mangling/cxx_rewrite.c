// Names and types.
#include <stdio.h>

#include "base/text.h"
#include "symbolize/mangling/cxx_rewriter.h"

static struct span written_since(const struct rewriter *r, size_t start)
{
	return (struct span){ (const uint8_t *)r->out->text + start, r->out->size - start };
}

static void write_span(struct rewriter *r, struct span text)
{
	name_buffer_add(r->out, (const char *)text.data, text.size);
}

static void remember(struct rewriter *r, struct span type, struct span prefix)
{
	if (r->candidate_count == COUNT_OF(r->candidates) || r->out->has_overflowed)
		scanner_fail(&r->in);
	else
		r->candidates[r->candidate_count++] = (struct candidate){ type, prefix };
}

static void remember_prefix(struct rewriter *r, size_t start)
{
	remember(r, (struct span){ 0 }, written_since(r, start));
}

static void follow_move(struct span *part, struct span from, const uint8_t *to)
{
	const uintptr_t offset = (uintptr_t)part->data - (uintptr_t)from.data;

	if (offset < from.size)
		part->data = to + offset;
}

void rewrite_leave_out(struct rewriter *r, void (*production)(struct rewriter *r))
{
	const size_t start = r->out->size, first = r->candidate_count;

	production(r);

	const struct span text = written_since(r, start);
	uint8_t *copy = r->attic + r->attic_size;
	r->out->size = start;
	if (text.size > sizeof(r->attic) - r->attic_size) {
		scanner_fail(&r->in);
		return;
	}
	memcpy(copy, text.data, text.size);
	r->attic_size += text.size;
	for (size_t i = first; i < r->candidate_count; i++) {
		follow_move(&r->candidates[i].type, text, copy);
		follow_move(&r->candidates[i].prefix, text, copy);
	}
}

static void leave_out_recent(struct rewriter *r, void (*production)(struct rewriter *r))
{
	r->is_recent = true;
	rewrite_leave_out(r, production);
}

static void leave_out_constraint(struct rewriter *r)
{
	if (scanner_take(&r->in, "Q"))
		leave_out_recent(r, rewrite_expression);
}

// S_ is the first, and S<n>_ counts from the second in base 36. Sa and its like stand for
// themselves.
static struct candidate substitution(struct rewriter *r)
{
	struct scanner *in = &r->in;
	size_t number = 0;

	if (in->at[1] && strchr("tabsiod", in->at[1])) {
		const struct span own = { (const uint8_t *)in->at, 2 };
		in->at += 2;
		return (struct candidate){ own, own };
	}
	scanner_expect(in, "S");
	const bool is_first = *in->at == '_';
	for (; (scanner_sees_digit(in) || isupper((unsigned char)*in->at)) &&
	       number < MAX_NAME_NUMBER;
	     in->at++)
		number =
			number * 36 + (size_t)(*in->at <= '9' ? *in->at - '0' : *in->at - 'A' + 10);
	scanner_expect(in, "_");
	if (!in->failed && number + !is_first < r->candidate_count)
		return r->candidates[number + !is_first];
	scanner_fail(in);
	return (struct candidate){ 0 };
}

static bool is_module(struct candidate part)
{
	return span_starts_with(part.prefix, "W");
}

void rewrite_source_name(struct rewriter *r)
{
	const char *start = r->in.at;
	const size_t size = scanner_number(&r->in);

	if (scanner_text(&r->in, size))
		name_buffer_add(r->out, start, (size_t)(r->in.at - start));
}

// The level, in TL<level>_<n>_, only tells a lambda's parameters from those around it.
void rewrite_template_param(struct rewriter *r)
{
	rewrite_token(r, "T");
	if (scanner_take(&r->in, "L")) {
		r->is_recent = true;
		scanner_number(&r->in);
		scanner_expect(&r->in, "_");
	}
	rewrite_any(r, DIGITS);
	if (!rewrite_token(r, "_"))
		scanner_fail(&r->in);
}

static bool sees_param_decl(const struct rewriter *r)
{
	return r->in.at[0] == 'T' && r->in.at[1] && strchr("ykntp", r->in.at[1]);
}

static void template_param_decl(struct rewriter *r)
{
	if (!scanner_descend(&r->in))
		return;
	if (scanner_take(&r->in, "Tk")) {
		name_buffer_put(r->out, "Ty");
		leave_out_recent(r, rewrite_name);
	} else if (rewrite_token(r, "Tn")) {
		rewrite_type(r);
	} else if (rewrite_token(r, "Tt")) {
		rewrite_list(r, template_param_decl);
	} else if (rewrite_token(r, "Tp")) {
		template_param_decl(r);
	} else if (*r->in.at == 'Q') {
		leave_out_constraint(r);
	} else if (!rewrite_token(r, "Ty")) {
		scanner_fail(&r->in);
	}
	r->in.depth--;
}

void rewrite_template_arg(struct rewriter *r)
{
	if (!scanner_descend(&r->in))
		return;
	if (sees_param_decl(r) || *r->in.at == 'Q')
		leave_out_recent(r, template_param_decl);
	else if (rewrite_token(r, "X"))
		rewrite_list(r, rewrite_expression);
	else if (rewrite_token(r, "J") || rewrite_token(r, "I"))
		rewrite_list(r, rewrite_template_arg);
	else if (*r->in.at == 'L')
		rewrite_expression(r);
	else
		rewrite_type(r);
	r->in.depth--;
}

void rewrite_template_args(struct rewriter *r)
{
	if (rewrite_token(r, "I"))
		rewrite_list(r, rewrite_template_arg);
}

static void lambda_signature_item(struct rewriter *r)
{
	if (sees_param_decl(r) || *r->in.at == 'Q')
		template_param_decl(r);
	else
		rewrite_type(r);
}

static bool read_type(struct rewriter *r, bool may_have_args, struct span *prefix);

static void remembered_type(struct rewriter *r, bool may_have_args)
{
	const size_t start = r->out->size;
	struct span prefix = { 0 };

	if (!scanner_descend(&r->in))
		return;
	if (read_type(r, may_have_args, &prefix))
		remember(r, written_since(r, start),
			 prefix.size ? prefix : written_since(r, start));
	r->in.depth--;
}

void rewrite_type(struct rewriter *r)
{
	remembered_type(r, true);
}

void rewrite_operator_name(struct rewriter *r)
{
	if (rewrite_token(r, "cv")) {
		remembered_type(r, false); // arguments that follow are the operator's
		return;
	}

	const bool has_name = *r->in.at == 'v' || text_starts_with(r->in.at, "li");
	if (!islower((unsigned char)*r->in.at))
		scanner_fail(&r->in);
	rewrite_bytes(r, 2);
	if (has_name)
		rewrite_source_name(r);
}

static void unqualified_name(struct rewriter *r, size_t module_start)
{
	while (rewrite_token(r, "W")) {
		rewrite_token(r, "P");
		rewrite_source_name(r);
		remember_prefix(r, module_start);
	}
	r->is_recent |= scanner_take(&r->in, "F"); // a friend with constraints
	scanner_take(&r->in, "L");		   // internal linkage

	const bool is_lambda = rewrite_token(r, "Ul");
	if (is_lambda || rewrite_token(r, "Ut")) {
		if (is_lambda)
			rewrite_list(r, lambda_signature_item);
		rewrite_any(r, DIGITS);
		rewrite_bytes(r, 1);
	} else if (scanner_sees_digit(&r->in)) {
		rewrite_source_name(r);
	} else if (rewrite_token(r, "DC")) {
		rewrite_list(r, rewrite_source_name);
	} else if (rewrite_token(r, "CI")) {
		rewrite_bytes(r, 1);
		rewrite_type(r);
	} else if (scanner_sees(&r->in, "CD")) {
		rewrite_bytes(r, 2);
	} else {
		rewrite_operator_name(r);
	}
	while (rewrite_token(r, "B"))
		rewrite_source_name(r);
}

static bool decltype_of(struct rewriter *r)
{
	if (!rewrite_token(r, "Dt") && !rewrite_token(r, "DT"))
		return false;
	rewrite_list(r, rewrite_expression);
	return true;
}

static bool component(struct rewriter *r)
{
	const size_t start = r->out->size;

	if (*r->in.at == 'S') {
		const struct candidate part = substitution(r);
		write_span(r, part.prefix);
		if (!is_module(part))
			return false;
	}
	if (*r->in.at == 'I')
		rewrite_template_args(r);
	else if (*r->in.at == 'T')
		rewrite_template_param(r);
	else if (!decltype_of(r))
		unqualified_name(r, start);
	return true;
}

void rewrite_type_as_prefix(struct rewriter *r)
{
	const size_t start = r->out->size;

	if (component(r))
		remember(r, written_since(r, start), written_since(r, start));
}

static void member_qualifiers(struct rewriter *r)
{
	rewrite_any(r, "rVKRO");
}

// Each of these three returns the part of what it wrote that a longer name could start with.

static struct span nested_name(struct rewriter *r, bool has_signature)
{
	r->is_recent |= scanner_take(&r->in, "H"); // an explicit object parameter
	if (has_signature)
		member_qualifiers(r);
	else
		rewrite_leave_out(r, member_qualifiers);

	const size_t start = r->out->size;
	while (scanner_has_item(&r->in, "E")) {
		if (component(r) && *r->in.at != 'E')
			remember_prefix(r, start);
		scanner_take(&r->in, "M"); // follows a variable whose initializer has a lambda
	}

	const struct span prefix = written_since(r, start);
	name_buffer_put(r->out, "E");
	return prefix;
}

static struct span unscoped_name(struct rewriter *r)
{
	const bool is_wrapped = *r->in.at == 'S'; // what that stands for may be nested

	name_buffer_put(r->out, is_wrapped ? "N" : "");

	const size_t start = r->out->size;
	rewrite_token(r, "St");
	if (component(r) && *r->in.at == 'I')
		remember_prefix(r, start);
	rewrite_template_args(r);

	const struct span prefix = written_since(r, start);
	name_buffer_put(r->out, is_wrapped ? "E" : "");
	return prefix;
}

static void signature(struct rewriter *r)
{
	if (scanner_take(&r->in, "Ua9enable_if"))
		leave_out_recent(r, rewrite_template_args);
	while (*r->in.at && !scanner_sees(&r->in, "EQ."))
		rewrite_type(r);
	leave_out_constraint(r);
}

static struct span any_name(struct rewriter *r, bool has_signature)
{
	struct scanner *in = &r->in;
	struct span prefix = { 0 };

	if (!scanner_descend(in))
		return prefix;
	if (rewrite_token(r, "N")) {
		prefix = nested_name(r, has_signature);
	} else if (rewrite_token(r, "Z")) {
		any_name(r, false);
		rewrite_leave_out(r, signature);
		if (!rewrite_token(r, "E"))
			scanner_fail(in);
		if (*in->at == 'd' && !isalpha((unsigned char)in->at[1])) // a default argument
			rewrite_bytes(r, strspn(in->at + 1, DIGITS) + 2);
		if (!rewrite_token(r, "s"))
			prefix = any_name(r, has_signature);
		// Which of several of that name it is, is not shown.
		if (in->at[0] == '_' && isdigit((unsigned char)in->at[1]))
			in->at += 2;
		else if (scanner_take(in, "__"))
			scanner_text(in, strspn(in->at, DIGITS) + 1);
	} else {
		prefix = unscoped_name(r);
	}
	in->depth--;
	return prefix;
}

void rewrite_name(struct rewriter *r)
{
	any_name(r, false);
}

// Thunks, virtual tables and the like.
static bool special_name(struct rewriter *r)
{
	if (rewrite_token(r, "GTt") || rewrite_token(r, "GTn")) {
		rewrite_encoding(r);
	} else if (rewrite_token(r, "GV") || rewrite_token(r, "TW") || rewrite_token(r, "TH")) {
		rewrite_name(r);
	} else if (!rewrite_token(r, "T")) {
		return false;
	} else if (scanner_sees(&r->in, "hvc")) {
		for (int offsets = rewrite_token(r, "c") ? 2 : 1; offsets; offsets--) {
			const bool is_virtual = *r->in.at == 'v';
			rewrite_bytes(r, strcspn(r->in.at, "_") + 1);
			if (is_virtual)
				rewrite_bytes(r, strcspn(r->in.at, "_") + 1);
		}
		rewrite_encoding(r);
	} else if (scanner_sees(&r->in, "VTISA")) {
		rewrite_bytes(r, 1);
		rewrite_template_arg(r);
	} else {
		scanner_fail(&r->in);
	}
	return true;
}

void rewrite_encoding(struct rewriter *r)
{
	if (!scanner_descend(&r->in))
		return;
	if (!special_name(r)) {
		any_name(r, true);
		signature(r);
	}
	r->in.depth--;
}

static bool function_type(struct rewriter *r)
{
	if (rewrite_token(r, "DO"))
		rewrite_list(r, rewrite_expression);
	else if (rewrite_token(r, "Dw"))
		rewrite_list(r, rewrite_type);
	else if (!rewrite_token(r, "Do") && !text_starts_with(r->in.at, "Dx") && *r->in.at != 'F')
		return false;
	rewrite_token(r, "Dx");
	if (!rewrite_token(r, "F"))
		scanner_fail(&r->in);
	rewrite_token(r, "Y");
	while (*r->in.at && !rewrite_token(r, "E") && !rewrite_token(r, "RE") &&
	       !rewrite_token(r, "OE"))
		rewrite_type(r);
	return true;
}

// Of an array or a vector.
static void dimension(struct rewriter *r)
{
	if (scanner_sees_digit(&r->in))
		rewrite_any(r, DIGITS);
	else if (*r->in.at != '_')
		rewrite_expression(r);
	rewrite_bytes(r, 1);
}

// libiberty has no such type, so it becomes a name.
static void bit_precise_type(struct rewriter *r, const char *sign)
{
	char name[64], size[8];

	r->is_recent = true;
	if (scanner_sees_digit(&r->in)) {
		snprintf(name, sizeof(name), "%s_BitInt(%zu)", sign, scanner_number(&r->in));
		scanner_expect(&r->in, "_");
	} else {
		snprintf(name, sizeof(name), "%s_BitInt", sign);
		rewrite_leave_out(r, dimension);
	}
	snprintf(size, sizeof(size), "%u", (uint8_t)strlen(name));
	name_buffer_put(r->out, size);
	name_buffer_put(r->out, name);
}

// This and the next three return whether the type is a new candidate.
static bool type_with_d(struct rewriter *r)
{
	struct scanner *in = &r->in;

	if (rewrite_token(r, "Dp")) {
		rewrite_type(r);
	} else if (rewrite_token(r, "Dv")) {
		dimension(r);
		rewrite_type(r);
	} else if (scanner_take(in, "DB") || scanner_take(in, "DU")) {
		bit_precise_type(r, in->at[-1] == 'U' ? "unsigned " : "");
	} else if (scanner_take(in, "Dk") || scanner_take(in, "DK")) {
		name_buffer_put(r->out, in->at[-1] == 'k' ? "Da" : "Dc");
		leave_out_recent(r, rewrite_name);
		return false;
	} else if (rewrite_token(r, "Dy")) { // an element of a pack
		rewrite_type(r);
		rewrite_expression(r);
	} else if (!decltype_of(r)) {
		rewrite_bytes(r,
			      text_starts_with(in->at, "DF") ? strspn(in->at + 2, DIGITS) + 3 : 2);
		return false;
	}
	return true;
}

static bool substituted_type(struct rewriter *r, bool may_have_args, struct span *prefix)
{
	struct scanner before = r->in;
	const struct candidate part = substitution(r);

	if (before.at[1] != 't' && !is_module(part) && (*r->in.at != 'I' || !may_have_args)) {
		name_buffer_put(r->out, part.type.size ? "" : "N");
		write_span(r, part.type.size ? part.type : part.prefix);
		name_buffer_put(r->out, part.type.size ? "" : "E");
		return false;
	}
	r->in = before;
	*prefix = any_name(r, false);
	return true;
}

static bool qualified_type(struct rewriter *r)
{
	while (rewrite_token(r, "U")) {
		rewrite_source_name(r);
		rewrite_template_args(r);
	}
	rewrite_any(r, "rVK");
	if (!function_type(r)) // a member function's qualifiers are part of its type
		rewrite_type(r);
	return true;
}

static bool read_type(struct rewriter *r, bool may_have_args, struct span *prefix)
{
	struct scanner *in = &r->in;

	if (function_type(r))
		return true;
	if (scanner_sees(in, "rVK") || (*in->at == 'U' && isdigit((unsigned char)in->at[1])))
		return qualified_type(r);
	if (*in->at == 'D')
		return type_with_d(r);
	if (*in->at == 'S')
		return substituted_type(r, may_have_args, prefix);

	if (scanner_sees(in, "PROCG")) {
		rewrite_bytes(r, 1);
		rewrite_type(r);
	} else if (rewrite_token(r, "A")) {
		dimension(r);
		rewrite_type(r);
	} else if (rewrite_token(r, "M")) {
		rewrite_type(r);
		rewrite_type(r);
	} else if (scanner_take(in, "u")) { // a vendor's, which reads the same as a name
		rewrite_source_name(r);
		r->is_recent |= *in->at == 'I';
		rewrite_template_args(r);
	} else if (islower((unsigned char)*in->at)) {
		rewrite_bytes(r, 1);
		return false;
	} else if (scanner_take(in, "Ts") || scanner_take(in, "Tu") || scanner_take(in, "Te") ||
		   *in->at != 'T' || may_have_args) {
		*prefix = any_name(r, false);
	} else {
		rewrite_template_param(r);
	}
	return true;
}

bool cxx_rewrite(const char *name, enum cxx_dialect dialect, struct name_buffer *out,
		 bool *is_recent)
{
	struct rewriter r; // too large to zero

	r.in = (struct scanner){ .at = name };
	r.out = out;
	r.dialect = dialect;
	r.is_recent = false;
	r.candidate_count = r.attic_size = 0;
	name_buffer_clear(out);
	rewrite_token(&r, "_Z");
	if (!special_name(&r))
		rewrite_name(&r);
	if (r.in.failed || out->has_overflowed || r.in.at - name > MAX_MANGLED_SIZE)
		return false;
	*is_recent |= r.is_recent;
	return true;
}
