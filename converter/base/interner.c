#include "base/interner.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"
#include "base/random.h"

struct interner_slot {
	uint64_t hash;
	struct interned *entry;
};

// The slot that holds the key, or the empty one where it belongs.
static inline struct interner_slot *probe(const struct interner *table, uint64_t hash,
					  const void *key, size_t key_size)
{
	size_t mask = table->slot_count - 1;

	for (size_t i = (size_t)hash & mask;; i = (i + 1) & mask) {
		struct interner_slot *slot = &table->slots[i];
		if (!slot->entry || (slot->hash == hash && slot->entry->key_size == key_size &&
				     (!key_size || !memcmp(slot->entry->key, key, key_size))))
			return slot;
	}
}

static bool has_room(size_t slot_count, size_t entry_count)
{
	return entry_count <= slot_count / 3 * 2;
}

static size_t slots_for(size_t entry_count)
{
	size_t count = 16;

	while (!has_room(count, entry_count) && count < SIZE_MAX / 2)
		count *= 2;
	return count;
}

bool interner_reserve(struct interner *table, size_t entry_count)
{
	const size_t count = slots_for(entry_count);
	if (count <= table->slot_count)
		return true;

	struct interner_slot *slots = memory_new_table(count, sizeof(*slots));
	if (!slots)
		return false;

	for (size_t i = 0; i < table->slot_count; i++) {
		if (!table->slots[i].entry)
			continue;
		size_t at = (size_t)table->slots[i].hash & (count - 1);
		while (slots[at].entry)
			at = (at + 1) & (count - 1);
		slots[at] = table->slots[i];
	}
	free(table->slots);
	table->slots = slots;
	table->slot_count = count;
	return true;
}

static struct interned *append(struct interner *table, const void *key, size_t key_size)
{
	if (key_size >= UINT32_MAX || table->count >= UINT32_MAX - 1) {
		memory_note_failure();
		return NULL;
	}
	size_t size = sizeof(struct interned) + interned_value_offset(key_size) + table->value_size;
	if (!ARRAY_RESERVE(table, table->count + 1))
		return NULL;

	struct interned *entry =
		table->can_drop ? memory_new(1, size) : arena_new(&table->arena, 1, size);
	if (!entry)
		return NULL;

	entry->id = (uint32_t)table->count;
	entry->key_size = (uint32_t)key_size;
	if (key_size)
		memcpy(entry->key, key, key_size);
	return table->items[table->count++] = entry;
}

uint64_t interner_hash(const void *key, size_t key_size)
{
	return XXH3_64bits_withSecret(key, key_size, random_secret, sizeof(random_secret));
}

void interner_prefetch_slot(const struct interner *table, uint64_t hash)
{
	if (table->slot_count)
		__builtin_prefetch(&table->slots[hash & (table->slot_count - 1)]);
}

void interner_prefetch_entry(const struct interner *table, uint64_t hash)
{
	for (size_t i = (size_t)hash; table->slot_count; i++) {
		const struct interner_slot *slot = &table->slots[i & (table->slot_count - 1)];
		if (slot->entry && slot->hash == hash)
			interned_prefetch(slot->entry);
		if (!slot->entry || slot->hash == hash)
			return;
	}
}

struct interned *interner_add_hashed(struct interner *table, uint64_t hash, const void *key,
				     size_t key_size, bool *added)
{
	if (added)
		*added = false;
	if (!has_room(table->slot_count, table->count + 1) &&
	    !interner_reserve(table, table->count + 1))
		return NULL;

	struct interner_slot *slot = probe(table, hash, key, key_size);
	if (!slot->entry) {
		*slot = (struct interner_slot){ hash, append(table, key, key_size) };
		if (added)
			*added = slot->entry;
	}
	return slot->entry;
}

struct interned *interner_add(struct interner *table, const void *key, size_t key_size, bool *added)
{
	return interner_add_hashed(table, interner_hash(key, key_size), key, key_size, added);
}

struct interned *interner_find(const struct interner *table, const void *key, size_t key_size)
{
	if (!table->count)
		return NULL;
	return probe(table, interner_hash(key, key_size), key, key_size)->entry;
}

const char *interner_string(struct interner *table, const char *text)
{
	struct interned *entry = interner_add(table, text, strlen(text), NULL);

	return entry ? entry->key : NULL;
}

void interner_drop(struct interner *table, size_t id)
{
	free(TAKE(table->items[id]));
}

void interner_compact(struct interner *table)
{
	size_t kept = 0;

	for (size_t id = 0; id < table->count; id++) {
		if (table->items[id])
			table->items[kept++] = table->items[id];
	}
	if (kept == table->count)
		return;

	// Fewer of the slots are used from here on, so a past peak does not slow every later call.
	table->count = kept;
	table->slot_count = MIN(table->slot_count, slots_for(2 * kept));
	memset(table->slots, 0, table->slot_count * sizeof(*table->slots));
	for (size_t id = 0; id < kept; id++) {
		struct interned *entry = table->items[id];
		const uint64_t hash = interner_hash(entry->key, entry->key_size);

		entry->id = (uint32_t)id;
		*probe(table, hash, entry->key, entry->key_size) =
			(struct interner_slot){ hash, entry };
	}
}

void interner_freeze(struct interner *table)
{
	free(TAKE(table->slots));
	table->slot_count = 0;
}

bool interner_append(struct interner *table, struct interner *other)
{
	interner_freeze(table);
	if (!ARRAY_RESERVE(table, table->count + other->count))
		return false;
	for (size_t id = 0; id < other->count; id++)
		table->items[table->count++] = other->items[id];
	arena_adopt(&table->arena, &other->arena);
	interner_release(other);
	return true;
}

void interner_pop(struct interner *table)
{
	arena_release_from(&table->arena, table->items[--table->count]);
}

size_t interner_memory(const struct interner *table)
{
	return table->arena.size + table->capacity * sizeof(struct interned *) +
	       table->slot_count * sizeof(*table->slots);
}

void interner_release(struct interner *table)
{
	for (size_t id = 0; table->can_drop && id < table->count; id++)
		free(table->items[id]);
	free(table->items);
	free(table->slots);
	arena_release(&table->arena);
	*table = (struct interner){ .value_size = table->value_size, .can_drop = table->can_drop };
}
