#include "base/interner.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"

struct interner_slot {
	uint64_t hash;
	struct interned *entry;
};

// The slot that holds the key, or the empty one where it belongs.
static struct interner_slot *probe(const struct interner *table, uint64_t hash, const void *key,
				   size_t key_size)
{
	size_t mask = table->slot_count - 1;

	for (size_t i = (size_t)hash & mask;; i = (i + 1) & mask) {
		struct interner_slot *slot = &table->slots[i];
		if (!slot->entry || (slot->hash == hash && slot->entry->key_size == key_size &&
				     (!key_size || !memcmp(slot->entry->key, key, key_size))))
			return slot;
	}
}

static bool grow_slots(struct interner *table)
{
	size_t count = MAX(table->slot_count * 2, 16);
	struct interner_slot *slots = memory_new(count, sizeof(*slots));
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
	struct interned *entry = arena_new(&table->arena, 1, size);
	if (!entry)
		return NULL;

	entry->id = (uint32_t)table->count;
	entry->key_size = (uint32_t)key_size;
	if (key_size)
		memcpy(entry->key, key, key_size);
	return ARRAY_PUSH(table, entry) ? entry : NULL;
}

struct interned *interner_add(struct interner *table, const void *key, size_t key_size, bool *added)
{
	if (added)
		*added = false;
	if (table->count * 3 >= table->slot_count * 2 && !grow_slots(table))
		return NULL;

	uint64_t hash = XXH3_64bits(key, key_size);
	struct interner_slot *slot = probe(table, hash, key, key_size);
	if (!slot->entry) {
		*slot = (struct interner_slot){ hash, append(table, key, key_size) };
		if (added)
			*added = slot->entry;
	}
	return slot->entry;
}

struct interned *interner_find(const struct interner *table, const void *key, size_t key_size)
{
	if (!table->count)
		return NULL;
	return probe(table, XXH3_64bits(key, key_size), key, key_size)->entry;
}

const char *interner_string(struct interner *table, const char *text)
{
	struct interned *entry = interner_add(table, text, strlen(text), NULL);

	return entry ? entry->key : NULL;
}

void interner_release(struct interner *table)
{
	free(table->items);
	free(table->slots);
	arena_release(&table->arena);
	*table = (struct interner){ .value_size = table->value_size };
}
