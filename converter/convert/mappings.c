#include "convert/mappings.h"

#include <time.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "base/text.h"
#include "symbolize/jitdump.h"

// Completes `mapping` with its object, and returns the timeline's copy.
static struct error *intern_mapping(struct timeline *timeline, enum object_kind kind,
				    const struct binary_request *request, struct mapping mapping,
				    const struct mapping **ret)
{
	mapping.object = timeline_object(timeline, kind, request);
	*ret = mapping.object ? timeline_mapping(timeline, &mapping) : NULL;
	return *ret ? NULL : error_no_memory();
}

static struct mapping range_of(const struct mmap_record *mmap)
{
	return (struct mapping){ .start = { mmap->start },
				 .limit = { saturating_add(mmap->start, mmap->size) },
				 .offset = { mmap->offset } };
}

// An ID in the mapping's own record wins over those that are listed for `listed_path`.
static void identify(const struct recording *recording, const struct mmap_record *mmap,
		     const char *listed_path, struct binary_request *request)
{
	request->build_id = mmap->build_id;
	if (!mmap->build_id.size)
		binary_request_identify(request, recording_build_ids(recording, listed_path));
}

// Its name ends in a reference symbol, and its offset is that symbol's address. Old versions of
// perf got its start wrong. pprof wants it to start at the symbol, with offset 0.
static struct error *map_kernel_image(struct setup *setup, const struct change *change)
{
	struct conversion *conversion = setup->conversion;
	const struct mmap_record *mmap = &change->mmap;
	struct binary_request request = {
		.path = (const char *)mmap->path.data,
		.build_id = mmap->build_id.size ? mmap->build_id
						: conversion_recording(conversion)->kernel_id,
	};
	struct mapping range = range_of(mmap);
	const struct mapping *mapping;

	if (mmap->offset != setup->reference_address || !setup->reference_symbol) {
		setup->reference_symbol = strstr(request.path, "_stext") ? "_stext" : "_text";
		setup->reference_address = mmap->offset;
		setup->kernel_id = mmap->build_id;
		setup->has_fresh_kernel = false;
	}
	if (!mmap->start && !mmap->size)
		range.limit.value = UINT64_MAX;
	if (mmap->offset > range.start.value && mmap->offset < range.limit.value)
		range.start.value = mmap->offset;
	range.offset.value = 0;
	if (!range.start.value ||
	    range.start.value == range.limit.value) // its addresses were hidden from perf
		return NULL;
	TRY(intern_mapping(&conversion->timeline, OBJECT_KERNEL, &request, range, &mapping));
	timeline_map_code(&conversion->timeline, change_moment(change), KERNEL_PID, mapping);
	return NULL;
}

static struct error *map_module(struct conversion *conversion, const struct change *change)
{
	const char *path = (const char *)change->mmap.path.data;
	struct binary_request request = { .path = path };
	struct mapping range = range_of(&change->mmap);
	const struct mapping *mapping;

	identify(conversion_recording(conversion), &change->mmap, path, &request);
	range.offset.value = 0;
	if (!range.start.value || range.start.value == range.limit.value ||
	    (path[0] != '/' && path[0] != '['))
		return NULL;
	TRY(intern_mapping(&conversion->timeline, OBJECT_MODULE, &request, range, &mapping));
	timeline_map_code(&conversion->timeline, change_moment(change), KERNEL_PID, mapping);
	return NULL;
}

static struct jit_clock jit_clock_of(const struct recording *recording)
{
	const struct time_conversion *cycles = &recording->time_conversion;
	const struct attr *attr =
		recording->events.count ? &recording->events.items[0]->attr : NULL;

	return (struct jit_clock){
		.is_monotonic = attr && attr->use_clock_id && attr->clock_id == CLOCK_MONOTONIC,
		.shift = cycles->shift,
		.multiplier = cycles->multiplier,
		.zero = cycles->zero,
		.cycles = cycles->cycles,
		.mask = cycles->mask,
		.is_short = cycles->is_short,
	};
}

// A runtime maps its dump only so that the path gets recorded.
static struct error *attach_jitdump(struct changes *changes, const struct change *change)
{
	struct conversion *conversion = changes->setup->conversion;
	const struct mmap_record *mmap = &change->mmap;
	struct symbol_context context = conversion_symbol_context(conversion, &conversion->arena);
	struct jit_clock clock = jit_clock_of(conversion_recording(conversion));
	const char *path = (const char *)mmap->path.data;
	SCOPED(mapped_file_close) struct mapped_file file;
	bool added = false;

	if (!jitdump_file_open(&context, path, mmap->pid, &file))
		return NULL;

	// Many processes may map one file, and under several names.
	const uint64_t key[] = { file.status.st_dev, file.status.st_ino };
	changes->jitdumps.value_size = sizeof(struct jitdump *);
	struct jitdump **dump =
		interned_value(interner_add(&changes->jitdumps, key, sizeof(key), &added));
	if (!dump || !ARRAY_RESERVE(&conversion->jitdumps, conversion->jitdumps.count + 1))
		return error_no_memory();
	if (added)
		*dump = jitdump_read(&file, path, &clock, context.warnings);
	if (added && *dump)
		conversion->jitdumps.items[conversion->jitdumps.count++] = *dump;
	if (*dump)
		timeline_set_jitdump(&conversion->timeline, change_moment(change), mmap->pid,
				     *dump);
	return NULL;
}

// Every task calls it "[vdso]", but perf lists the one for 32-bit tasks of a 64-bit kernel apart.
static void identify_vdso(const struct conversion *conversion, const struct mmap_record *mmap,
			  struct binary_request *request)
{
	const struct recording *recording = conversion_recording(conversion);

	request->is_32_bit = mmap->start <= UINT32_MAX;
	if (request->is_32_bit &&
	    (conversion->unwind.arch_64_bit || recording_build_ids(recording, "[vdso32]")))
		identify(recording, mmap, "[vdso32]", request);
}

// The kernel's records are not compared with those that perf made from /proc, which on a layered
// file system may give another number for the same file.
static void note_inode(struct mapped_path *place, const struct change *change)
{
	const struct mmap_record *mmap = &change->mmap;
	const bool is_from_kernel = change->when.time || mmap->inode_generation;
	struct recorded_inode *last = is_from_kernel ? &place->from_kernel : &place->from_proc;

	if (!mmap->inode)
		return;
	place->is_several_files |= last->number && (last->number != mmap->inode ||
						    last->generation != mmap->inode_generation);
	*last = (struct recorded_inode){ mmap->inode, mmap->inode_generation };
}

static struct error *map_user(struct changes *changes, const struct change *change)
{
	struct conversion *conversion = changes->setup->conversion;
	struct timeline *timeline = &conversion->timeline;
	const struct mmap_record *mmap = &change->mmap;
	const char *path = (const char *)mmap->path.data;
	struct binary_request request = {
		.path = path,
		.pid = mmap->pid,
		.mapped_offset = mmap->offset,
		.mapped_size = mmap->size,
	};
	struct mapping range = range_of(mmap);
	const struct mapping *mapping = NULL;

	if (range.start.value == range.limit.value)
		return NULL;
	identify(conversion_recording(conversion), mmap, path, &request);

	enum object_kind kind =
		object_kind_of(path, mmap->is_executable, request.build_id.size || request.listed);
	if (kind == OBJECT_FILE)
		request.inode = mmap->inode;
	if (text_starts_with(path, "[vdso")) {
		identify_vdso(conversion, mmap, &request);
		range.offset.value = 0;
	}
	if (kind == OBJECT_JIT) {
		range.serial = ++changes->serial;
		range.pid = range.mapped_by = mmap->pid;
		conversion->has_jit_code = true;
	}
	if (mmap->is_executable || timeline->keeps_data_mappings)
		TRY(intern_mapping(timeline, kind, &request, range, &mapping));
	if (!mmap->is_executable || !mapping) {
		timeline_map_data(timeline, change_moment(change), mmap->pid, range.start.value,
				  range.limit.value, mapping);
		return NULL;
	}
	note_inode(mapping->object->place, change);
	timeline_map_code(timeline, change_moment(change), mmap->pid, mapping);
	return setup_consult_binary(changes->setup, mapping->object);
}

struct error *mappings_apply_mmap(struct changes *changes, const struct change *change)
{
	struct conversion *conversion = changes->setup->conversion;
	const char *path = (const char *)change->mmap.path.data;
	enum cpu_mode mode = change->misc & MISC_MODE_MASK;

	conversion->counts.has_incomplete_maps |= (change->misc & MISC_MMAP_TIMED_OUT) != 0;
	if (mode == MODE_GUEST_KERNEL || mode == MODE_GUEST_USER)
		return NULL;
	if (mode == MODE_KERNEL || change->mmap.pid == KERNEL_PID)
		return text_starts_with(path, KERNEL_IMAGE_PREFIX)
			       ? map_kernel_image(changes->setup, change)
			       : map_module(conversion, change);
	return jitdump_is_path(path) ? attach_jitdump(changes, change) : map_user(changes, change);
}

struct error *mappings_apply_ksymbol(struct changes *changes, const struct change *change)
{
	struct timeline *timeline = &changes->setup->conversion->timeline;
	const struct ksymbol_record *symbol = &change->ksymbol;
	struct binary_request request = { .path = (const char *)symbol->name.data };
	struct mapping range = { .start = { symbol->start },
				 .limit = { saturating_add(symbol->start, symbol->size) },
				 .serial = ++changes->serial };
	const struct mapping *mapping;

	if (range.start.value == range.limit.value)
		return NULL;
	if (symbol->is_removal) {
		timeline_map_data(timeline, change_moment(change), KERNEL_PID, range.start.value,
				  range.limit.value, NULL);
		return NULL;
	}
	TRY(intern_mapping(timeline, OBJECT_KERNEL_JIT, &request, range, &mapping));
	timeline_map_code(timeline, change_moment(change), KERNEL_PID, mapping);
	return NULL;
}
