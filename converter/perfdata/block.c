#include "perfdata/block.h"

#include <assert.h>

#include "base/lock.h"
#include "base/memory.h"

static_assert(2 * BLOCK_SIZE == HUGE_PAGE_SIZE, "twins share a huge page");

void block_pool_init(struct block_pool *pool)
{
	*pool = (struct block_pool){ 0 };
	pthread_mutex_init(&pool->mutex, NULL);
}

void block_pool_shrink(struct block_pool *pool)
{
	for (struct block **link = &pool->free; *link;) {
		struct block *block = *link, *twin = block->twin;

		if (twin && !twin->is_free) {
			link = &block->next_free;
			continue;
		}
		*link = block->next_free;
		if (twin) {
			twin->twin = NULL;
			twin->data = MIN(twin->data, block->data);
		} else {
			free(block->data);
		}
		free(block);
	}
}

void block_pool_release(struct block_pool *pool)
{
	block_pool_shrink(pool);
	pthread_mutex_destroy(&pool->mutex);
}

static struct block *reuse(struct block_pool *pool)
{
	LOCK_SCOPE(&pool->mutex);
	struct block *block = pool->free;

	if (block) {
		pool->free = block->next_free;
		*block = (struct block){
			.pool = pool, .references = 1, .twin = block->twin, .data = block->data
		};
	}
	return block;
}

// Two at a time, since the faults of small pages would cost more than filling them does.
static struct block *new_twins(struct block_pool *pool)
{
	AUTO(free) uint8_t *page = memory_new_huge(HUGE_PAGE_SIZE);
	AUTO(free) struct block *first = memory_new(1, sizeof(*first));
	struct block *second = page && first ? memory_new(1, sizeof(*second)) : NULL;
	if (!second)
		return NULL;

	*second = (struct block){
		.pool = pool, .references = 1, .twin = first, .data = page + BLOCK_SIZE
	};
	*first =
		(struct block){ .pool = pool, .references = 1, .twin = second, .data = TAKE(page) };
	block_drop(second);
	return TAKE(first);
}

struct block *block_new(struct block_pool *pool)
{
	return reuse(pool) ?: new_twins(pool);
}

void block_hold(struct block *block)
{
	block->references++;
}

void block_drop(struct block *block)
{
	if (!block || block->file || --block->references)
		return;

	LOCK_SCOPE(&block->pool->mutex);
	block->is_free = true;
	block->next_free = block->pool->free;
	block->pool->free = block;
}
