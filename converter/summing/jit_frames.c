#include "summing/jit_frames.h"

#include "base/arithmetic.h"
#include "base/memory.h"
#include "symbolize/jitdump.h"
#include "symbolize/perf_map.h"

static bool is_absent_file(const struct sum_context *context, const struct mapping *mapping)
{
	return mapping && mapping->object->kind == OBJECT_FILE && !mapping->object->stored &&
	       !mapped_object_binary(mapping->object, context->unwind.finder) &&
	       mapping->object->request.path[0] == '/';
}

// A runtime that has JIT code may write its map only when it exits.
static bool may_have_names(struct jit_renamer *renamer, const struct sum_context *context,
			   const struct jit_sample *sample)
{
	if (sample->space->has_jit_code || sample->space->jitdump)
		return true;

	const struct symbol_context symbols = { .store = context->store,
						.finder = context->unwind.finder };
	bool added;
	bool *has_map = INTERNER_ADD(&renamer->has_map, sample->pid, &added);

	if (added)
		*has_map = perf_map_exists(&symbols, sample->pid);
	return has_map && *has_map;
}

// `code` is NULL where the dump, if there is one, has nothing.
static struct mapping mapping_for(const struct mapping *recorded, uint32_t pid,
				  const struct jitdump *dump, const struct jit_code *code)
{
	struct mapping mapping = { recorded->object, recorded->start,
				   recorded->limit,  recorded->offset,
				   .pid = pid,	     .mapped_by = recorded->mapped_by ?: pid,
				   .jitdump = dump };

	if (code) {
		mapping.start = (struct vaddr){ code->start };
		mapping.limit = (struct vaddr){ saturating_add(code->start, code->size) };
		mapping.offset = (struct file_off){ 0 };
		mapping.jit_function = code->number + 1;
		mapping.load_time = code->time;
	}
	return mapping;
}

static void rename_frame(struct jit_renamer *renamer, struct tally *tally,
			 struct frame_list *frames, const struct jit_sample *sample, uint32_t *id)
{
	struct frame frame = frames->items[*id];
	const struct jitdump *dump = sample->space->jitdump ? sample->space->jitdump->dump : NULL;
	const struct jit_code *code = NULL;
	uint64_t time = sample->time;

	if (!dump && frame.mapping->pid == sample->pid)
		return;
	if (dump) {
		dump = jitdump_for(dump, frame.mapping->mapped_by, frame.address, &time);
		code = jitdump_find(dump, frame.address, time);
	}

	const uint64_t key[] = { (uint64_t)sample->pid << 32 | *id, (uintptr_t)dump,
				 code ? code->number : UINT64_MAX };
	bool added;
	uint32_t *renamed = INTERNER_ADD(&renamer->renamings, key, &added);

	if (added) {
		const struct mapping mapping = mapping_for(frame.mapping, sample->pid, dump, code);
		frame.mapping = tally_add_mapping(tally, &mapping);
		*renamed = frame.mapping && ARRAY_PUSH(frames, frame) ? (uint32_t)frames->count - 1
								      : *id;
	}
	if (renamed)
		*id = *renamed;
}

void jit_renamer_apply(struct jit_renamer *renamer, const struct sum_context *context,
		       struct tally *tally, struct frame_list *frames,
		       const struct jit_sample *sample)
{
	for (; !renamer->saw_absent_file && renamer->frames_seen < frames->count;
	     renamer->frames_seen++)
		renamer->saw_absent_file =
			is_absent_file(context, frames->items[renamer->frames_seen].mapping);

	const bool takes_files =
		renamer->saw_absent_file && may_have_names(renamer, context, sample);
	if (!takes_files && !sample->space->has_jit_code)
		return;
	for (uint32_t *id = sample->stack; id < sample->stack + sample->depth; id++) {
		const struct mapping *mapping = frames->items[*id].mapping;

		if ((mapping && mapping->object->kind == OBJECT_JIT) ||
		    (takes_files && is_absent_file(context, mapping)))
			rename_frame(renamer, tally, frames, sample, id);
	}
}

void jit_renamer_release(struct jit_renamer *renamer)
{
	interner_release(&renamer->renamings.table);
	interner_release(&renamer->has_map.table);
	*renamer = (struct jit_renamer){ 0 };
}
