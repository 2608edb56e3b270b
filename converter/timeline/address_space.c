#include "timeline/address_space.h"

static bool image_holds(const struct range *code, struct binary_finder *finder,
			struct vaddr address, struct image_address *ret)
{
	const struct mapping *mapping = code ? code->mapping : NULL;
	struct binary *bin = mapping ? mapped_object_binary(mapping->object, finder) : NULL;
	struct elf_addr at_start;

	if (!bin || !binary_locate_code(bin, mapping->offset, mapping_size(mapping), &at_start))
		return false;
	*ret = (struct image_address){
		mapping, bin, { at_start.value + (address.value - mapping->start.value) }
	};
	return binary_segment_kind(bin, ret->address) != SEGMENT_NONE;
}

bool address_space_find_image(const struct address_space *space, struct binary_finder *finder,
			      struct vaddr address, struct image_address *ret)
{
	const struct range *below, *above;

	range_tree_neighbours(space->code, address.value, &below, &above);
	return image_holds(below, finder, address, ret) || image_holds(above, finder, address, ret);
}
