// One ELF file: its headers, and the contents of its sections on demand. Thread-safe once open.
//
// libelf decodes the headers while the file is opened, and its handle is then dropped. All else is
// read in place from the mapped file, so threads share nothing but the inflated sections.
//
// A file is refused only if its ELF header or program headers are unreadable.
#pragma once

#include <elf.h>
#include <pthread.h>

#include "base/address.h"
#include "base/build_id.h"
#include "base/mapped_file.h"

// Both tables are searched at each address.
enum {
	MAX_ELF_SEGMENTS = 1024,
	MAX_ELF_SECTIONS = 1 << 16,
};

struct elf_segment {
	uint32_t type, flags;
	struct file_off offset;
	struct elf_addr address;
	uint64_t file_size, memory_size, alignment;
};

struct elf_section {
	const char *name;
	uint32_t type, link, info;
	uint64_t flags, size, alignment;
	struct elf_addr address;
	struct span stored; // as it is in the file; empty if it is not there

	pthread_mutex_t mutex; // guards the rest
	bool is_settled;
	struct span inflated;
	struct mapped_file *_Atomic spill; // holds `inflated` if that is large
};

// What .gnu_debuglink says of a detached debug file.
struct debug_link {
	const char *name;  // NULL without a link
	uint32_t checksum; // the CRC-32 of that whole file
};

struct elf_file {
	struct mapped_file mapping;
	char *path;
	struct span bytes;
	void *owned_bytes;

	unsigned type, machine, word_size;
	uint32_t flags;
	struct elf_addr entry;
	bool big_endian;
	bool is_debug_only; // its code has been taken out
	struct build_id build_id;
	struct debug_link debug_link;
	struct elf_segment *segments;
	size_t segment_count;
	struct elf_section *sections;
	size_t section_count;

	const char *_Atomic damage; // a fault that has been met, or NULL; see unsupported.h
	_Atomic size_t inflated_size;
	_Atomic bool has_spills;
};

// Besides the results of mapped_file_open().
enum {
	FILE_NOT_ELF = -2,
	FILE_DAMAGED_ELF = -3,
	FILE_CORRUPT_PACKING = -4,
	FILE_INFLATES_TOO_FAR = -5,
	FILE_PACKED_IN_ZIP = -6,
};

// These return 0, or what elf_file_problem() can explain.
int elf_file_open(const char *path, struct elf_file **ret);
// The file is `bytes`, within `mapping`. That is taken over and left zeroed, or left as it is.
int elf_file_within(const char *path, struct mapped_file *mapping, struct span bytes,
		    struct elf_file **ret);
// Takes over `bytes`, which came from base/memory.h, even on failure.
int elf_file_adopt(const char *path, void *bytes, size_t size, struct elf_file **ret);
const char *elf_file_problem(int result);
void elf_file_free(struct elf_file *file);
DEFINE_AUTO(elf_file_free, struct elf_file)

const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type);
// What the file holds of a segment.
struct span elf_segment_bytes(const struct elf_file *file, const struct elf_segment *segment);

// The first section of this name that has contents, or NULL, as it is for no file.
// ".debug_x" also finds ".zdebug_x".
struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
// Inflated on first use. Empty for no section, and for one that is damaged.
struct span elf_section_bytes(struct elf_file *file, struct elf_section *section);
// The two steps in one.
struct span elf_file_bytes(struct elf_file *file, const char *section_name);

// What .debug_sup or .gnu_debugaltlink says of the file that holds shared debug information.
struct supplement_link {
	const char *name;
	struct build_id id; // its size is 0 if there is no link
	bool is_self;	    // this is that file
};

struct supplement_link elf_file_supplement_link(struct elf_file *file);

// Takes a part out of resident memory, if it lies in a mapped file; it stays readable.
void elf_file_evict(const struct elf_file *file, struct span part);

// Returns a string table of the file if it ends with a NUL, as then every string in it does. One
// that does not has been overwritten: that is noted as damage, and gives an empty table.
struct span elf_checked_strings(struct elf_file *file, struct span table);
