#include "timeline/range_tree.h"

static uint32_t next_priority(struct range_editor *editor)
{
	editor->random_state = editor->random_state * 6364136223846793005u + 1442695040888963407u;
	return (uint32_t)(editor->random_state >> 32);
}

static struct range *copy_of(struct range_editor *editor, struct range model)
{
	struct range *node = arena_new(&editor->arena, 1, sizeof(*node));

	if (node) {
		*node = model;
		node->generation = editor->generation;
		editor->node_count++;
	}
	return node;
}

static struct range *new_leaf(struct range_editor *editor, uint64_t start, uint64_t limit,
			      const struct mapping *mapping)
{
	return copy_of(editor,
		       (struct range){ start, limit, mapping, .priority = next_priority(editor) });
}

static struct range *writable(struct range_editor *editor, struct range *node)
{
	return node->generation == editor->generation ? node : copy_of(editor, *node);
}

// Every range of `low` lies below every range of `high`.
static struct range *join(struct range_editor *editor, struct range *low, struct range *high)
{
	struct range *root = NULL, **link = &root;

	while (low && high) {
		bool low_is_parent = low->priority > high->priority;
		struct range *node = *link = writable(editor, low_is_parent ? low : high);
		if (!node)
			return root;
		link = low_is_parent ? &node->above : &node->below;
		if (low_is_parent)
			low = node->above;
		else
			high = node->below;
	}
	*link = low ? low : high;
	return root;
}

// Parts a tree at `address`, cutting the range that straddles it.
static void split(struct range_editor *editor, struct range *tree, uint64_t address,
		  struct range **low, struct range **high)
{
	struct range **low_link = low, **high_link = high, *tail = NULL;

	while (tree && (tree = writable(editor, tree))) {
		if (tree->start >= address) {
			*high_link = tree;
			high_link = &tree->below;
			tree = tree->below;
			continue;
		}
		if (tree->limit > address) {
			tail = new_leaf(editor, address, tree->limit, tree->mapping);
			tree->limit = address;
		}
		*low_link = tree;
		low_link = &tree->above;
		tree = tree->above;
	}
	*low_link = *high_link = NULL;
	*high = join(editor, tail, *high);
}

struct range *range_tree_assign(struct range_editor *editor, struct range *tree, struct vaddr start,
				struct vaddr limit, const struct mapping *mapping)
{
	struct range *low, *replaced, *high;

	split(editor, tree, start.value, &low, &high);
	split(editor, high, limit.value, &replaced, &high);
	if (mapping)
		low = join(editor, low, new_leaf(editor, start.value, limit.value, mapping));
	return join(editor, low, high);
}

void range_tree_neighbours(const struct range *tree, uint64_t address, const struct range **below,
			   const struct range **above)
{
	*below = *above = NULL;
	while (tree) {
		*(address < tree->start ? above : below) = tree;
		tree = address < tree->start ? tree->below : tree->above;
	}
}

bool range_tree_overlaps(const struct range *tree, struct vaddr start, struct vaddr limit)
{
	const struct range *below, *above;

	range_tree_neighbours(tree, limit.value - 1, &below, &above);
	return below && below->limit > start.value;
}

struct arena range_editor_renew(struct range_editor *editor)
{
	const struct arena old = editor->arena;

	editor->arena = (struct arena){ 0 };
	editor->node_count = 0;
	editor->generation = 0; // so it never wraps, however long the run
	return old;
}

// A node that has been moved has no mapping, and `below` is its copy: trees go on sharing it.
bool range_tree_move(struct range_editor *editor, struct range **tree)
{
	struct range *old = *tree;

	if (!old || !old->mapping) {
		*tree = old ? old->below : NULL;
		return true;
	}

	struct range *copy = *tree = copy_of(editor, *old);
	if (!copy)
		return false;
	mapping_mark(old->mapping);
	*old = (struct range){ .below = copy };
	return range_tree_move(editor, &copy->below) && range_tree_move(editor, &copy->above);
}
