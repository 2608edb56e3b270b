// The entries of .eh_frame and .debug_frame.
//
// Both hold common information entries (CIEs), and a frame description entry (FDE) for each
// function:
//
//     CIE  | length | id | version | augmentation | code and data alignment | return column |
//          | augmentation data | initial instructions |
//     FDE  | length | CIE pointer | start | size | augmentation data | instructions |
//
//                  .debug_frame (DWARF 5, 6.4)   .eh_frame
//     CIE's id     all ones                      0
//     CIE pointer  an offset in the section      a distance back from the pointer
//     start        an address                    encoded as the CIE says, mostly pc-relative
//     length 0     padding                       the end
#pragma once

#include "base/address.h"
#include "base/cursor.h"

// An entry is read and run anew for each address.
enum {
	MAX_CIE_SIZE = 1 << 10,
	MAX_FDE_SIZE = 1 << 20,
};

struct cfi_section {
	struct span bytes;
	struct elf_addr address;
	bool is_eh_frame;
	bool big_endian;
	uint8_t word_size;
	const char *_Atomic *damage; // where its file keeps a fault that has been met, or NULL
};

// A frame description entry, with what it takes from its common information entry.
struct fde {
	const struct cfi_section *section;
	struct elf_addr start;
	uint64_t size;
	struct span initial_instructions, instructions;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	uint8_t pointer_encoding;
	bool has_augmentation_data;
	bool is_signal_frame;
};

enum cfi_entry_kind {
	CFI_FDE,
	CFI_OTHER,	 // a common information entry, or padding
	CFI_UNREADABLE,	 // the next one may still be read
	CFI_UNSUPPORTED, // too long, or with a vendor's augmentation
	CFI_END,
};

void cfi_note_fault(const struct cfi_section *section, enum cfi_entry_kind kind);

// Reads the entry at `*offset`, and moves that to the next one, or to the end if there is no
// telling.
enum cfi_entry_kind cfi_read_entry(const struct cfi_section *section, uint64_t *offset,
				   struct fde *ret);

// Reads a DW_EH_PE pointer from `in`, which must lie within the section. An encoding that is
// not known is an overrun.
uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *in, uint8_t encoding);
