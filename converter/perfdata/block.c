#include "perfdata/block.h"

#include "base/lock.h"
#include "base/memory.h"

void block_pool_init(struct block_pool *pool)
{
	*pool = (struct block_pool){ 0 };
	pthread_mutex_init(&pool->mutex, NULL);
}

void block_pool_shrink(struct block_pool *pool)
{
	while (pool->free) {
		struct block *block = pool->free;
		pool->free = block->next_free;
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

	if (block)
		pool->free = block->next_free;
	return block;
}

struct block *block_new(struct block_pool *pool)
{
	struct block *block = reuse(pool);

	if (!block)
		block = memory_new_raw(1, sizeof(*block) + BLOCK_SIZE);
	if (block)
		*block = (struct block){ .pool = pool,
					 .references = 1,
					 .data = (uint8_t *)(block + 1) };
	return block;
}

void block_hold(struct block *block)
{
	if (!block->file)
		block->references++;
}

void block_drop(struct block *block)
{
	if (!block || block->file || --block->references)
		return;

	LOCK_SCOPE(&block->pool->mutex);
	block->next_free = block->pool->free;
	block->pool->free = block;
}
