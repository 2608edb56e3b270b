#include "unwind/frames.h"

#include "base/memory.h"
#include "binary/go_module.h"

enum {
	FIRST_SLOT_COUNT = 1 << 10
};

static const struct frame_slot no_memory = { .id = FRAME_GARBAGE };

bool frame_table_init(struct frame_table *table, const struct unwind_setup *setup)
{
	*table = (struct frame_table){
		.setup = setup,
		.slots = memory_new(FIRST_SLOT_COUNT, sizeof(struct frame_slot)),
		.slot_mask = FIRST_SLOT_COUNT - 1,
	};
	return table->slots;
}

struct frame_list frame_table_take(struct frame_table *table)
{
	const struct frame_list taken = table->list;

	memset(table->slots, 0, (table->slot_mask + 1) * sizeof(*table->slots));
	table->slots_used = 0;
	interner_release(&table->jit_functions); // their dumps may be freed now
	table->list = (struct frame_list){ 0 };
	return taken;
}

size_t frame_table_memory(const struct frame_table *table)
{
	return (table->slot_mask + 1) * sizeof(*table->slots) +
	       table->list.capacity * sizeof(struct frame) + site_cache_memory(&table->sites) +
	       jit_site_cache_memory(&table->jit_sites) + interner_memory(&table->jit_functions);
}

void frame_table_release(struct frame_table *table)
{
	free(table->slots);
	site_cache_release(&table->sites);
	jit_site_cache_release(&table->jit_sites);
	interner_release(&table->jit_functions);
	free(table->list.items);
}

// A table that fits in the caches is kept sparse. For a larger one, fresh pages cost more than
// longer searches do.
static bool is_crowded(const struct frame_table *table)
{
	const size_t count = table->slot_mask + 1;

	return table->slots_used >=
	       (count * sizeof(*table->slots) < HUGE_PAGE_SIZE ? count / 2 : count / 4 * 3);
}

static bool grow_slots(struct frame_table *table)
{
	struct frame_slot *old = table->slots;
	size_t old_count = table->slot_mask + 1;
	struct frame_slot *slots = memory_new_table(old_count * 2, sizeof(*slots));
	if (!slots)
		return false;

	table->slots = slots;
	table->slot_mask = old_count * 2 - 1;
	for (size_t i = 0; i < old_count; i++) {
		if (old[i].key)
			*frame_table_probe(table, old[i].raw_address, old[i].key) = old[i];
	}
	free(old);
	return true;
}

static bool is_kernel(const struct mapping *mapping)
{
	enum object_kind kind = mapping ? mapping->object->kind : OBJECT_MEMORY;

	return kind == OBJECT_KERNEL || kind == OBJECT_MODULE || kind == OBJECT_KERNEL_JIT;
}

const struct p2p_arch *frame_arch(const struct unwind_setup *setup, const struct mapping *mapping,
				  unsigned flags)
{
	struct binary *bin = mapping ? mapped_object_binary(mapping->object, setup->finder) : NULL;

	if (bin && binary_info(bin)->arch)
		return binary_info(bin)->arch;
	return (flags & FRAME_32_BIT) && !is_kernel(mapping) ? setup->arch_32_bit
							     : setup->kernel_arch;
}

// Fills in the binary and ELF address for `address`, which is `inside` or just after it. False if
// the binary has no code there.
static bool locate(const struct unwind_setup *setup, const struct mapping *mapping,
		   struct vaddr address, struct vaddr inside, struct site_query *query)
{
	bool is_kernel_image = mapping && mapping->object->kind == OBJECT_KERNEL;
	struct elf_addr located = { inside.value - setup->kernel_bias };
	struct binary *bin = is_kernel_image ? setup->kernel_image
			     : mapping	     ? mapped_object_binary(mapping->object, setup->finder)
					     : NULL;
	if (!bin)
		return true;

	if ((!is_kernel_image &&
	     !binary_locate(bin, mapping_file_offset(mapping, inside), &located)) ||
	    binary_segment_kind(bin, located) != SEGMENT_CODE)
		return is_kernel_image; // it makes code outside its image too
	query->binary = bin;
	query->address.value = located.value + (address.value - inside.value);
	return true;
}

// Go makes up calls at any instruction, to preempt or to panic. The kernel patches its code, and
// its callchains do not mark interrupted frames.
static bool follows_no_call(const struct frame *frame)
{
	const struct site *site = frame->site;

	return site && site->binary && !site->could_be_caller && !site->is_entered_by_return &&
	       !is_kernel(frame->mapping) && !binary_has_go(site->binary);
}

// Works out a new frame. A caller has three addresses:
//
//       call instruction   next instruction
//     [..................][................]
//      ^                ^  ^
//      frame.address    |  raw_address, less its mode bits: what plugins are asked about
//                       inside: what decides the segment
//
// Neither step back may pass the start of the mapping; `room` is the distance to that.
static struct frame_slot describe(struct frame_table *table, const struct mapping *mapping,
				  struct vaddr raw_address, unsigned flags)
{
	struct frame_slot slot = { raw_address, .id = FRAME_GARBAGE };
	struct site_query query = {
		.arch = frame_arch(table->setup, mapping, flags),
		.is_interrupted = flags & FRAME_INTERRUPTED,
	};
	query.mode = query.arch ? (uint32_t)raw_address.value & query.arch->mode_mask : 0;

	struct frame frame = { mapping, { raw_address.value - query.mode }, .site = NULL };
	uint64_t room = frame.address.value -
			(mapping ? MIN(mapping->start.value, frame.address.value) : 0);
	struct vaddr inside = { frame.address.value - (!query.is_interrupted && room) };

	query.address.value = frame.address.value;
	if (!locate(table->setup, mapping, frame.address, inside, &query) && !query.is_interrupted)
		return slot;

	if (query.arch)
		frame.site = site_cache_get(&table->sites, &query);
	if (frame.site)
		slot.rule = frame.site->short_rule;
	frame.follows_no_call = !query.is_interrupted && follows_no_call(&frame);

	uint64_t step_back = frame.site ? frame.site->step_back : !query.is_interrupted;
	if (step_back <= room)
		frame.address.value -= step_back;
	if (mapping && !mapping_holds(mapping, frame.address))
		frame.mapping = NULL; // just past the end, and no call leads back inside
	if (table->list.count < FRAME_GARBAGE && ARRAY_PUSH(&table->list, frame))
		slot.id = (uint32_t)table->list.count - 1;
	return slot;
}

// NULL when memory ran out.
static struct frame_slot *add_slot(struct frame_table *table, uint64_t key,
				   const struct mapping *mapping, struct vaddr raw_address,
				   unsigned flags)
{
	if (is_crowded(table) && !grow_slots(table))
		return NULL;

	struct frame_slot *slot = frame_table_probe(table, raw_address, key);
	*slot = describe(table, mapping, raw_address, flags);
	slot->key = key;
	table->slots_used++;
	// The key is the mapping's pointer, which must not be freed and come to mean another.
	mapping_pin(mapping);
	return slot;
}

const struct frame_slot *frame_table_add(struct frame_table *table, const struct mapping *mapping,
					 struct vaddr raw_address, unsigned flags)
{
	return add_slot(table, frame_key(mapping, flags), mapping, raw_address, flags)
		       ?: &no_memory;
}

const struct frame_slot *frame_table_get_jit(struct frame_table *table,
					     const struct mapping *mapping,
					     struct vaddr raw_address, unsigned flags,
					     const struct jitdump *dump, uint64_t time)
{
	const struct p2p_arch *arch = frame_arch(table->setup, NULL, flags);
	const uint64_t pc = raw_address.value & ~(uint64_t)(arch ? arch->mode_mask : 0);
	const struct vaddr inside = { pc - !(flags & FRAME_INTERRUPTED) };
	struct jit_table cfi;

	if (!arch || !table->setup->find_jit_table(dump, mapping->mapped_by, inside, time, &cfi))
		return frame_table_get(table, mapping, raw_address, flags);

	const uint64_t identity[] = { (uintptr_t)mapping, (uintptr_t)cfi.dump, cfi.function };
	const struct interned *function =
		interner_add(&table->jit_functions, identity, sizeof(identity), NULL);
	if (!function)
		return &no_memory;

	const uint64_t key = frame_key(function, flags);
	struct frame_slot *slot = frame_table_probe(table, raw_address, key);
	if (slot->key)
		return slot;
	slot = add_slot(table, key, mapping, raw_address, flags);
	if (!slot || slot->id == FRAME_GARBAGE)
		return &no_memory;

	struct frame *frame = &table->list.items[slot->id];
	struct site *site =
		frame->site ? jit_site_get(&table->jit_sites, arch, frame->site, &cfi, inside)
			    : NULL;
	if (site) {
		frame->site = site;
		slot->rule = site->short_rule;
		if (pc - cfi.code_start.value <= UINT16_MAX)
			slot->rule.into_function = (uint16_t)(pc - cfi.code_start.value);
	}
	return slot;
}
