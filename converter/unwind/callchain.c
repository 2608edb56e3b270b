#include "unwind/callchain.h"

enum {
	WORD = sizeof(uint64_t),
	MAX_STEP_INTO_CALL = 4,
};

// How many addresses each source has room for, where the recording does not say.
enum {
	DEFAULT_CHAIN_LIMIT = 127,  // kernel.perf_event_max_stack
	DEFERRED_CHAIN_LIMIT = 510, // UNWIND_MAX_ENTRIES in Linux's kernel/unwind/deferred.c
	OFF_CPU_CHAIN_LIMIT = 32,   // MAX_STACKS in tools/perf/util/bpf_skel/off_cpu.bpf.c
};

static enum world world_of_marker(uint64_t marker)
{
	if (marker == CONTEXT_USER || marker == CONTEXT_USER_DEFERRED)
		return WORLD_USER;
	return marker == CONTEXT_KERNEL ? WORLD_KERNEL : WORLD_GUEST;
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
void callchain_push(struct job *job, struct span deferred, uint32_t user_limit)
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
