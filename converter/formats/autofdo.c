// LLVM's sample profile as text, from a profile of executions (profile/executions.h). The format is
// described in LLVM's llvm/ProfileData/SampleProfReader.h:
//
//     main:1840:1              a function: the bytes of it that ran, and how often it was entered
//      2: 100                  a line, counted from the function's first, and how often it ran
//      3.1: 90 parse:90        with a discriminator, and with what it called
//      4: helper:360           an inlined call, and the bytes of that which ran
//       1: 90                  a line of that
//
// All of these are nodes of one tree. They are counted as ProfileGenerator does in LLVM's
// llvm/tools/llvm-profgen/ProfileGenerator.cpp.
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/arithmetic.h"
#include "base/bisect.h"
#include "base/buffer.h"
#include "base/io.h"
#include "formats/format.h"
#include "profile/executions.h"

// In the order of writing.
enum node_kind {
	NODE_LINE,
	NODE_FUNCTION, // inlined, unless it has no parent
	NODE_TARGET,   // of a call; its parent is a line
};

struct node_key {
	uint32_t parent; // its id plus 1, or 0
	uint32_t kind;
	uint32_t offset, discriminator;
	uint32_t name; // a string of the profile
};

struct node {
	uint64_t count;
	uint64_t calls; // into a function, or out of a line
};

struct tree {
	const struct profile *profile;
	uint32_t runs, bytes; // columns
	INTERNER_OF(struct node) nodes;
	INTERNER_OF(uint64_t) busiest; // by line and mapping: the most runs of any instruction
	struct buffer text;
};

static void tree_release(struct tree *tree)
{
	interner_release(&tree->nodes.table);
	interner_release(&tree->busiest.table);
	buffer_release(&tree->text);
}

static const struct node_key *key_of(const struct interned *entry)
{
	return interned_key(entry);
}

// NULL when memory ran out.
static struct interned *add_node(struct tree *tree, struct node_key key, struct node addend)
{
	struct interned *entry = INTERNER_ADD_ENTRY(&tree->nodes, &key, sizeof(key), NULL);
	struct node *node = INTERNER_VALUE(&tree->nodes, entry);

	if (node)
		*node = (struct node){ saturating_add(node->count, addend.count),
				       saturating_add(node->calls, addend.calls) };
	return entry;
}

// Adds to each function around the location, and returns its line. A line before the function's
// first wraps around, as it does in the compiler (FunctionSamples::getOffset).
static struct interned *add_line(struct tree *tree, const struct profile_location *location,
				 uint64_t bytes, uint64_t calls)
{
	struct node_key key = { .kind = NODE_FUNCTION };

	for (uint32_t i = location->line_count; i--;) {
		const struct profile_line *line = &location->lines[i];
		const struct profile_function *function =
			profile_function(tree->profile, line->function);

		key.name = function->system_name;
		const struct interned *entry = add_node(tree, key, (struct node){ .count = bytes });
		if (!entry)
			return NULL;
		key = (struct node_key){ entry->id + 1, NODE_FUNCTION,
					 (uint16_t)(line->line - function->start_line),
					 .discriminator = line->discriminator };
	}
	key.kind = NODE_LINE;
	return add_node(tree, key, (struct node){ .calls = calls });
}

// A line ran as often as its busiest instruction. Several builds add up.
static bool add_instruction(struct tree *tree, struct profile_sample sample)
{
	const struct profile_location *location =
		profile_location(tree->profile, sample.locations[0]);
	const uint64_t runs = (uint64_t)sample.values[tree->runs];
	struct interned *line = add_line(tree, location, (uint64_t)sample.values[tree->bytes], 0);
	if (!line)
		return false;

	const uint32_t key[] = { line->id, location->mapping };
	uint64_t *most = INTERNER_ADD(&tree->busiest, key, NULL);
	if (most && runs > *most) {
		add_node(tree, *key_of(line), (struct node){ .count = runs - *most });
		*most = runs;
	}
	return most;
}

static bool add_call(struct tree *tree, struct profile_sample sample)
{
	const struct profile *profile = tree->profile;
	const struct profile_location *start = profile_location(profile, sample.locations[0]);
	const struct profile_location *call = profile_location(profile, sample.locations[1]);
	const uint32_t callee =
		profile_function(profile, start->lines[start->line_count - 1].function)
			->system_name;
	const uint64_t calls = (uint64_t)sample.values[tree->runs];

	if (!add_node(tree, (struct node_key){ .kind = NODE_FUNCTION, .name = callee },
		      (struct node){ .calls = calls }))
		return false;
	if (!call->line_count)
		return true;

	const struct interned *line = add_line(tree, call, 0, calls);
	return line &&
	       add_node(tree, (struct node_key){ line->id + 1, NODE_TARGET, .name = callee },
			(struct node){ .count = calls });
}

// Siblings come together: by their place in the source, then the busiest first.
static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct tree *tree = context;
	struct interned *a = *(struct interned *const *)left, *b = *(struct interned *const *)right;

	RETURN_IF_ORDERED(COMPARE(key_of(a)->parent, key_of(b)->parent));
	RETURN_IF_ORDERED(COMPARE(key_of(a)->kind, key_of(b)->kind));
	RETURN_IF_ORDERED(COMPARE(key_of(a)->offset, key_of(b)->offset));
	RETURN_IF_ORDERED(COMPARE(key_of(a)->discriminator, key_of(b)->discriminator));
	RETURN_IF_ORDERED(COMPARE(INTERNER_VALUE(&tree->nodes, b)->count,
				  INTERNER_VALUE(&tree->nodes, a)->count));
	return strcmp(profile_string(tree->profile, key_of(a)->name),
		      profile_string(tree->profile, key_of(b)->name));
}

static bool append_number(struct tree *tree, const char *before, uint64_t number)
{
	char digits[sizeof("18446744073709551615")];

	snprintf(digits, sizeof(digits), "%" PRIu64, number);
	return buffer_append_text(&tree->text, before) && buffer_append_text(&tree->text, digits);
}

static bool append_place(struct tree *tree, const struct node_key *key, unsigned depth)
{
	bool ok = buffer_append_text(&tree->text, "\n");

	for (unsigned i = 0; ok && i < depth; i++)
		ok = buffer_append_text(&tree->text, " ");
	return ok && append_number(tree, "", key->offset) &&
	       (!key->discriminator || append_number(tree, ".", key->discriminator)) &&
	       buffer_append_text(&tree->text, ":");
}

static bool append_node(struct tree *tree, struct interned *entry, unsigned depth)
{
	const struct node_key *key = key_of(entry);
	const struct node *node = INTERNER_VALUE(&tree->nodes, entry);

	if (key->parent && key->kind != NODE_TARGET && !append_place(tree, key, depth))
		return false;
	// Several copies of a call may each have run less often. llvm-profgen makes up for that
	// only outside inlined code.
	if (key->kind == NODE_LINE)
		return append_number(tree, " ", MAX(node->count, depth == 1 ? node->calls : 0));
	return buffer_append_text(&tree->text, key->parent ? " " : "") &&
	       buffer_append_text(&tree->text, profile_string(tree->profile, key->name)) &&
	       append_number(tree, ":", node->count) &&
	       (key->parent || append_number(tree, ":", node->calls));
}

// The nodes must be sorted. This goes no deeper than inlining is read.
static bool append_children(struct tree *tree, uint32_t parent, unsigned depth)
{
	struct interned **nodes = tree->nodes.table.items;
	const size_t count = tree->nodes.count;

	for (size_t i = BISECT(j, count, key_of(nodes[j])->parent < parent);
	     i < count && key_of(nodes[i])->parent == parent; i++) {
		if (!append_node(tree, nodes[i], depth) ||
		    !append_children(tree, nodes[i]->id + 1, depth + 1) ||
		    (!parent && !buffer_append_text(&tree->text, "\n")))
			return false;
	}
	return true;
}

static struct error *autofdo_write(const struct profile *profile, struct pool *pool, int fd)
{
	SCOPED(tree_release)
	struct tree tree = { profile, profile_find_column(profile, EXECUTIONS_RUNS),
			     .bytes = profile_find_column(profile, EXECUTIONS_BYTES) };

	(void)pool;
	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct profile_sample sample = profile_sample(profile, i);
		if (!(sample.depth == 1 ? add_instruction : add_call)(&tree, sample))
			return error_no_memory();
	}
	if (tree.nodes.count) // which can no longer be found by id
		qsort_r(tree.nodes.table.items, tree.nodes.count, sizeof(struct interned *),
			compare_nodes, &tree);
	if (!append_children(&tree, 0, 0))
		return error_no_memory();

	const int problem = io_write(fd, tree.text.items, tree.text.count);
	return problem ? error_system(problem, "cannot write") : NULL;
}

// Steps back over ":NUMBER"; NULL if that is not what ends at `end`.
static const uint8_t *before_number(const uint8_t *start, const uint8_t *end)
{
	const uint8_t *at = end;

	while (at && at > start && isdigit(at[-1]))
		at--;
	return at != end && at - start > 1 && at[-1] == ':' ? at - 1 : NULL;
}

// A function's heading, and then one of its lines.
static bool autofdo_recognize(struct span content, const char *path)
{
	const uint8_t *start = content.data;
	const uint8_t *end = memchr(start, '\n', MIN(content.size, FORMAT_EXAMINED_SIZE));

	(void)path;
	return end && start + content.size - end > 2 && end[1] == ' ' && isdigit(end[2]) &&
	       !memchr(start, ' ', (size_t)(end - start)) &&
	       before_number(start, before_number(start, end));
}

const struct output_format autofdo_format = {
	.name = "autofdo",
	.extension = ".prof",
	.is_for_compiler = true,
	.write = autofdo_write,
	.recognize = autofdo_recognize,
};
