#include "convert/preparation.h"

#include "base/memory.h"
#include "symbolize/binary_symbols.h"

struct preparation {
	struct task task;
	struct conversion *conversion;
	struct binary *binary; // NULL for the kernel
};

static void prepare(struct task *task)
{
	AUTO(free) struct preparation *preparation = CONTAINER_OF(task, struct preparation, task);
	struct conversion *conversion = preparation->conversion;

	if (conversion->is_abandoned)
		return;
	if (preparation->binary)
		binary_symbols_prepare(preparation->binary, conversion->converter->pool);
	else
		kernel_symbols_prepare(conversion->kernel);
}

void preparation_begin(struct conversion *conversion, struct mapped_object *object)
{
	if (atomic_load_explicit(&object->is_prepared, memory_order_relaxed) ||
	    atomic_exchange(&object->is_prepared, true) ||
	    pool_threads(conversion->converter->pool) == 1)
		return;

	struct binary *bin = mapped_object_binary(object, conversion->finder);
	if (!bin && object->kind != OBJECT_KERNEL)
		return;

	struct preparation *preparation = memory_new(1, sizeof(*preparation));
	if (!preparation)
		return;
	*preparation = (struct preparation){ { .run = prepare }, conversion, bin };
	task_group_submit(&conversion->preparations, &preparation->task);
}
