#include "binary/segments.h"

#include "base/memory.h"

// eu-strip copies the program headers into a debug file; objcopy empties and moves the segments.
static bool offsets_are_original(const struct elf_file *file)
{
	if (!file->is_debug_only)
		return true;
	for (size_t i = 0; i < file->segment_count; i++) {
		const struct elf_segment *segment = &file->segments[i];
		if (segment->type == PT_LOAD && (segment->flags & PF_X) &&
		    segment->file_size != segment->memory_size)
			return false;
	}
	return true;
}

// Linkers put a segment at the first free offset that equals its address modulo its alignment. That
// gives the original offset of each one up to the first that may end in .bss, whose size in the
// file has been lost. Returns whether the next segment's can still be known.
static bool recover_offset(const struct elf_segment *segment, uint64_t *free_offset,
			   struct load_segment *ret)
{
	uint64_t mask = MAX(segment->alignment, 1) - 1;
	uint64_t offset = *free_offset + ((segment->address.value - *free_offset) & mask);

	if (!*free_offset && (offset || segment->offset.value))
		return false; // it does not begin with the headers, so anything may precede it
	ret->offset.value = offset;
	ret->file_size = segment->memory_size;
	*free_offset = offset + segment->memory_size;
	return !(segment->flags & PF_W);
}

struct load_segment *load_segments_read(const struct elf_file *file, size_t *count)
{
	struct load_segment *loads = memory_new(file->segment_count, sizeof(*loads));
	bool is_original = offsets_are_original(file), can_recover = true;
	uint64_t free_offset = 0;

	*count = 0;
	for (size_t i = 0; loads && i < file->segment_count; i++) {
		const struct elf_segment *segment = &file->segments[i];
		if (segment->type != PT_LOAD)
			continue;

		struct load_segment *load = &loads[(*count)++];
		load->address = segment->address;
		load->memory_size = segment->memory_size;
		load->is_code = segment->flags & PF_X;
		if (is_original) {
			load->offset = segment->offset;
			load->file_size = segment->file_size;
		} else if (can_recover) {
			can_recover = recover_offset(segment, &free_offset, load);
		}
		if (!file->is_debug_only)
			load->bytes = elf_segment_bytes(file, segment);
	}
	return loads;
}

static bool is_mapped_as(struct file_off start, uint64_t length, struct file_off offset,
			 uint64_t size)
{
	enum {
		SMALLEST_PAGE = 4 << 10,
		LARGEST_PAGE = 64 << 10,
	};

	for (uint64_t page = SMALLEST_PAGE; page <= LARGEST_PAGE; page *= 4) {
		uint64_t end = start.value + length;
		if (offset.value == start.value - start.value % page &&
		    offset.value + size == end + -end % page)
			return true;
	}
	return false;
}

bool load_segments_explain(const struct elf_file *file, struct file_off offset, uint64_t size)
{
	size_t count;
	AUTO(free) struct load_segment *loads = load_segments_read(file, &count);
	if (!loads || !count)
		return !size && file->type == ET_REL;

	for (size_t i = 0; i < count; i++) {
		if (is_mapped_as(loads[i].offset, loads[i].file_size, offset, size))
			return true;
	}

	const struct load_segment *last = &loads[count - 1];
	return is_mapped_as(loads->offset,
			    last->address.value + last->memory_size - loads->address.value, offset,
			    size);
}
