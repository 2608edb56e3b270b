// The distinct frames that one thread has met, numbered from 0.
//
//     mapping, raw address, flags --hash--> struct frame_slot --id--> struct frame --> struct site
//
// A slot is all that a usual step reads. The frame is what the profile will show. The site is
// shared by the frames of all processes that map the binary.
//
// The table is not an interner, which would cost a second cache miss to get from slot to entry.
#pragma once

#include "base/arithmetic.h"
#include "base/random.h"
#include "timeline/address_space.h"
#include "unwind/jit_sites.h"

// What the frames of a recording are made from. Nothing in it changes while threads use it.
struct unwind_setup {
	struct binary_finder *finder;
	const struct p2p_arch *kernel_arch, *arch_32_bit, *arch_64_bit; // NULL without a plugin
	struct binary *kernel_image;					// NULL without a vmlinux
	uint64_t kernel_bias;
	const struct mapping *other_kernel, *guest; // for addresses that no record covers
	// The table of the function that was at `address` at `time`, if it has one.
	bool (*find_jit_table)(const struct jitdump *dump, uint32_t mapped_by, struct vaddr address,
			       uint64_t time, struct jit_table *ret);
	uint32_t max_depth;
	bool omits_kernel;
	bool has_other_abis; // so the width of a task's registers does not tell its architecture
};

struct frame {
	const struct mapping *mapping; // NULL if it is unmapped
	struct vaddr address;	       // as it is shown: for a caller, that of its call
	struct site *site;	       // NULL without a plugin
	bool follows_no_call;	       // a caller, though the plugin finds no call before it
};

enum {
	FRAME_INTERRUPTED = 1 << 0,
	FRAME_32_BIT = 1 << 1, // in a task known to be so
	FRAME_KEY_FLAGS = FRAME_INTERRUPTED | FRAME_32_BIT,
};

// The id of a return address that lies in a binary but not in its code.
#define FRAME_GARBAGE UINT32_MAX

// All that a step of the usual kind touches.
struct frame_slot {
	struct vaddr raw_address;
	uint64_t key; // the mapping's pointer plus FRAME_ flags and 4; 0 in an empty slot
	uint32_t id;
	struct short_rule rule;
};

_Static_assert(sizeof(struct frame_slot) == 32, "two frames share a cache line");

// By id. Release `items` with free().
struct frame_list {
	struct frame *items;
	size_t count, capacity;
};

struct frame_table {
	const struct unwind_setup *setup;
	struct frame_list list;
	struct frame_slot *slots;
	size_t slot_mask, slots_used;
	struct site_cache sites;
	struct jit_site_cache jit_sites;
	// An address in JIT code has another rule for each function that has lain there. So in the
	// key of a slot, an entry of this set takes the place of the mapping.
	struct interner jit_functions;
};

MUST_USE bool frame_table_init(struct frame_table *table, const struct unwind_setup *setup);
// Hands over the frames, and numbers from 0 again. Their sites stay with the table.
struct frame_list frame_table_take(struct frame_table *table);
// Roughly how many bytes the table holds.
size_t frame_table_memory(const struct frame_table *table);
void frame_table_release(struct frame_table *table);

// The architecture of the code in `mapping`, or NULL.
const struct p2p_arch *frame_arch(const struct unwind_setup *setup, const struct mapping *mapping,
				  unsigned flags);

const struct frame_slot *frame_table_add(struct frame_table *table, const struct mapping *mapping,
					 struct vaddr raw_address, unsigned flags);

// As frame_table_get(), for code that `dump` may describe at `time`.
const struct frame_slot *frame_table_get_jit(struct frame_table *table,
					     const struct mapping *mapping,
					     struct vaddr raw_address, unsigned flags,
					     const struct jitdump *dump, uint64_t time);

// A mapping's alignment leaves room for the flags. The 4 tells no mapping from an empty slot.
static inline uint64_t frame_key(const void *mapping, unsigned flags)
{
	return (uintptr_t)mapping + flags + FRAME_KEY_FLAGS + 1;
}

// Where a search begins. The secret keeps a recording from choosing addresses that collide.
static inline size_t frame_hash(struct vaddr raw_address, uint64_t key)
{
	return (size_t)(scatter((raw_address.value ^ random_secret[0]) + (key << 13)) >> 32);
}

// The frame's slot, or the empty one where it belongs. The table is never full, so there is one.
static inline struct frame_slot *frame_table_probe(const struct frame_table *table,
						   struct vaddr raw_address, uint64_t key)
{
	for (size_t i = frame_hash(raw_address, key);; i++) {
		struct frame_slot *slot = &table->slots[i & table->slot_mask];
		if (LIKELY(slot->raw_address.value == raw_address.value && slot->key == key) ||
		    !slot->key)
			return slot;
	}
}

// `raw_address` has no signature, but may have mode bits. The slot lasts until the next call. When
// memory runs out, the frame is garbage.
static inline const struct frame_slot *frame_table_get(struct frame_table *table,
						       const struct mapping *mapping,
						       struct vaddr raw_address, unsigned flags)
{
	const struct frame_slot *slot =
		frame_table_probe(table, raw_address, frame_key(mapping, flags));

	return LIKELY(slot->key) ? slot : frame_table_add(table, mapping, raw_address, flags);
}
