// Sites in code that a runtime made, and for which it left an unwind table in its jitdump.
//
// A dump's bytes are mapped anew as it grows, and freed with its process. So nothing here points
// into one: sites and rules are kept by content, and most functions of a runtime share them.
#pragma once

#include "unwind/site.h"

struct jitdump;

// The .eh_frame of one function, borrowed for the current sample.
struct jit_table {
	struct span eh_frame;
	bool big_endian;
	bool is_from_v8;
	struct vaddr address;	 // from which its relative pointers count
	struct vaddr made_at;	 // where it takes the code to start
	struct vaddr code_start; // where that is now
	uint64_t code_size;
	const struct jitdump *dump;
	uint32_t function; // its number there
};

// A zeroed cache is empty. Not thread-safe.
struct jit_site_cache {
	INTERNER_OF(struct site) sites; // by plain site and rule
	struct interner rules, expressions;
};

// `plain` is the site that the code would have without a table. Returns one with the table's rule
// for `address`, or NULL if it has none.
struct site *jit_site_get(struct jit_site_cache *cache, const struct p2p_arch *arch,
			  const struct site *plain, const struct jit_table *table,
			  struct vaddr address);
size_t jit_site_cache_memory(const struct jit_site_cache *cache);
void jit_site_cache_release(struct jit_site_cache *cache);
