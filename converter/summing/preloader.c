#include "summing/preloader.h"

#include "base/memory.h"
#include "symbolize/binary_symbols.h"

struct preload {
	struct task task;
	struct preloader *preloader;
	struct binary *binary; // NULL for the kernel
};

void preloader_init(struct preloader *preloader, struct pool *pool)
{
	*preloader = (struct preloader){ 0 };
	task_group_begin(&preloader->loading, pool);
}

static void run_preload(struct task *task)
{
	AUTO(free) struct preload *preload = CONTAINER_OF(task, struct preload, task);
	struct preloader *preloader = preload->preloader;

	if (preloader->is_cancelled)
		return;
	if (preload->binary)
		binary_symbols_prepare(preload->binary, preloader->loading.pool);
	else
		kernel_symbols_prepare(preloader->kernel);
}

void preloader_begin(struct preloader *preloader, struct mapped_object *object)
{
	if (atomic_load_explicit(&object->is_preloaded, memory_order_relaxed) ||
	    atomic_exchange(&object->is_preloaded, true) ||
	    pool_threads(preloader->loading.pool) == 1)
		return;

	struct binary *bin = mapped_object_binary(object, preloader->finder);
	if (!bin && object->kind != OBJECT_KERNEL)
		return;

	struct preload *preload = memory_new(1, sizeof(*preload));
	if (!preload)
		return;
	*preload = (struct preload){ { .run = run_preload }, preloader, bin };
	task_group_submit(&preloader->loading, &preload->task);
}

void preloader_help(struct preloader *preloader)
{
	task_group_help(&preloader->loading);
}

void preloader_cancel(struct preloader *preloader)
{
	preloader->is_cancelled = true;
	task_group_wait(&preloader->loading, 0);
	preloader->is_cancelled = false;
}
