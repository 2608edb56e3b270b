#include "unwind/unwinder.h"

#include "base/memory.h"
#include "unwind/callchain.h"
#include "unwind/dump_walk.h"

enum {
	DEFAULT_BRANCH_DEPTH = 32 // where the recording does not say; no processor keeps more calls
};

bool unwinder_init(struct unwinder *unwinder, const struct unwind_setup *setup)
{
	unwinder->addresses = memory_new_raw(CALLCHAIN_CAPACITY, sizeof(uint64_t));
	unwinder->memos = memory_new(MEMO_SIZE, sizeof(*unwinder->memos));
	unwinder->steps = memory_new_raw(setup->max_depth, sizeof(*unwinder->steps));
	return frame_table_init(&unwinder->frames, setup) && unwinder->memos && unwinder->steps &&
	       unwinder->addresses;
}

void unwinder_release(struct unwinder *unwinder)
{
	frame_table_release(&unwinder->frames);
	free(unwinder->addresses);
	free(unwinder->memos);
	free(unwinder->roles.items);
	free(unwinder->steps);
}

void unwinder_forget_recent(struct unwinder *unwinder)
{
	memset(unwinder->ranges, 0, sizeof(unwinder->ranges));
	unwinder->roles.count = 0;
	for (size_t i = 0; i < MEMO_SIZE; i++)
		unwinder->memos[i].key.event = NULL;
}

// Each entry comes from a call that has not returned, newest first. It is the address of the call
// itself, so it is pushed as interrupted, which needs no step back. Compare
// resolve_lbr_callchain_sample() in Linux's tools/perf/util/machine.c.
static void push_branch_calls(struct job *job)
{
	const struct sample *sample = job->sample;
	uint32_t count = 0;

	if (!job->has_user_frames) // a kernel thread, so they are some other task's
		return;
	for (size_t at = 0; at < sample->branches.size; at += BRANCH_ENTRY_SIZE) {
		uint64_t call = load_u64(sample->branches.data + at, sample->big_endian);
		if (call)
			push_address(job, WORLD_USER, (struct vaddr){ call }, FRAME_INTERRUPTED);
		count += call != 0;
	}
	if (job->end == UNWIND_COMPLETE && count == (job->branch_depth ?: DEFAULT_BRANCH_DEPTH))
		job->end = UNWIND_BRANCH_LIMIT;
}

static enum unwind_end push_trail(struct job *job)
{
	const struct trail *trail = job->joined;

	for (const struct trail_step *step = trail->steps; step < trail->steps + trail->count;
	     step++)
		push_address(job, WORLD_USER, (struct vaddr){ step->pc },
			     step->is_interrupted ? FRAME_INTERRUPTED : 0);
	return job->end ?: trail->steps[trail->count - 1].end;
}

// The kernel's own events take the sampled address from the pc. Hardware may latch an earlier one.
static bool cannot_be_pc(const struct job *job, uint64_t pc)
{
	const struct sample *sample = job->sample;
	const struct task_view *view = job->stack.view;

	if (!sample->ip || sample->mode != MODE_USER || sample->ip_is_exact)
		return false;
	return sample->event->attr.type == EVENT_SOFTWARE ||
	       (!range_tree_find(view->user.code, pc) &&
		range_tree_find(view->user.code, sample->ip));
}

static void push_dump(struct job *job, const struct p2p_arch *arch)
{
	const struct sample *sample = job->sample;
	const struct register_layout *layout = layout_for(job, arch);
	uint64_t pc = 0;
	const bool has_pc =
		sample_register(sample, layout->pc, &pc) &&
		(LIKELY((pc ^ sample->ip) <= arch->mode_mask) || !cannot_be_pc(job, pc));

	if (world_of_sample(job) != WORLD_USER || !has_pc)
		push_sampled_address(job);
	if (job->end == UNWIND_COMPLETE && !has_pc)
		job->end = UNWIND_NO_REGISTERS;
	if (job->end != UNWIND_COMPLETE)
		return;
	// During exec, the registers still are those of a program that is gone with its stack.
	if (world_of_sample(job) == WORLD_KERNEL && !sample->stack.size && !job->joined &&
	    !range_tree_find(job->stack.view->user.code, pc))
		return;

	const uint32_t leaf = job->stack.depth;
	job->end = job->joined ? push_trail(job)
			       : dump_walk(&job->stack, sample, layout, !job->has_leaf);
	if (UNLIKELY(layout->sp < 0) && job->end != UNWIND_COMPLETE)
		job->end = UNWIND_NO_REGISTERS;
	job->unwinder->trail = (struct trail){ job->stack.steps + leaf, job->stack.depth - leaf };
}

// The kernel's frames always come from the callchain. The user's depend on how it was recorded:
//
//     --call-graph dwarf  the registers and the stack dump
//     --call-graph lbr    the callchain's first user address, then the branch stack
//     --call-graph fp     the callchain
//     none of them        the sampled address alone
static void push_frames(struct job *job, struct span deferred)
{
	const struct sample *sample = job->sample;
	const struct attr *attr = &sample->event->attr;
	const struct unwind_setup *setup = job->stack.table->setup;
	const struct p2p_arch *arch =
		sample->register_width == 4 ? setup->arch_32_bit : setup->arch_64_bit;
	bool has_dump = sample->register_width && (attr->sample_type & SAMPLE_STACK_USER) &&
			world_of_sample(job) != WORLD_GUEST;

	if (has_dump && arch && (sample->stack.size || job->joined)) {
		callchain_push(job, deferred, 0);
		push_dump(job, arch);
		return;
	}

	bool has_branch_calls =
		(attr->branch_sample_type & BRANCH_CALL_STACK) && sample->branches.size;
	callchain_push(job, deferred, has_branch_calls ? 1 : UINT32_MAX);
	if (has_dump && arch && !job->has_user_frames && !has_branch_calls) {
		push_dump(job, arch); // the registers alone may give a frame or two
		return;
	}

	bool has_user_chain = job->has_user_frames;
	job->is_chain = has_user_chain && !has_branch_calls;
	push_sampled_address(job);
	if (has_branch_calls)
		push_branch_calls(job);
	else if (has_dump && !has_user_chain && job->end == UNWIND_COMPLETE)
		job->end = UNWIND_NO_PLUGIN;
}

static void make_stack(struct job *job, struct span deferred)
{
	push_frames(job, deferred);
	if (job->is_chain || job->end == UNWIND_BRANCH_LIMIT)
		job->end = chain_root_judge(&job->unwinder->roles, &job->stack, job->end);
}

// If the stack will be just the callchain, and its callers' frames do not depend on its leaf,
// returns the leaf's frame and sets the other two. Otherwise FRAME_GARBAGE.
static uint32_t independent_leaf(struct job *job, struct span *callers, struct caller_memo **memo)
{
	const struct sample *sample = job->sample;
	const struct unwind_setup *setup = job->stack.table->setup;
	const enum world world = sample->mode == MODE_USER ? WORLD_USER : WORLD_KERNEL;
	struct cursor in = cursor_over(sample->callchain, sample->big_endian);

	if (sample->register_width || sample->branches.size || setup->omits_kernel ||
	    any_plugin_repairs(setup) ||
	    (sample->mode != MODE_USER && sample->mode != MODE_KERNEL) ||
	    cursor_u64(&in) != (world == WORLD_USER ? CONTEXT_USER : CONTEXT_KERNEL) ||
	    cursor_u64(&in) != sample->ip || !sample->ip || sample->ip >= CONTEXT_FIRST ||
	    in.left > MEMO_MAX_CALLERS * sizeof(uint64_t))
		return FRAME_GARBAGE;

	*callers = (struct span){ in.at, in.left };
	*memo = caller_memo_for(job->unwinder->memos, *callers);
	__builtin_prefetch(*memo); // so that its cache misses overlap the leaf's
	__builtin_prefetch((const char *)*memo + CACHE_LINE_SIZE);

	const struct frame_slot *leaf =
		frame_in(job, world, sampled_address(sample), FRAME_INTERRUPTED);
	const bool is_mapped = leaf->key > frame_key(NULL, FRAME_KEY_FLAGS);
	return is_mapped ? leaf->id : FRAME_GARBAGE;
}

static void make_stack_by_memo(struct job *job, uint32_t leaf, struct span callers,
			       struct caller_memo *memo)
{
	struct stack *stack = &job->stack;
	const struct memo_key key = {
		.user_code = stack->view->user.code,
		.kernel_code = stack->view->kernel.code,
		.kernel_image = stack->view->kernel.program,
		.event = job->sample->event,
		.mode = job->sample->mode,
		.leaf_role = chain_root_role_of(&job->unwinder->roles, stack->table, leaf),
		.size = callers.size,
	};

	if (caller_memo_holds(memo, &key, callers)) {
		stack->frames[0] = leaf;
		memcpy(stack->frames + 1, caller_memo_frames(memo), memo->depth * sizeof(uint32_t));
		stack->depth = memo->depth + 1;
		job->end = memo->end;
		return;
	}
	make_stack(job, (struct span){ 0 });
	if (!stack->depth ||
	    stack->depth - 1 > MEMO_MAX_CALLERS) // memory ran out, or the file changed
		return;
	memo->key = key;
	memo->end = job->end;
	memo->depth = stack->depth - 1;
	memcpy(memo->words, callers.data, callers.size);
	memcpy(caller_memo_frames(memo), stack->frames + 1, memo->depth * sizeof(uint32_t));
}

enum unwind_end unwinder_run(struct unwinder *unwinder, const struct unwind_input *input,
			     uint32_t *frames, uint32_t *depth)
{
	const struct sample *sample = input->sample;
	const struct span deferred = input->deferred;
	struct job job = {
		.unwinder = unwinder,
		.sample = sample,
		.joined = input->joined,
		.branch_depth = input->branch_depth,
		.stack = { .table = &unwinder->frames,
			   .view = input->view,
			   .time = input->time,
			   .steps = unwinder->steps,
			   .ranges = unwinder->ranges,
			   .task_flags = sample->register_width == 4 ? FRAME_32_BIT : 0 },
	};

	job.stack.frames = frames;
	unwinder->trail.count = 0;

	struct span callers = { 0 };
	struct caller_memo *memo = NULL;
	uint32_t leaf = deferred.size ? FRAME_GARBAGE : independent_leaf(&job, &callers, &memo);
	if (leaf != FRAME_GARBAGE && memo)
		make_stack_by_memo(&job, leaf, callers, memo);
	else
		make_stack(&job, deferred);
	if (UNLIKELY(sample->lacks_callers))
		job.end = UNWIND_UNSUPPORTED;
	*depth = job.stack.depth;
	return job.end;
}
