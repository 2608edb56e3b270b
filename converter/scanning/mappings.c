#include "scanning/mappings.h"

#include "base/arithmetic.h"
#include "base/text.h"

static struct error *map_kernel_code(struct target *target, struct moment moment,
				     enum object_kind kind, const struct binary_request *request,
				     struct mapping range)
{
	const struct mapping *mapping = timeline_mapping(target->timeline, kind, request, range);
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
// perf got its start wrong. pprof wants it to start at the symbol, with offset 0.
static struct error *map_kernel_image(struct target *target, const struct change *change)
{
	const struct mmap_record *mmap = &change->mmap;
	const struct binary_request request = {
		.path = (const char *)mmap->path.data,
		.build_id = mmap->build_id.size ? mmap->build_id : target->recording->kernel_id,
	};
	const struct vaddr reference = { mmap->offset };
	struct mapping range = range_of(mmap);

	target_place_kernel(target, strstr(request.path, "_stext") ? "_stext" : "_text", reference,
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

static struct error *map_user(struct mapper *mapper, const struct change *change)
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

	enum object_kind kind =
		object_kind_of(path, mmap->is_executable, request.build_id.size || request.listed);
	if (kind == OBJECT_FILE)
		request.inode = mmap->inode;
	if (text_starts_with(path, "[vdso")) {
		identify_vdso(target, mmap, &request);
		range.offset.value = 0;
	}
	if (kind == OBJECT_JIT) {
		range.serial = ++mapper->serial;
		range.pid = range.mapped_by = mmap->pid;
	}
	if (mmap->is_executable || timeline->keeps_data_mappings) {
		mapping = timeline_mapping(timeline, kind, &request, range);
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

// A runtime maps its dump only so that the path gets recorded, as the jitdump specification asks.
static void attach_jitdump(struct mapper *mapper, const struct change *change)
{
	const struct mmap_record *mmap = &change->mmap;
	struct mapped_jitdump *dump =
		jitdump_set_open(&mapper->jitdumps, mapper->target, (const char *)mmap->path.data,
				 mmap->pid, change->moment.time);

	if (dump)
		timeline_set_jitdump(mapper->target->timeline, change->moment, mmap->pid, dump);
}

struct error *mapper_apply_mmap(struct mapper *mapper, const struct change *change)
{
	const char *path = (const char *)change->mmap.path.data;
	enum cpu_mode mode = change->misc & MISC_MODE_MASK;

	if (mode == MODE_GUEST_KERNEL || mode == MODE_GUEST_USER)
		return NULL;
	if (mode == MODE_KERNEL || change->mmap.pid == KERNEL_PID)
		return text_starts_with(path, KERNEL_IMAGE_PREFIX)
			       ? map_kernel_image(mapper->target, change)
			       : map_module(mapper->target, change);
	if (!jitdump_is_path(path))
		return map_user(mapper, change);
	attach_jitdump(mapper, change);
	return NULL;
}

struct error *mapper_apply_ksymbol(struct mapper *mapper, const struct change *change)
{
	const struct ksymbol_record *symbol = &change->ksymbol;
	const struct binary_request request = { .path = (const char *)symbol->name.data };
	const struct mapping range = { .start = { symbol->start },
				       .limit = { saturating_add(symbol->start, symbol->size) },
				       .serial = ++mapper->serial };

	if (!mapping_size(&range))
		return NULL;
	if (!symbol->is_removal)
		return map_kernel_code(mapper->target, change->moment, OBJECT_KERNEL_JIT, &request,
				       range);
	timeline_map_data(mapper->target->timeline, change->moment, KERNEL_PID, range.start,
			  range.limit, NULL);
	return NULL;
}
