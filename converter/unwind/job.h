// The making of one sample's stack, as all its sources see it.
#pragma once

#include "unwind/unwinder.h"

// Whose address space an address is in. Markers and the sample's mode tell; the top bit of the
// address does not, since a 32-bit kernel's addresses are zero-extended.
enum world {
	WORLD_KERNEL,
	WORLD_USER,
	WORLD_GUEST
};

struct job {
	struct unwinder *unwinder;
	const struct sample *sample;
	const struct trail *joined; // stands for the dump; may be NULL
	uint32_t branch_depth;
	struct stack stack;
	bool has_leaf; // the first address has been dealt with
	bool has_user_frames;
	bool is_chain;	     // any user frames are those of a callchain
	enum unwind_end end; // the first failure sticks, and ends the stack
};

static inline struct vaddr sampled_address(const struct sample *sample)
{
	return (struct vaddr){ sample->ip };
}

static inline enum world world_of_sample(const struct job *job)
{
	const struct sample *sample = job->sample;
	const struct mapping *kernel = job->stack.view->kernel.program;

	switch (sample->mode) {
	case MODE_KERNEL:
		return WORLD_KERNEL;
	case MODE_USER:
		return WORLD_USER;
	case MODE_HYPERVISOR:
	case MODE_GUEST_KERNEL:
	case MODE_GUEST_USER:
		return WORLD_GUEST;
	default:
		return kernel && mapping_holds(kernel, sampled_address(sample)) ? WORLD_KERNEL
										: WORLD_USER;
	}
}

static inline const struct frame_slot *frame_in(struct job *job, enum world world,
						struct vaddr address, unsigned flags)
{
	struct frame_table *table = job->stack.table;

	if (world == WORLD_USER)
		return stack_user_frame(&job->stack, address, flags);
	if (world == WORLD_KERNEL)
		return stack_kernel_frame(&job->stack, address, flags);
	return frame_table_get(table, table->setup->guest, address, flags);
}

static inline void push_address(struct job *job, enum world world, struct vaddr address,
				unsigned flags)
{
	if (job->end != UNWIND_COMPLETE ||
	    (world == WORLD_KERNEL && job->stack.table->setup->omits_kernel))
		return;

	uint32_t id = frame_in(job, world, address, flags)->id;
	if (id == FRAME_GARBAGE)
		job->end = UNWIND_BAD_ADDRESS;
	else if (!stack_push(&job->stack, id))
		job->end = UNWIND_TOO_DEEP;
	job->has_user_frames |= world == WORLD_USER;
}

// A callchain normally begins with the sampled address, so this adds it only where none did.
static inline void push_sampled_address(struct job *job)
{
	if (!job->has_leaf && (job->sample->event->attr.sample_type & SAMPLE_IP) &&
	    (job->sample->ip || !job->sample->is_off_cpu))
		push_address(job, world_of_sample(job), sampled_address(job->sample),
			     FRAME_INTERRUPTED);
	job->has_leaf = true;
}

// A 64-bit kernel has it where it has its own. Only since Linux 5.8 do all repeat it where the
// task's architecture does; see perf_reg_value() for each, and RegSet in simpleperf's
// perf_regs.cpp.
static inline int pc_of_32_bit_task(const struct job *job, const struct p2p_arch *arch)
{
	const uint64_t mask = job->sample->event->attr.user_register_mask;
	const int position = register_position(mask, job->stack.table->setup->arch_64_bit->perf_pc);
	uint64_t pc;

	return sample_register(job->sample, position, &pc) && pc
		       ? position
		       : register_position(mask, arch->perf_pc);
}

static inline const struct register_layout *layout_for(struct job *job, const struct p2p_arch *arch)
{
	struct register_layout *layout = &job->unwinder->layout;
	const uint64_t mask = job->sample->event->attr.user_register_mask;

	if (UNLIKELY(layout->arch != arch || layout->mask != mask))
		*layout = register_layout_of(mask, arch);
	if (UNLIKELY(job->sample->register_width == 4) && job->stack.table->setup->arch_64_bit)
		layout->pc = pc_of_32_bit_task(job, arch);
	return layout;
}

static inline bool any_plugin_repairs(const struct unwind_setup *setup)
{
	return (setup->kernel_arch && setup->kernel_arch->repair_chain) ||
	       (setup->arch_32_bit && setup->arch_32_bit->repair_chain);
}
