// A range of addresses and what it shows.
#pragma once

#include <stdatomic.h>

#include "binary/finder.h"

enum object_kind {
	OBJECT_FILE,   // the vDSO included
	OBJECT_JIT,    // executable memory with no file
	OBJECT_MEMORY, // anything else with no file: the heap, a stack, a page from the kernel;
		       // or bytecode that the recording names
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
	uint64_t index; // in order of first mention
	struct binary_request request;
	const struct stored_file *stored; // its symbols within the recording, or NULL
	uint32_t last_mapped_by;	  // the pid; the request has the first
	struct mapped_path *place;
	struct mapped_object *next_at_path;
	bool is_marked; // during a collection

	// Workers may set these.
	const struct binary_match *_Atomic match; // once it has been sought
	atomic_bool is_preloaded;		  // its symbols have been asked to load
};

// Equal mappings of different processes are one struct, except for code made at run time.
struct mapping {
	struct mapped_object *object;
	struct vaddr start, limit;
	struct file_off offset;
	// For code that a runtime may name, else 0; see summing/jit_frames.h:
	uint32_t pid;
	uint32_t mapped_by;	       // the pid, unless the process inherited the mapping
	const struct jitdump *jitdump; // of its process; only in a tally's own mappings
	uint32_t jit_function;	       // its number there plus 1, if it is a function of that dump
	uint64_t load_time;	       // of that function

	bool is_marked;	       // during a collection
	atomic_bool is_pinned; // see mapping_pin()
};

// What equal mappings have in common.
struct mapping_key {
	uint64_t object, start, limit, offset, load_time, jit_function;
	uint32_t pid, mapped_by;
};

static inline struct mapping_key mapping_key(const struct mapping *mapping)
{
	return (struct mapping_key){ mapping->object->index, mapping->start.value,
				     mapping->limit.value,   mapping->offset.value,
				     mapping->load_time,     mapping->jit_function,
				     mapping->pid,	     mapping->mapped_by };
}

// These two take NULL.
static inline bool mapping_is_jit(const struct mapping *mapping)
{
	return mapping && (mapping->object->kind == OBJECT_JIT || mapping->jit_function);
}

// JIT code, or one process's view of a file that is not to be had.
static inline bool mapping_is_named_by_runtime(const struct mapping *mapping)
{
	const struct binary_match *match = mapping && mapping->pid ? mapping->object->match : NULL;

	return mapping_is_jit(mapping) || (match && !match->binary);
}

// What a user mapping with this name is.
enum object_kind object_kind_of(const char *path, bool is_executable, bool has_build_id);

// Seeks the file on first use. NULL if it is not to be had. Thread-safe.
struct binary *mapped_object_binary(struct mapped_object *object, struct binary_finder *finder);

// The same without seeking: NULL too if it has not been asked for.
static inline struct binary *mapped_object_found(const struct mapped_object *object)
{
	const struct binary_match *match = object->match;

	return match ? match->binary : NULL;
}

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
	bool was_pinned = !mapping || mapping->is_pinned;

	if (!was_pinned)
		atomic_compare_exchange_strong(&((struct mapping *)mapping)->is_pinned, &was_pinned,
					       true);
}

// For a collection: the mapping, which may be NULL, is in use.
static inline void mapping_mark(const struct mapping *mapping)
{
	if (mapping)
		((struct mapping *)mapping)->is_marked = true;
}
