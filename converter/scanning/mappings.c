#include "scanning/mappings.h"

#include "base/arithmetic.h"
#include "base/text.h"
#include "scanning/simpleperf_mappings.h"

static const struct mapping *add_mapping(struct target *target, enum object_kind kind,
					 const struct binary_request *request, struct mapping range)
{
	const struct mapping *mapping = timeline_mapping(target->timeline, kind, request, range);
	const struct stored_file *stored =
		target->recording->simpleperf.is_recorder && kind != OBJECT_KERNEL
			? stored_file_at(&target->recording->simpleperf.files, request->path)
			: NULL;

	if (mapping && stored && !mapping->object->stored)
		mapping->object->stored = stored;
	return mapping;
}

static struct error *map_kernel_code(struct target *target, struct moment moment,
				     enum object_kind kind, const struct binary_request *request,
				     struct mapping range)
{
	const struct mapping *mapping = add_mapping(target, kind, request, range);
	if (!mapping)
		return error_no_memory();

	timeline_map_code(target->timeline, moment, KERNEL_PID, mapping);
	return NULL;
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

// Its name ends in a reference symbol, and its offset is that symbol's address
// (__perf_event__synthesize_kernel_mmap() in tools/perf/util/synthetic-events.c). Old versions of
// perf got its start wrong. perf inject -B leaves out both name and offset, so there the start has
// to serve. pprof wants it to start at the symbol, with offset 0.
static struct error *map_kernel_image(struct target *target, const struct change *change)
{
	const struct mmap_record *mmap = &change->mmap;
	const struct binary_request request = {
		.path = (const char *)mmap->path.data,
		.build_id = mmap->build_id.size ? mmap->build_id : target->recording->kernel_id,
	};
	const bool is_bare = !mmap->offset && !strstr(request.path, "text");
	const struct vaddr reference = { is_bare || target->recording->simpleperf.is_recorder
						 ? mmap->start
						 : mmap->offset };
	const char *symbol = strstr(request.path, "_stext") ? "_stext" : "_text";
	struct mapping range = range_of(mmap);

	target_place_kernel(target, is_bare && reference.value ? "" : symbol, reference,
			    mmap->build_id);
	if (!mmap->start && !mmap->size)
		range.limit.value = UINT64_MAX;
	if (mapping_holds(&range, reference))
		range.start = reference;
	range.offset.value = 0;
	if (!range.start.value || !mapping_size(&range)) // its addresses were hidden from perf
		return NULL;
	return map_kernel_code(target, change->moment, OBJECT_KERNEL, &request, range);
}

static struct error *map_module(struct target *target, const struct change *change)
{
	const char *path = (const char *)change->mmap.path.data;
	struct binary_request request = { .path = path };
	struct mapping range = range_of(&change->mmap);

	identify(target->recording, &change->mmap, path, &request);
	range.offset.value = 0;
	if (!range.start.value || !mapping_size(&range) || (path[0] != '/' && path[0] != '['))
		return NULL;
	return map_kernel_code(target, change->moment, OBJECT_MODULE, &request, range);
}

// Every task calls it "[vdso]", but perf lists the one for 32-bit tasks of a 64-bit kernel apart
// (machine__findnew_vdso() in tools/perf/util/vdso.c).
static void identify_vdso(const struct target *target, const struct mmap_record *mmap,
			  struct binary_request *request)
{
	request->is_32_bit = mmap->start <= UINT32_MAX;
	if (request->is_32_bit && (target->context.unwind.arch_64_bit ||
				   recording_build_ids(target->recording, "[vdso32]")))
		identify(target->recording, mmap, "[vdso32]", request);
}

// The kernel's records are not compared with those that perf made from /proc, which on a layered
// file system may give another number for the same file.
static void note_inode(struct mapped_path *place, const struct change *change)
{
	const struct mmap_record *mmap = &change->mmap;
	const bool is_from_kernel = change->moment.time || mmap->inode_generation;
	struct recorded_inode *last = is_from_kernel ? &place->from_kernel : &place->from_proc;

	if (!mmap->inode)
		return;
	place->is_several_files |= last->number && (last->number != mmap->inode ||
						    last->generation != mmap->inode_generation);
	*last = (struct recorded_inode){ mmap->inode, mmap->inode_generation };
}

static struct error *map_as(struct mapper *mapper, const struct change *change,
			    enum object_kind kind)
{
	struct target *target = mapper->target;
	struct timeline *timeline = target->timeline;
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

	if (!mapping_size(&range))
		return NULL;
	identify(target->recording, mmap, path, &request);
	if (kind == OBJECT_FILE)
		request.inode = mmap->inode;
	if (text_starts_with(path, "[vdso")) {
		identify_vdso(target, mmap, &request);
		range.offset.value = 0;
	}
	if (kind == OBJECT_JIT)
		range.pid = range.mapped_by = mmap->pid;
	if (mmap->is_executable || timeline->keeps_data_mappings) {
		mapping = add_mapping(target, kind, &request, range);
		if (!mapping)
			return error_no_memory();
	}
	if (!mmap->is_executable) {
		timeline_map_data(timeline, change->moment, mmap->pid, range.start, range.limit,
				  mapping);
		return NULL;
	}
	note_inode(mapping->object->place, change);
	timeline_map_code(timeline, change->moment, mmap->pid, mapping);
	return target_consult_binary(target, mapping->object);
}

static struct error *map_as_recorded(struct mapper *mapper, const struct change *change)
{
	const struct mmap_record *mmap = &change->mmap;
	const char *path = (const char *)mmap->path.data;
	const bool has_id =
		mmap->build_id.size || recording_build_ids(mapper->target->recording, path);

	return map_as(mapper, change, object_kind_of(path, mmap->is_executable, has_id));
}

static struct error *map_for_simpleperf(struct mapper *mapper, const struct change *change)
{
	const struct stored_files *files = &mapper->target->recording->simpleperf.files;
	const uint32_t pid = change->mmap.pid;
	struct change own = *change;

	if (!timeline_present_space(mapper->target->timeline, pid).code &&
	    simpleperf_mmap_of_symbol_map(files, pid, &own.mmap))
		TRY(map_as(mapper, &own, OBJECT_JIT));
	own.mmap = change->mmap;

	const enum object_kind kind = simpleperf_interpret_mmap(files, &own.mmap);
	return map_as(mapper, &own, kind);
}

static struct extent extent_of(const struct mmap_record *mmap)
{
	return (struct extent){ mmap->start, saturating_add(mmap->start, mmap->size) };
}

static struct error *map_part(struct mapper *mapper, const struct change *change,
			      struct extent part)
{
	struct change partial = *change;

	if (extent_is_empty(part))
		return NULL;
	partial.mmap.offset += part.start - change->mmap.start;
	partial.mmap.start = part.start;
	partial.mmap.size = part.limit - part.start;
	return map_as_recorded(mapper, &partial);
}

// Maps `memory` as more of the file of `code`.
static struct error *extend_code(struct mapper *mapper, const struct change *change,
				 const struct mapping *code, struct extent memory)
{
	struct timeline *timeline = mapper->target->timeline;
	struct binary_request request = code->object->request;
	struct mapping range = { .start = { MIN(code->start.value, memory.start) },
				 .limit = { MAX(code->limit.value, memory.limit) } };

	range.offset = mapping_file_offset(code, range.start);
	request.pid = change->mmap.pid;

	const struct mapping *mapping = timeline_mapping(timeline, OBJECT_FILE, &request, range);
	if (!mapping)
		return error_no_memory();
	timeline_map_code(timeline, change->moment, change->mmap.pid, mapping);
	return NULL;
}

// perf lists what /proc shows by address, so either the file or the copy may come second.
static struct error *join_with_lower(struct mapper *mapper, const struct change *change)
{
	const struct mmap_record *mmap = &change->mmap;
	const struct range *tree = timeline_present_space(mapper->target->timeline, mmap->pid).code;
	const struct range *lower = range_tree_find(tree, mmap->start - 1);
	const struct range *upper = range_tree_find(tree, mmap->start);

	if (!lower || !upper || lower == upper)
		return NULL;

	const bool is_lower_copy = lower->mapping->object->kind == OBJECT_JIT;
	const struct range *copy = is_lower_copy ? lower : upper;
	const struct mapping *code = (is_lower_copy ? upper : lower)->mapping;
	const struct extent memory = { copy->start, copy->limit };

	return copy->mapping->object->kind == OBJECT_JIT &&
			       moved_text_continues(code, mapper->target->finder, memory)
		       ? extend_code(mapper, change, code, memory)
		       : NULL;
}

static struct extent claimed_by_runtime(struct target *target, uint32_t pid,
					const struct mapped_jitdump *jitdump, struct extent within)
{
	const struct symbol_context context = target_symbol_context(target, &target->arena);
	const struct extent in_map = jit_extent_of_map(&context, pid, within);

	return jitdump ? extent_hull(in_map, jitdump_extent(jitdump->dump, within)) : in_map;
}

// libhugetlbfs copies segments to files of this name, which it unlinks at once.
static bool may_hold_copy(const struct mmap_record *mmap)
{
	const char *path = (const char *)mmap->path.data;

	return object_kind_of(path, true, mmap->build_id.size) == OBJECT_JIT ||
	       text_starts_with(text_basename(path), "libhugetlbfs.tmp.");
}

// Text that has been moved keeps the mapping that it had, and the record applies to the rest.
static struct error *map_user(struct mapper *mapper, const struct change *change)
{
	struct target *target = mapper->target;
	const struct mmap_record *mmap = &change->mmap;
	const struct extent memory = extent_of(mmap);
	struct address_space space = { 0 };
	struct moved_text text = { 0 };

	if (mmap->size && may_hold_copy(mmap)) {
		space = timeline_present_space(target->timeline, mmap->pid);
		text = moved_text_find(&space, target->finder, memory, mmap->is_executable);
	}
	if (extent_is_empty(text.extent)) {
		TRY(map_as_recorded(mapper, change));
		return mmap->is_executable && !change->moment.time ? join_with_lower(mapper, change)
								   : NULL;
	}
	if (mmap->is_executable) {
		const struct extent claimed =
			claimed_by_runtime(target, mmap->pid, space.jitdump, text.extent);

		if (!text.is_certain && !extent_is_empty(claimed))
			return map_as_recorded(mapper, change);
		TRY(map_part(mapper, change, claimed));
		if (!space.jitdump)
			mapper->moves[mapper->move_count++ % RECENT_MOVES] =
				(struct recent_move){ mmap->pid, text };
	}
	TRY(map_part(mapper, change, (struct extent){ memory.start, text.extent.start }));
	return map_part(mapper, change, (struct extent){ text.extent.limit, memory.limit });
}

// Gives a new dump the code that had passed for moved text.
static struct error *reconsider_moves(struct mapper *mapper, const struct change *change,
				      const struct jitdump *dump)
{
	static const char path[] = "//anon";
	struct change anonymous = *change;

	anonymous.mmap = (struct mmap_record){ .pid = change->mmap.pid,
					       .path = { (const uint8_t *)path, sizeof(path) - 1 },
					       .is_executable = true };
	for (struct recent_move *move = mapper->moves; move < mapper->moves + RECENT_MOVES;
	     move++) {
		const struct moved_text text = move->text;
		if (move->pid != change->mmap.pid || extent_is_empty(text.extent))
			continue;

		const struct extent claimed = jitdump_extent(dump, text.extent);
		*move = (struct recent_move){ 0 };
		if (!extent_is_empty(claimed))
			TRY(map_part(mapper, &anonymous, text.is_certain ? claimed : text.extent));
	}
	return NULL;
}

// A runtime maps its dump only so that the path gets recorded, as the jitdump specification asks.
static struct error *attach_jitdump(struct mapper *mapper, const struct change *change)
{
	const struct mmap_record *mmap = &change->mmap;
	struct mapped_jitdump *dump =
		jitdump_set_open(&mapper->jitdumps, mapper->target, (const char *)mmap->path.data,
				 mmap->pid, change->moment.time);

	if (!dump)
		return NULL;
	timeline_set_jitdump(mapper->target->timeline, change->moment, mmap->pid, dump);
	return reconsider_moves(mapper, change, dump->dump);
}

// perf inject -B files a mapping under a guest's user space if it first meets it among the callers
// of a kernel sample (mark_dso_hit() in tools/perf/builtin-inject.c). It leaves the protection of
// the kernel's own at 0.
static enum cpu_mode mode_of(const struct change *change)
{
	const enum cpu_mode mode = change->misc & MISC_MODE_MASK;

	if (mode != MODE_GUEST_USER || !(change->misc & MISC_MMAP_BUILD_ID))
		return mode;
	return change->mmap.protection ? MODE_USER : MODE_KERNEL;
}

// Where it has no build ID, perf inject -B names the vDSO after a temporary copy of its own, long
// since removed (VDSO__TEMP_FILE_NAME in tools/perf/util/vdso.c).
static void restore_vdso_name(struct mmap_record *mmap)
{
	static const char name[] = "[vdso]";

	if (span_starts_with(mmap->path, "/tmp/perf-vdso.so-") ||
	    span_starts_with(mmap->path, "/tmp/perf-vdso32.so-"))
		mmap->path = (struct span){ (const uint8_t *)name, sizeof(name) - 1 };
}

struct error *mapper_apply_mmap(struct mapper *mapper, const struct change *change)
{
	const char *path = (const char *)change->mmap.path.data;
	const enum cpu_mode mode = mode_of(change);

	if (mode == MODE_GUEST_KERNEL || mode == MODE_GUEST_USER)
		return NULL;
	if (mode == MODE_KERNEL || change->mmap.pid == KERNEL_PID)
		return text_starts_with(path, KERNEL_IMAGE_PREFIX)
			       ? map_kernel_image(mapper->target, change)
			       : map_module(mapper->target, change);
	if (jitdump_is_path(path))
		return attach_jitdump(mapper, change);

	const struct target *target = mapper->target;
	struct change resolved = *change;
	restore_vdso_name(&resolved.mmap);
	if (!change->mmap.build_id.size && !recording_build_ids(target->recording, path))
		archives_resolve(&mapper->archives,
				 search_root(binary_store_search(target->options->store)),
				 &resolved.mmap);
	return (target->recording->simpleperf.is_recorder ? map_for_simpleperf
							  : map_user)(mapper, &resolved);
}

struct error *mapper_apply_ksymbol(struct mapper *mapper, const struct change *change)
{
	const struct ksymbol_record *symbol = &change->ksymbol;
	const struct binary_request request = { .path = (const char *)symbol->name.data };
	const struct mapping range = { .start = { symbol->start },
				       .limit = { saturating_add(symbol->start, symbol->size) } };

	if (!mapping_size(&range))
		return NULL;
	if (!symbol->is_removal)
		return map_kernel_code(mapper->target, change->moment, OBJECT_KERNEL_JIT, &request,
				       range);
	timeline_map_data(mapper->target->timeline, change->moment, KERNEL_PID, range.start,
			  range.limit, NULL);
	return NULL;
}
