// What the parts of cxx_rewrite() share. Each function named after a production of the grammar
// reads one, and writes its equal.
#pragma once

#include "base/cursor.h"
#include "symbolize/mangling/cxx_rewrite.h"
#include "symbolize/mangling/scanner.h"

// What a substitution can stand for, as it was written out.
struct candidate {
	struct span type;   // empty if that is `prefix` between N and E
	struct span prefix; // for the start of a nested name
};

struct rewriter {
	struct scanner in;
	struct name_buffer *out;
	enum cxx_dialect dialect;
	bool is_recent;

	size_t candidate_count;
	struct candidate candidates[MAX_MANGLED_SIZE / 2];
	size_t attic_size;
	uint8_t attic[4 * MAX_DEMANGLED_SIZE]; // the text of candidates that were left out
};

// Copies `token` if it comes next.
static inline bool rewrite_token(struct rewriter *r, const char *token)
{
	if (!scanner_take(&r->in, token))
		return false;
	name_buffer_put(r->out, token);
	return true;
}

// Copies as many of `characters` as come next.
static inline void rewrite_any(struct rewriter *r, const char *characters)
{
	const size_t size = strspn(r->in.at, characters);

	name_buffer_add(r->out, r->in.at, size);
	r->in.at += size;
}

static inline void rewrite_bytes(struct rewriter *r, size_t size)
{
	const char *text = scanner_text(&r->in, size);

	name_buffer_add(r->out, text, text ? size : 0);
}

// Items up to and with the E that ends them.
static inline void rewrite_list(struct rewriter *r, void (*item)(struct rewriter *r))
{
	while (scanner_has_item(&r->in, "E"))
		item(r);
	name_buffer_put(r->out, "E");
}

// Reads a production without writing it.
void rewrite_leave_out(struct rewriter *r, void (*production)(struct rewriter *r));

void rewrite_encoding(struct rewriter *r);
void rewrite_name(struct rewriter *r);
void rewrite_source_name(struct rewriter *r);
void rewrite_operator_name(struct rewriter *r);

void rewrite_template_param(struct rewriter *r);
void rewrite_template_arg(struct rewriter *r);
void rewrite_template_args(struct rewriter *r); // if there are any
void rewrite_type(struct rewriter *r);
// The same, for the start of a nested name.
void rewrite_type_as_prefix(struct rewriter *r);
void rewrite_expression(struct rewriter *r);

#define DIGITS "0123456789"
