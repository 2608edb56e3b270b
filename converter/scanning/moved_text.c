#include "scanning/moved_text.h"

#include "scanning/linked.h"

enum {
	HUGE_PAGE_SIZE = 2 << 20, // what loaders round to; larger pages are multiples of it
	SMALL_PAGE_SIZE = 4 << 10,
	MAX_PIECES = 1 << 10, // of one file's text under one mapping; it bounds the work
};

static uint64_t huge_floor(uint64_t address)
{
	return address - address % HUGE_PAGE_SIZE;
}

static uint64_t huge_ceiling(uint64_t address)
{
	return huge_floor(saturating_add(address, HUGE_PAGE_SIZE - 1));
}

struct covered {
	struct mapped_object *file; // NULL unless there is just one
	struct extent text;	    // its mappings, whole
	struct extent left;	    // what other mappings have left of them
	uint64_t base;		    // where its first byte would lie
};

static struct covered find_covered(const struct range *tree, struct extent memory)
{
	struct covered covered = { 0 };
	const struct range *range, *above;

	range_tree_neighbours(tree, memory.limit - 1, &range, &above);
	for (size_t i = 0; range && range->limit > memory.start; i++) {
		const struct mapping *mapping = range->mapping;

		if (i == MAX_PIECES)
			return (struct covered){ 0 };
		if (mapping->object->kind == OBJECT_FILE) {
			if (covered.file && covered.file != mapping->object)
				return (struct covered){ 0 };
			covered.file = mapping->object;
			covered.text =
				extent_hull(covered.text, (struct extent){ mapping->start.value,
									   mapping->limit.value });
			covered.left = extent_hull(covered.left,
						   (struct extent){ range->start, range->limit });
			covered.base = mapping->start.value -
				       MIN(mapping->start.value, mapping->offset.value);
		}
		if (!range->start)
			break;
		range_tree_neighbours(tree, range->start - 1, &range, &above);
	}
	return covered;
}

// Loaders take the text or a part of it, and may round outward to huge pages, as BOLT does.
static bool fits_text(struct covered covered, struct extent memory)
{
	return (memory.start >= covered.base || memory.start == huge_floor(covered.text.start)) &&
	       (memory.limit <= covered.text.limit ||
		memory.limit == huge_ceiling(covered.text.limit));
}

// All of a large text, or all its whole huge pages. A JIT compiler would hit that only by chance.
static bool is_tailored(struct extent text, struct extent memory)
{
	return memory.limit - memory.start >= HUGE_PAGE_SIZE &&
	       ((memory.start == text.start && memory.limit == text.limit) ||
		(memory.start == huge_ceiling(text.start) &&
		 memory.limit == huge_floor(text.limit)));
}

struct moved_text moved_text_find(const struct address_space *space, struct binary_finder *finder,
				  struct extent memory, bool is_executable)
{
	const struct covered covered = find_covered(space->code, memory);

	// While it is writable, the kernel may merge the copy with its neighbours.
	if (!covered.file || (is_executable && !fits_text(covered, memory)))
		return (struct moved_text){ 0 };

	const bool is_certain = linked_holds(space, finder, covered.file);
	if (!is_certain && !is_tailored(covered.text, memory))
		return (struct moved_text){ 0 };
	return (struct moved_text){ extent_overlap(covered.left, memory), is_certain };
}

bool moved_text_continues(const struct mapping *code, struct binary_finder *finder,
			  struct extent memory)
{
	const bool is_after = memory.start == code->limit.value;
	const bool is_before = memory.limit == code->start.value &&
			       memory.limit - memory.start <= code->offset.value;
	const struct binary *bin =
		is_after || is_before ? mapped_object_binary(code->object, finder) : NULL;
	struct elf_addr at_start;

	if (!bin || !binary_locate_code(bin, code->offset, mapping_size(code), &at_start))
		return false;

	// A segment need not start or end with a page, so its outer pages are tried from within.
	const uint64_t bias = code->start.value - at_start.value;
	const uint64_t inner = MIN(SMALL_PAGE_SIZE, memory.limit - memory.start);
	const struct elf_addr near = { (is_after ? memory.start : memory.limit - 1) - bias };
	const struct elf_addr far = { (is_after ? memory.limit - inner : memory.start + inner - 1) -
				      bias };
	return binary_segment_kind(bin, near) == SEGMENT_CODE &&
	       binary_segment_kind(bin, far) == SEGMENT_CODE;
}
