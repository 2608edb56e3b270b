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

// An address in no code may still be a frame, of a mapping whose record was lost. But a return
// address among a binary's data cannot be one.
const struct frame_slot *stack_seek_user_frame(struct stack *stack, struct vaddr raw_address,
					       unsigned flags)
{
	static const struct frame_slot garbage = { .id = FRAME_GARBAGE };
	const struct address_space *space = &stack->view->user;
	const struct range *range = find_range(space->code, raw_address, flags);
	bool is_return = !(flags & FRAME_INTERRUPTED);
	struct image_address image;

	if (!range && is_return)
		range = find_signed(stack, &raw_address);
	if (range)
		*stack_cached_range(stack, raw_address) = (struct cached_range){
			.tree = space->code,
			.start = { range->start },
			.size = range->limit - range->start,
			.mapping = range->mapping,
		};
	else if (is_return &&
		 address_space_find_image(space, stack->table->setup->finder, raw_address, &image))
		return &garbage;
	return frame_table_get(stack->table, range ? range->mapping : NULL, raw_address,
			       flags | stack->task_flags);
}

bool stack_returns_to_code(struct stack *stack, struct vaddr raw_address)
{
	const struct cached_range *cached = stack_cached_range(stack, raw_address);
	const struct range *tree = stack->view->user.code;

	return (cached->tree == tree && raw_address.value - cached->start.value < cached->size) ||
	       find_range(tree, raw_address, 0) || find_signed(stack, &raw_address);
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
