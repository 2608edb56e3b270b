// A range of addresses and what it shows.
#pragma once

#include <stdatomic.h>

#include "binary/finder.h"

enum object_kind {
	OBJECT_FILE,   // the vDSO included
	OBJECT_JIT,    // executable memory with no file
	OBJECT_MEMORY, // anything else with no file: the heap, a stack, a page from the kernel
	OBJECT_KERNEL,
	OBJECT_MODULE,
	OBJECT_KERNEL_JIT, // such as a BPF program; its path is its name
	OBJECT_GUEST,	   // a virtual machine or hypervisor, of which we know nothing
};

struct recorded_inode {
	uint64_t number, generation;
};

// What the objects at one path have in common.
struct mapped_path {
	struct mapped_object *objects;		      // linked by `next_at_path`
	struct recorded_inode from_kernel, from_proc; // as last recorded for code, or 0
	bool is_several_files;
};

// One per path and build ID or inode, however many processes map it.
struct mapped_object {
	enum object_kind kind;
	uint32_t index;
	struct binary_request request;
	struct mapped_path *place;
	struct mapped_object *next_at_path;
	const struct binary_match *_Atomic match; // once it has been sought
	atomic_bool is_prepared;		  // its symbols have been asked to load
};

// Equal mappings of different processes are one struct, except for code made at run time.
struct mapping {
	struct mapped_object *object;
	struct vaddr start, limit;
	struct file_off offset;
	// For code made at run time, else 0:
	uint64_t serial; // tells the uses of an address apart
	uint32_t pid;
	uint32_t mapped_by;	       // the pid, unless the process inherited the mapping
	const struct jitdump *jitdump; // with the function that it is, if a dump said so
	const struct jit_code *jit_code;
	atomic_bool is_pinned; // see mapping_pin()
};

// What a user mapping with this name is.
enum object_kind object_kind_of(const char *path, bool is_executable, bool has_build_id);

// Seeks the file on first use. NULL if it is not to be had. Thread-safe.
struct binary *mapped_object_binary(struct mapped_object *object, struct binary_finder *finder);

static inline struct file_off mapping_file_offset(const struct mapping *mapping,
						  struct vaddr address)
{
	return (struct file_off){ address.value - mapping->start.value + mapping->offset.value };
}

static inline uint64_t mapping_size(const struct mapping *mapping)
{
	return mapping->limit.value - mapping->start.value;
}

static inline bool mapping_holds(const struct mapping *mapping, struct vaddr address)
{
	return address.value - mapping->start.value < mapping_size(mapping);
}

// Keeps the timeline from freeing a mapping, which may be NULL, until the current window has been
// written. Thread-safe, and all that a worker ever changes in a mapping.
static inline void mapping_pin(const struct mapping *mapping)
{
	if (mapping && !atomic_load_explicit(&mapping->is_pinned, memory_order_relaxed))
		atomic_store_explicit(&((struct mapping *)mapping)->is_pinned, true,
				      memory_order_relaxed);
}
