// A map from addresses to mappings whose old versions stay readable, without locks.
//
// It is a treap that copies the path to each change, so a fork costs nothing and a new version
// shares nearly all its nodes with the last. An empty tree is NULL.
//
//     old:  B --above--> C                 adding D copies B and C, and shares A
//           +--below--> A <--below--+
//     new:                          B' --above--> C' --above--> D
#pragma once

#include "base/arena.h"
#include "timeline/mapping.h"

// A part of a mapping that nothing has replaced.
struct range {
	uint64_t start, limit;
	const struct mapping *mapping;
	struct range *below, *above;
	uint32_t priority;
	uint32_t generation;
};

struct range_editor {
	struct arena arena;
	size_t node_count; // in the arena
	uint64_t random_state;
	// Nodes of this generation are changed in place. Raise it to keep the trees made so far.
	uint32_t generation;
};

// A tree in which [start, limit) belongs to `mapping` or, if that is NULL, to nothing.
struct range *range_tree_assign(struct range_editor *editor, struct range *tree, struct vaddr start,
				struct vaddr limit, const struct mapping *mapping);

static inline const struct range *range_tree_find(const struct range *tree, uint64_t address)
{
	while (tree && address - tree->start >= tree->limit - tree->start)
		tree = address < tree->start ? tree->below : tree->above;
	return tree;
}

// The last range that starts at or below `address`, and the first that starts above it.
void range_tree_neighbours(const struct range *tree, uint64_t address, const struct range **below,
			   const struct range **above);
bool range_tree_overlaps(const struct range *tree, struct vaddr start, struct vaddr limit);

// To free the nodes that are no longer used: take the editor's arena, move each tree that is still
// wanted, and release that arena. A move also marks the tree's mappings; false when memory ran out.
struct arena range_editor_renew(struct range_editor *editor);
MUST_USE bool range_tree_move(struct range_editor *editor, struct range **tree);
