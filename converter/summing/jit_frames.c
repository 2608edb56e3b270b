#include "summing/jit_frames.h"

#include "base/arithmetic.h"
#include "base/memory.h"
#include "symbolize/jitdump.h"

// `code` is NULL where the dump, if there is one, has nothing.
static struct mapping mapping_for(const struct mapping *recorded, const struct jit_sample *sample,
				  const struct jit_code *code)
{
	struct mapping mapping = { recorded->object,	recorded->start,	recorded->limit,
				   recorded->offset,	recorded->serial,	sample->pid,
				   recorded->mapped_by, .jitdump = sample->dump };

	if (code) {
		mapping.start = (struct vaddr){ code->start };
		mapping.limit = (struct vaddr){ saturating_add(code->start, code->size) };
		mapping.offset = (struct file_off){ 0 };
		mapping.serial = code->time | UINT64_C(1) << 63; // apart from those of mmap records
		mapping.jit_function = code->number + 1;
	}
	return mapping;
}

void jit_frames_rename(jit_renamings *renamings, struct tally *tally, struct frame_list *frames,
		       const struct jit_sample *sample)
{
	for (uint32_t *id = sample->stack; id < sample->stack + sample->depth; id++) {
		struct frame frame = frames->items[*id];
		if (!frame.mapping || frame.mapping->object->kind != OBJECT_JIT ||
		    (!sample->dump && frame.mapping->pid == sample->pid))
			continue;

		struct jit_sample seen = *sample;
		const struct jit_code *code = NULL;
		if (seen.dump) {
			seen.dump = jitdump_for(seen.dump, frame.mapping->mapped_by, frame.address,
						&seen.time);
			code = jitdump_find(seen.dump, frame.address, seen.time);
		}

		const uint64_t key[] = { (uint64_t)sample->pid << 32 | *id, (uintptr_t)seen.dump,
					 code ? code->number : UINT64_MAX };
		bool added;
		uint32_t *renamed = INTERNER_ADD(renamings, key, &added);

		if (added) {
			const struct mapping mapping = mapping_for(frame.mapping, &seen, code);
			frame.mapping = tally_add_mapping(tally, &mapping);
			*renamed = frame.mapping && ARRAY_PUSH(frames, frame)
					   ? (uint32_t)frames->count - 1
					   : *id;
		}
		if (renamed)
			*id = *renamed;
	}
}
