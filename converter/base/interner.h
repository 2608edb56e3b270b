// The program's one hash table: it numbers distinct byte strings 0, 1, 2... and keeps a value
// beside each. Entries never move. Not thread-safe. A struct used as a key must have no padding.
//
//     slots (by hash) ---+
//                        +--> entry: | id | key_size | key ... | NUL, padding | value |
//     items (by id) -----+
//
// A plain `struct interner` is a set. For one with values, declare INTERNER_OF(type) and use the
// macros at the end.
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

// A zeroed interner is empty.
struct interner {
	size_t count, capacity;
	struct interned **items; // by id
	struct interner_slot *slots;
	size_t slot_count;
	struct arena arena;

	// These may be set before the first addition.
	size_t value_size;
	bool can_drop; // entries are allocated one by one, for interner_drop()
};

// Finds the entry, or adds it with a zeroed value; NULL when memory ran out. `added` may be NULL.
struct interned *interner_add(struct interner *table, const void *key, size_t key_size,
			      bool *added);
struct interned *interner_find(const struct interner *table, const void *key, size_t key_size);
// The table's own copy of `text`: equal strings give equal pointers.
const char *interner_string(struct interner *table, const char *text);
void interner_release(struct interner *table);

// Frees an entry of a table that `can_drop`. Until interner_compact(), the table may only be walked
// by id, passing over that one.
void interner_drop(struct interner *table, size_t id);
// Numbers the remaining entries afresh, in the same order.
void interner_compact(struct interner *table);
// Makes the table one that can only be walked by id, and frees what served to look keys up.
void interner_freeze(struct interner *table);
// Moves all entries of `other` to the end of `table`, and freezes both. The entries keep their
// `id`, which then means nothing. False when memory ran out.
MUST_USE bool interner_append(struct interner *table, struct interner *other);
// Frees the newest entry of a frozen table.
void interner_pop(struct interner *table);
// Roughly how many bytes a table that cannot drop holds.
size_t interner_memory(const struct interner *table);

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

static inline void *interner_value_at(const struct interner *table, size_t id)
{
	return table->items[id]->key + interned_value_offset(table->items[id]->key_size);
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

// An interner whose values have a type. `table` is the interner itself, and `count` its count.
#define INTERNER_OF(type)              \
	union {                        \
		struct interner table; \
		size_t count;          \
		type *value_type;      \
	}

// For a local variable of such a type.
#define SCOPED_INTERNER SCOPED(interner_release_typed)

static inline void interner_release_typed(void *typed)
{
	interner_release(typed);
}

static inline struct interner *interner_with_values(struct interner *table, size_t value_size)
{
	table->value_size = value_size;
	return table;
}

// Each of these gives a pointer to the value, or NULL where the function of the same name does.
#define INTERNER_VALUE(typed, entry) ((__typeof__((typed)->value_type))interned_value(entry))
#define INTERNER_AT(typed, id) \
	((__typeof__((typed)->value_type))interner_value_at(&(typed)->table, id))
#define INTERNER_FIND_BYTES(typed, key, size) \
	INTERNER_VALUE(typed, interner_find(&(typed)->table, key, size))
#define INTERNER_ADD_BYTES(typed, key, size, added) \
	INTERNER_VALUE(typed, INTERNER_ADD_ENTRY(typed, key, size, added))
// Here `key` is a variable, all of whose bytes count.
#define INTERNER_FIND(typed, key) INTERNER_FIND_BYTES(typed, &(key), sizeof(key))
#define INTERNER_ADD(typed, key, added) INTERNER_ADD_BYTES(typed, &(key), sizeof(key), added)

// The entry itself, for a caller that needs its id or its copy of the key.
#define INTERNER_ADD_ENTRY(typed, key, size, added)                                              \
	interner_add(                                                                            \
		interner_with_values(&(typed)->table, sizeof(__typeof__(*(typed)->value_type))), \
		key, size, added)
