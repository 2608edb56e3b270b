#include "unwind/unwinder.h"

#include "base/memory.h"
#include "unwind/dump_walk.h"

enum {
	WORD = sizeof(uint64_t),
	REPAIR_ROOM = 4, // as the plugin header promises
	MAX_STEP_INTO_CALL = 4,
	ADDRESS_CAPACITY = RECORD_MAX_SIZE / WORD + REPAIR_ROOM,
};

// How many addresses each source has room for, where the recording does not say.
enum {
	DEFAULT_CHAIN_LIMIT = 127,  // kernel.perf_event_max_stack
	DEFERRED_CHAIN_LIMIT = 510, // UNWIND_MAX_ENTRIES in Linux's kernel/unwind/deferred.c
	OFF_CPU_CHAIN_LIMIT = 32,   // MAX_STACKS in tools/perf/util/bpf_skel/off_cpu.bpf.c
	DEFAULT_BRANCH_DEPTH = 32,  // no processor keeps more calls
};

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

bool unwinder_init(struct unwinder *unwinder, const struct unwind_setup *setup)
{
	unwinder->addresses = memory_new_raw(ADDRESS_CAPACITY, sizeof(uint64_t));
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

static inline struct vaddr sampled_address(const struct sample *sample)
{
	return (struct vaddr){ sample->ip };
}

static enum world world_of_sample(const struct job *job)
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

static enum world world_of_marker(uint64_t marker)
{
	if (marker == CONTEXT_USER || marker == CONTEXT_USER_DEFERRED)
		return WORLD_USER;
	return marker == CONTEXT_KERNEL ? WORLD_KERNEL : WORLD_GUEST;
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
static void push_sampled_address(struct job *job)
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
static int pc_of_32_bit_task(const struct job *job, const struct p2p_arch *arch)
{
	const uint64_t mask = job->sample->event->attr.user_register_mask;
	const int position = register_position(mask, job->stack.table->setup->arch_64_bit->perf_pc);
	uint64_t pc;

	return sample_register(job->sample, position, &pc) && pc
		       ? position
		       : register_position(mask, arch->perf_pc);
}

static const struct register_layout *layout_for(struct job *job, const struct p2p_arch *arch)
{
	struct register_layout *layout = &job->unwinder->layout;
	const uint64_t mask = job->sample->event->attr.user_register_mask;

	if (UNLIKELY(layout->arch != arch || layout->mask != mask))
		*layout = register_layout_of(mask, arch);
	if (UNLIKELY(job->sample->register_width == 4) && job->stack.table->setup->arch_64_bit)
		layout->pc = pc_of_32_bit_task(job, arch);
	return layout;
}

// Has the leaf's plugin correct the part in `addresses`, and returns its new length. On a machine
// with a link register, only the leaf's rule tells whether that register holds the caller.
static uint32_t repair(struct job *job, enum world world, uint32_t count)
{
	const struct unwind_setup *setup = job->stack.table->setup;
	uint64_t *addresses = job->unwinder->addresses;
	uint32_t id = frame_in(job, world, (struct vaddr){ addresses[0] }, FRAME_INTERRUPTED)->id;
	if (id == FRAME_GARBAGE)
		return count;

	const struct frame *leaf = &job->stack.table->list.items[id];
	const struct p2p_arch *arch = frame_arch(setup, leaf->mapping, job->stack.task_flags);
	if (!arch || !arch->repair_chain || !leaf->site)
		return count;

	struct p2p_site site = leaf->site->for_plugin;
	if (!leaf->site->binary)
		site.address = leaf->address.value;

	const struct rule *rule = leaf->site->rule;
	struct p2p_rule leaf_rule;
	struct p2p_chain chain = {
		.size = sizeof(chain),
		.flags = world == WORLD_KERNEL ? P2P_CHAIN_KERNEL : 0,
		.leaf = &site,
		.leaf_rule = rule && rule_for_plugin(arch, rule, &leaf_rule) ? &leaf_rule : NULL,
		.load_bias = leaf->address.value - site.address,
		.addresses = addresses,
		.count = count,
		.capacity = count + REPAIR_ROOM,
	};
	if (world == WORLD_USER && job->sample->mode == MODE_KERNEL)
		chain.flags |= P2P_CHAIN_AFTER_KERNEL;
	// The registers belong to the first user frame; a later part lies beyond a signal.
	if (world == WORLD_USER && !job->has_user_frames &&
	    sample_register(job->sample, layout_for(job, arch)->link, &chain.link))
		chain.flags |= P2P_CHAIN_HAS_LINK;

	uint32_t repaired = arch->repair_chain(&chain);
	return repaired >= 1 && repaired <= count + REPAIR_ROOM ? repaired : count;
}

static bool any_plugin_repairs(const struct unwind_setup *setup)
{
	return (setup->kernel_arch && setup->kernel_arch->repair_chain) ||
	       (setup->arch_32_bit && setup->arch_32_bit->repair_chain);
}

// A walk through code without frame pointers strays into data. Unmapped addresses are kept only
// where they may mean a lost mapping: before a caller that is mapped, or if none of the chain is.
static bool cut_stray_end(struct job *job, uint32_t *count)
{
	const uint64_t *addresses = job->unwinder->addresses;
	bool is_stray = false;

	for (uint32_t kept = *count; kept; kept--) {
		if (stack_returns_to_code(&job->stack, (struct vaddr){ addresses[kept - 1] })) {
			*count = kept;
			return is_stray;
		}
		is_stray |= addresses[kept - 1] != 0;
	}
	return false;
}

// simpleperf steps back from each return address, by up to 4 bytes. Where the code shows the call,
// the frame becomes what it would be in perf's callchain. Any other is taken as it is.
static void push_inside_call(struct job *job, enum world world, struct vaddr address)
{
	const struct frame_list *frames = &job->stack.table->list;
	const uint32_t id = frame_in(job, world, address, FRAME_INTERRUPTED)->id;
	const struct site *site = id == FRAME_GARBAGE ? NULL : frames->items[id].site;
	const struct p2p_arch *arch = site && site->binary ? binary_info(site->binary)->arch : NULL;

	for (uint64_t ahead = 1; arch && ahead <= MAX_STEP_INTO_CALL; ahead++) {
		const struct vaddr after = { address.value + ahead };
		if ((site->for_plugin.address + ahead) % arch->insn_align)
			continue;

		const uint32_t caller = frame_in(job, world, after, 0)->id;
		const struct site *call =
			caller == FRAME_GARBAGE ? NULL : frames->items[caller].site;
		if (call && call->binary == site->binary && call->step_back >= ahead) {
			push_address(job, world, after, 0);
			return;
		}
	}
	push_address(job, world, address, FRAME_INTERRUPTED);
}

// Pushes the `count` addresses that lay between two markers.
static void push_part(struct job *job, enum world world, uint32_t count)
{
	const struct sample *sample = job->sample;
	const bool points_into_calls = sample->event->attr.points_into_calls;
	uint64_t *addresses = job->unwinder->addresses;

	if (!job->has_leaf && sample->ip) {
		enum world sampled = world_of_sample(job);
		// A precise sample is taken a little before the interrupt that walks the stack.
		if (sample->ip_is_exact && sampled == WORLD_USER && world == WORLD_KERNEL)
			return;
		if (sampled == world && sample->ip_is_exact)
			addresses[0] = sample->ip;
		else if (sampled != world && sampled != WORLD_USER)
			push_sampled_address(job);
	}
	job->has_leaf = true;
	if (world != WORLD_GUEST && !points_into_calls &&
	    any_plugin_repairs(job->stack.table->setup)) {
		memset(addresses + count, 0, REPAIR_ROOM * sizeof(*addresses));
		count = repair(job, world, count);
	}

	bool has_stray_end = world == WORLD_USER && cut_stray_end(job, &count);
	for (uint32_t i = 0; i < count; i++) {
		const struct vaddr address = { addresses[i] };

		if (i && !address.value) // some kernels write that for a stale entry
			continue;
		if (UNLIKELY(points_into_calls) && i)
			push_inside_call(job, world, address);
		else
			push_address(job, world, address, i ? 0 : FRAME_INTERRUPTED);
	}
	if (has_stray_end && job->end == UNWIND_COMPLETE)
		job->end = UNWIND_BAD_ADDRESS;
}

// A callchain has a part for each world, leaf first, and a marker before each part (enum
// perf_callchain_context in Linux's include/uapi/linux/perf_event.h):
//
//     CONTEXT_KERNEL  pc  return  return ...  CONTEXT_USER  pc  return  return ...
//     CONTEXT_KERNEL  pc  return  return ...  CONTEXT_USER_DEFERRED  cookie
//
// Some kernels repeat a marker at an interrupt or signal frame, and a pc follows it again. In the
// second form the user part comes in a later record that has the same cookie.
//
// Takes no more than `user_limit` user addresses. Returns how many addresses the chain has.
static size_t push_chain(struct job *job, struct span chain, enum world world, uint32_t user_limit)
{
	uint64_t *addresses = job->unwinder->addresses;
	uint32_t count = 0;
	size_t total = 0;

	// One more marker is imagined past the end, to close the last part.
	for (size_t at = 0; at <= chain.size; at += WORD) {
		uint64_t value = at < chain.size
					 ? load_u64(chain.data + at, job->sample->big_endian)
					 : CONTEXT_USER_DEFERRED;
		if (LIKELY(value < CONTEXT_FIRST)) {
			addresses[count++] = value;
			continue;
		}
		total += count;
		if (world == WORLD_USER)
			count = MIN(count, user_limit);
		if (count)
			push_part(job, world, count);
		if (value == CONTEXT_USER_DEFERRED) // a cookie follows, not an address
			break;
		world = world_of_marker(value);
		count = 0;
	}
	return total;
}

// perf may read on past a full stack, into what the last one left (off_cpu_write() in Linux's
// tools/perf/util/bpf_off_cpu.c). That has been dropped as a stray end.
static bool fills_off_cpu_stack(const struct job *job, size_t length)
{
	return job->end == UNWIND_BAD_ADDRESS
		       ? length > OFF_CPU_CHAIN_LIMIT && job->stack.depth == OFF_CPU_CHAIN_LIMIT
		       : length == OFF_CPU_CHAIN_LIMIT && job->end == UNWIND_COMPLETE;
}

// A chain is cut at its limit without a sign. One of exactly that length is taken to have been cut.
static void push_callchains(struct job *job, struct span deferred, uint32_t user_limit)
{
	const struct sample *sample = job->sample;
	size_t limit = sample->event->attr.max_stack ?: DEFAULT_CHAIN_LIMIT;
	size_t length = push_chain(job, sample->callchain, world_of_sample(job), user_limit);
	size_t deferred_length =
		deferred.size ? push_chain(job, deferred, WORLD_USER, user_limit) : 0;

	if (user_limit != UINT32_MAX)
		return;
	if (UNLIKELY(sample->is_off_cpu))
		job->end = fills_off_cpu_stack(job, length) ? UNWIND_OFF_CPU_LIMIT : job->end;
	else if (job->end == UNWIND_COMPLETE && length == limit)
		job->end = UNWIND_CHAIN_LIMIT;
	else if (job->end == UNWIND_COMPLETE && deferred_length == DEFERRED_CHAIN_LIMIT)
		job->end = UNWIND_DEFERRED_LIMIT;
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
		push_callchains(job, deferred, 0);
		push_dump(job, arch);
		return;
	}

	bool has_branch_calls =
		(attr->branch_sample_type & BRANCH_CALL_STACK) && sample->branches.size;
	push_callchains(job, deferred, has_branch_calls ? 1 : UINT32_MAX);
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
