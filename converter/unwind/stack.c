#include "unwind/stack.h"

// A call may be the last instruction of a mapping, and a trampoline the first.
static const struct range *find_range(const struct range *tree, struct vaddr address,
				      unsigned flags)
{
	const struct range *range = range_tree_find(tree, address.value);

	return range || (flags & FRAME_INTERRUPTED) ? range
						    : range_tree_find(tree, address.value - 1);
}

// A return address may carry a signature in its high bits, and a recording does not say how many.
// So each width that the plugin lists is tried. If none is mapped, `address` is cut to the
// likeliest.
static const struct range *find_signed(const struct stack *stack, struct vaddr *address)
{
	const struct p2p_arch *arch = frame_arch(stack->table->setup, NULL, stack->task_flags);
	const uint64_t raw = address->value;

	for (size_t i = 0; arch && i < COUNT_OF(arch->address_bits) && arch->address_bits[i]; i++) {
		struct vaddr stripped = { raw &
					  UINT64_MAX >> (64 - MIN(arch->address_bits[i], 64)) };
		const struct range *range = find_range(stack->view->user.code, stripped, 0);
		if (range || !i)
			*address = stripped;
		if (range)
			return range;
	}
	return NULL;
}

static bool is_cached(const struct stack *stack, struct vaddr address)
{
	const struct cached_range *cached = stack_cached_range(stack, address);

	return (cached->tree & ~(uintptr_t)1) == (uintptr_t)stack->view->user.code &&
	       address.value - cached->start.value < cached->size;
}

static const struct frame_slot *frame_in(struct stack *stack, const struct mapping *mapping,
					 struct vaddr raw_address, unsigned flags)
{
	const struct mapped_jitdump *jitdump = stack->view->user.jitdump;

	flags |= stack->task_flags;
	if (jitdump && mapping && mapping->object->kind == OBJECT_JIT)
		return frame_table_get_jit(stack->table, mapping, raw_address, flags, jitdump->dump,
					   stack->time);
	return frame_table_get(stack->table, mapping, raw_address, flags);
}

// An address in no code may still be a frame, of a mapping whose record was lost. But a return
// address among a binary's data cannot be one.
const struct frame_slot *stack_seek_user_frame(struct stack *stack, struct vaddr raw_address,
					       unsigned flags)
{
	static const struct frame_slot garbage = { .id = FRAME_GARBAGE };

	if (is_cached(stack, raw_address))
		return frame_in(stack, stack_cached_range(stack, raw_address)->mapping, raw_address,
				flags);

	const struct address_space *space = &stack->view->user;
	const struct range *range = find_range(space->code, raw_address, flags);
	bool is_return = !(flags & FRAME_INTERRUPTED);
	struct image_address image;

	if (!range && is_return)
		range = find_signed(stack, &raw_address);
	if (range)
		*stack_cached_range(stack, raw_address) = (struct cached_range){
			.tree = (uintptr_t)space->code +
				(range->mapping->object->kind == OBJECT_JIT),
			.start = { range->start },
			.size = range->limit - range->start,
			.mapping = range->mapping,
		};
	else if (is_return &&
		 address_space_find_image(space, stack->table->setup->finder, raw_address, &image))
		return &garbage;
	return frame_in(stack, range ? range->mapping : NULL, raw_address, flags);
}

bool stack_returns_to_code(struct stack *stack, struct vaddr raw_address)
{
	return is_cached(stack, raw_address) ||
	       find_range(stack->view->user.code, raw_address, 0) ||
	       find_signed(stack, &raw_address);
}

// Modules and BPF programs are asked first, since the range that old recordings give the kernel's
// image may cover them.
const struct frame_slot *stack_kernel_frame(struct stack *stack, struct vaddr address,
					    unsigned flags)
{
	const struct address_space *space = &stack->view->kernel;
	const struct range *range = range_tree_find(space->code, address.value);
	const struct mapping *mapping = range ? range->mapping : space->program;

	if (!mapping || !mapping_holds(mapping, address))
		mapping = stack->table->setup->other_kernel;
	return frame_table_get(stack->table, mapping, address, flags);
}
