#include "base/interner_feed.h"

#include <string.h>

#include "base/memory.h"

static size_t words_for(size_t size)
{
	return (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

void *interner_feed_add(struct interner_feed *feed, const void *key, size_t key_size)
{
	if (feed->pending_count == FEED_BATCH_SIZE)
		interner_feed_flush(feed);

	const size_t at = feed->words.count, key_at = at + words_for(feed->table->value_size);
	const size_t end = key_at + words_for(key_size);
	if (!ARRAY_RESERVE(&feed->words, end + 1)) {
		feed->failed = true;
		return NULL;
	}

	const uint64_t hash = interner_hash(key, key_size);
	interner_prefetch_slot(feed->table, hash);
	feed->pending[feed->pending_count].hash = hash;
	feed->pending[feed->pending_count].at = at;
	feed->pending[feed->pending_count++].key_size = key_size;
	feed->words.count = end;
	memcpy(&feed->words.items[key_at], key, key_size);
	return memset(&feed->words.items[at], 0, feed->table->value_size);
}

void interner_feed_flush(struct interner_feed *feed)
{
	struct interner *table = feed->table;

	for (size_t i = 0; i < feed->pending_count; i++)
		interner_prefetch_entry(table, feed->pending[i].hash);
	for (size_t i = 0; i < feed->pending_count; i++) {
		const uint64_t *addend = &feed->words.items[feed->pending[i].at];
		void *value = interned_value(interner_add_hashed(
			table, feed->pending[i].hash, addend + words_for(table->value_size),
			feed->pending[i].key_size, NULL));
		if (value)
			feed->combine(value, addend, table->value_size);
		feed->failed |= !value;
	}
	feed->pending_count = feed->words.count = 0;
}

void interner_feed_release(struct interner_feed *feed)
{
	free(feed->words.items);
}
