#include "convert/jit_frames.h"

#include "base/arithmetic.h"
#include "base/memory.h"
#include "symbolize/jitdump.h"

static uint32_t add_frame(struct tally *tally, uint32_t original, const struct jitdump *dump,
			  const struct jit_code *code, uint32_t pid)
{
	struct frame_table *table = &tally->unwinder.frames;
	struct frame frame = table->list.items[original];
	struct mapping mapping = *frame.mapping;

	mapping.pid = pid;
	if (code) {
		mapping.start.value = code->start;
		mapping.limit.value = saturating_add(code->start, code->size);
		mapping.offset.value = 0;
		mapping.serial = code->time | UINT64_C(1) << 63; // apart from those of mmap records
		mapping.jitdump = dump;
		mapping.jit_code = code;
	}
	frame.mapping = timeline_mapping(&tally->conversion->timeline, &mapping);
	return frame.mapping && ARRAY_PUSH(&table->list, frame) ? (uint32_t)table->list.count - 1
								: original;
}

void jit_frames_rename(struct tally *tally, const struct task_view *view, uint32_t pid,
		       uint64_t time, uint32_t *frames, uint32_t depth)
{
	const struct jitdump *dump = view->user.jitdump;

	tally->jit_frames.value_size = sizeof(uint32_t);
	for (uint32_t i = 0; i < depth; i++) {
		const struct frame *frame = &tally->unwinder.frames.list.items[frames[i]];
		if (!frame->mapping || frame->mapping->object->kind != OBJECT_JIT)
			continue;

		const struct jit_code *code =
			dump ? jitdump_find(dump, frame->address.value, time) : NULL;
		if (!code && frame->mapping->pid == pid)
			continue;

		uint64_t key[] = { frames[i], pid, (uintptr_t)code };
		bool added;
		uint32_t *renamed =
			interned_value(interner_add(&tally->jit_frames, key, sizeof(key), &added));
		if (added)
			*renamed = add_frame(tally, frames[i], dump, code, pid);
		if (renamed)
			frames[i] = *renamed;
	}
}
