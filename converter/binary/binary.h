// One program or library: its file, its detached debug file, and what is read from them on demand.
// Everything here is thread-safe, and all results live as long as the binary.
//
// A recording gives only a path, perhaps a build ID, and the file offset of each mapping. This
// layer gets from there to the bytes:
//
//     finder       one recording's requests, and what came of them
//     search*      where to look, and which candidate to believe; with host, id_tree and debuginfod
//     store        the binaries that all the recordings of a run share
//     binary       the files that were found, as one; with segments, symbols, bounds and cfi_*
//     elf_*        one file's headers, notes and symbol tables; with inflate and packed_elf
//
// An address takes two steps, and only the second needs the file:
//
//     struct vaddr --(the mapping)--> struct file_off --(a PT_LOAD segment)--> struct elf_addr
//
// A file with the wrong build ID is never used, for wrong names are worse than none. A damaged one
// is used as far as it goes, and its `damage` says what was met.
#pragma once

#include <perf2pprof/plugin.h>

#include "base/address.h"
#include "base/build_id.h"

struct binary;

struct binary_info {
	const char *path; // of the file that was opened
	struct build_id build_id;
	const struct p2p_arch *arch; // NULL without a plugin
	unsigned elf_machine;
	unsigned word_size;
	struct elf_addr entry; // 0 if it has none
	bool big_endian;
	bool is_program; // not a library
};

const struct binary_info *binary_info(const struct binary *bin);

// Translates through the PT_LOAD segments, preferring an executable one.
bool binary_locate(const struct binary *bin, struct file_off offset, struct elf_addr *ret);

// The ELF address of the start of a mapping of the binary's code, which need not itself be code.
bool binary_locate_code(const struct binary *bin, struct file_off offset, uint64_t size,
			struct elf_addr *ret);

enum segment_kind {
	SEGMENT_NONE,
	SEGMENT_CODE,
	SEGMENT_DATA, // .bss included
};

enum segment_kind binary_segment_kind(const struct binary *bin, struct elf_addr address);

// What the file holds from `address` to the end of its segment; empty if nothing.
struct span binary_bytes_from(const struct binary *bin, struct elf_addr address);

// The value of the first entry of the dynamic section with this tag, such as DT_SONAME.
bool binary_dynamic_entry(const struct binary *bin, uint64_t tag, uint64_t *value);

// What plugins may ask of it. With only a debug file, bytes_at() finds no code.
const struct p2p_image *binary_image(const struct binary *bin);

struct binary_section {
	struct span bytes; // inflated, if it was compressed
	struct elf_addr address;
};

// A section with contents, from the binary or, for ".debug_*", else from its debug file. Without
// section headers, ".eh_frame_hdr" and ".eh_frame" are found through PT_GNU_EH_FRAME.
bool binary_section(struct binary *bin, const char *name, struct binary_section *ret);

// What a higher layer derives from a binary and keeps with it. Define each as a static constant.
struct binary_attachment {
	void *(*create)(struct binary *bin);
	void (*destroy)(void *attached);
};

// Calls `create` once, however many threads ask. NULL, for lack of memory, is not remembered.
void *binary_attach(struct binary *bin, const struct binary_attachment *kind);
