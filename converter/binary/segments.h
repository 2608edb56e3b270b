// Where a binary's PT_LOAD segments lie in the file that was mapped.
//
// That is plain from the binary itself. Where only its debug file was found, the offsets may be
// those of another layout, and the original ones have to be worked out again.
#pragma once

#include "binary/elf_file.h"

struct load_segment {
	struct elf_addr address;
	struct file_off offset;
	uint64_t memory_size;
	uint64_t file_size; // 0 if its place in the file is unknown
	struct span bytes;  // empty if the file lacks them
	bool is_code;
};

// Sets `count`; NULL when memory ran out. Release the array with free().
struct load_segment *load_segments_read(const struct elf_file *file, size_t *count);

// Whether a loader could have mapped `size` bytes of the file from `offset`: that is one segment in
// whole pages, or the room for them all, which it takes first. A size of 0 stands for a kernel
// module, which has no segments.
bool load_segments_explain(const struct elf_file *file, struct file_off offset, uint64_t size);
