// Finding the frame description entry for an address.
//
// The linker usually leaves a sorted table for .eh_frame, which is searched in place. Otherwise,
// and always for .debug_frame, the section is scanned once for a table of our own.
#pragma once

#include "binary/binary.h"
#include "binary/cfi_entry.h"

struct cfi_index {
	struct cfi_section section;
	struct cfi_section header; // .eh_frame_hdr
	struct span table;	   // its sorted entries, if usable
	struct {
		struct cfi_index_entry *items;
		size_t count, capacity;
	} entries; // ours, where there is no such table
};

// Completes an index whose `section`, and perhaps `header`, are set; false when memory ran out.
// Entries for which `is_code` is false describe functions that the linker discarded.
MUST_USE bool cfi_index_build(struct cfi_index *index,
			      bool (*is_code)(void *, struct elf_addr address), void *context);
void cfi_index_release(struct cfi_index *index);
bool cfi_index_find(const struct cfi_index *index, struct elf_addr address, struct fde *ret);

// Looks in .eh_frame, then in .debug_frame. Thread-safe.
bool cfi_find(struct binary *bin, struct elf_addr address, struct fde *ret);
// Where the first entry of either section begins after `address`; all ones if none does.
struct elf_addr cfi_next_start(struct binary *bin, struct elf_addr address);
