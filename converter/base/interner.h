// A hash table: it numbers distinct byte strings 0, 1, 2... and keeps a value beside each.
// Entries never move. Not thread-safe. A struct used as a key must have no padding.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"

struct interned {
	uint32_t id;
	uint32_t key_size;
	_Alignas(8) char key[]; // followed by a NUL, then the value
};

// A zeroed interner is empty; set `value_size` before the first addition.
struct interner {
	size_t value_size;
	struct interned **items; // by id
	size_t count, capacity;
	struct interner_slot *slots;
	size_t slot_count;
	struct arena arena;
};

// Finds the entry, or adds it with a zeroed value; NULL when memory ran out. `added` may be NULL.
struct interned *interner_add(struct interner *table, const void *key, size_t key_size,
			      bool *added);
struct interned *interner_find(const struct interner *table, const void *key, size_t key_size);
// The table's own copy of `text`: equal strings give equal pointers.
const char *interner_string(struct interner *table, const char *text);
void interner_release(struct interner *table);

// For tables that outgrow the caches: with the hash in hand, the memory that an addition will touch
// can be fetched ahead, first its slot and then its entry.
uint64_t interner_hash(const void *key, size_t key_size);
void interner_prefetch_slot(const struct interner *table, uint64_t hash);
void interner_prefetch_entry(const struct interner *table, uint64_t hash);
struct interned *interner_add_hashed(struct interner *table, uint64_t hash, const void *key,
				     size_t key_size, bool *added);
// Makes room for `count` entries in all, so that the table need not grow step by step.
MUST_USE bool interner_reserve(struct interner *table, size_t count);

static inline size_t interned_value_offset(size_t key_size)
{
	return (key_size + 8) & ~(size_t)7;
}

static inline const void *interned_key(const struct interned *entry)
{
	return entry->key;
}

// NULL for no entry, so that it can wrap interner_add() and interner_find().
static inline void *interned_value(struct interned *entry)
{
	return entry ? entry->key + interned_value_offset(entry->key_size) : NULL;
}

// For an entry that will soon be read.
static ALWAYS_INLINE void interned_prefetch(const struct interned *entry)
{
	__builtin_prefetch(entry);
	__builtin_prefetch((const char *)entry + CACHE_LINE_SIZE);
}
