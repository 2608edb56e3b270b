#include "summing/data_symbol.h"

#include "base/text.h"
#include "symbolize/binary_symbols.h"

// A stack's growth is recorded only after the fault that causes it. This is its usual limit.
enum {
	STACK_REACH = 8 << 20
};

// How far past the end of a program the kernel may start its heap.
enum {
	HEAP_REACH = (1 << 30) + (1 << 16)
};

static bool is_stack(const struct mapping *mapping)
{
	return text_starts_with(mapping->object->request.path, "[stack");
}

static const char *region_name(const struct mapping *mapping, struct arena *arena)
{
	const char *path = mapping->object->request.path;

	if (is_stack(mapping))
		return "[stack]";
	if (path[0] == '[')
		return path;
	if (mapping->object->kind == OBJECT_FILE)
		return arena_format(arena, "[%s]", text_basename(path));
	return "[anon]";
}

static const char *unmapped_name(const struct task_view *view, struct vaddr address)
{
	const struct mapping *kernel = view->kernel.program;
	const struct range *below, *above;

	range_tree_neighbours(view->user.data, address.value, &below, &above);
	if (above && is_stack(above->mapping) && above->start - address.value <= STACK_REACH)
		return "[stack]";
	// The kernel's data lies on both sides of its image, in the upper half of the addresses.
	if (kernel &&
	    (address.value >= kernel->start.value || (address.value & kernel->start.value) >> 63))
		return "[kernel]";
	return "[unknown]";
}

static bool is_other_file(const struct mapping *mapping, const struct mapping *code)
{
	return mapping && mapping->object->kind == OBJECT_FILE &&
	       strcmp(mapping->object->request.path, code->object->request.path) != 0;
}

static bool starts_in_program(const struct address_space *space, struct binary_finder *finder,
			      const struct range *range)
{
	struct image_address image;

	if (range->mapping->object->kind == OBJECT_FILE)
		return !is_other_file(range->mapping, space->program);
	return address_space_find_image(space, finder, (struct vaddr){ range->start }, &image) &&
	       image.code->object == space->program->object;
}

// The kernel records the heap as plain memory until it has grown twice, which in a small program
// is never. It is the first thing past the program, with free addresses to grow into.
static bool is_young_heap(const struct address_space *space, struct binary_finder *finder,
			  const struct range *range)
{
	const struct range *below, *above;

	if (!space->program || strcmp(range->mapping->object->request.path, "//anon") != 0 ||
	    range_tree_find(space->data, range->limit) ||
	    range_tree_find(space->code, range->limit))
		return false;
	range_tree_neighbours(space->data, range->start - 1, &below, &above);
	return below && range->start - below->limit <= HEAP_REACH &&
	       starts_in_program(space, finder, below);
}

const char *data_symbol_name(const struct task_view *view, struct binary_finder *finder,
			     struct vaddr address, struct arena *arena)
{
	const struct range *range = range_tree_find(view->user.data, address.value)
					    ?: range_tree_find(view->user.code, address.value);
	const struct mapping *mapping = range ? range->mapping : NULL;
	struct image_address image;

	if (address_space_find_image(&view->user, finder, address, &image) &&
	    !is_other_file(mapping, image.code))
		return binary_symbols_variable(image.binary, image.address, arena)
			       ?: region_name(image.code, arena);
	if (range && is_young_heap(&view->user, finder, range))
		return "[heap]";
	return mapping ? region_name(mapping, arena) : unmapped_name(view, address);
}
