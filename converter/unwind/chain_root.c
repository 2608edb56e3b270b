#include "unwind/chain_root.h"

#include <elf.h>

#include "base/memory.h"
#include "binary/entries.h"
#include "binary/go_module.h"

enum frame_role {
	FRAME_UNSTUDIED,
	FRAME_NOT_USER, // the kernel's, or a guest's
	FRAME_UNMAPPED,
	FRAME_UNKNOWN,
	FRAME_CGO, // nameless C in a Go program: ordinary, unless it is what started Go's code
	FRAME_ORDINARY,
	FRAME_NOT_CALLED, // ordinary code, at a return address that no call precedes
	FRAME_ROOT_IF_LAST,
	FRAME_ROOT,
};

// Stripping leaves CFI for the C code alone. In a static program, that includes libc's roots.
static bool is_nameless_cgo(struct binary *bin, const struct site *site)
{
	struct binary_section section;
	uint64_t library;

	return site && site->rule_is_from_cfi && binary_has_go(bin) &&
	       binary_dynamic_entry(bin, DT_NEEDED, &library) &&
	       !binary_section(bin, ".debug_frame", &section);
}

static enum frame_role role_in_file(const struct frame *frame, struct binary_finder *finder)
{
	struct binary *bin = mapped_object_binary(frame->mapping->object, finder);
	const struct site *site = frame->site;
	struct elf_addr address;

	if (!bin ||
	    !binary_locate(bin, mapping_file_offset(frame->mapping, frame->address), &address))
		return FRAME_UNKNOWN;

	const bool is_called =
		!site || site->could_be_caller || (site->for_plugin.flags & P2P_SITE_INTERRUPTED);
	const enum entry_kind kind = binary_entry_kind(bin, address, is_called);
	if (kind == ENTRY_ALWAYS)
		return FRAME_ROOT;
	// The unwind rule needs no symbols, but some code denies its caller only to stop debuggers.
	if (kind == ENTRY_IF_LAST ||
	    (is_called && site && site->rule && site->rule->return_address.kind == PLACE_UNDEFINED))
		return FRAME_ROOT_IF_LAST;
	if (kind == ENTRY_UNKNOWN)
		return is_nameless_cgo(bin, site) ? FRAME_CGO : FRAME_UNKNOWN;
	return is_called ? FRAME_ORDINARY : FRAME_NOT_CALLED;
}

static enum frame_role study(const struct frame *frame, struct binary_finder *finder)
{
	if (!frame->mapping)
		return FRAME_UNMAPPED;
	switch (frame->mapping->object->kind) {
	case OBJECT_FILE:
		return role_in_file(frame, finder);
	case OBJECT_JIT: // a runtime's threads begin in its own binary
		return FRAME_ORDINARY;
	case OBJECT_MEMORY:
		return FRAME_UNKNOWN;
	default:
		return FRAME_NOT_USER;
	}
}

static enum frame_role add_role(struct frame_roles *roles, const struct frame_table *table,
				uint32_t id)
{
	const enum frame_role role = study(&table->list.items[id], table->setup->finder);

	while (roles->count <= id) {
		if (!ARRAY_PUSH(roles, (uint8_t)FRAME_UNSTUDIED))
			return role;
	}
	roles->items[id] = (uint8_t)role;
	return role;
}

uint8_t chain_root_role_of(struct frame_roles *roles, const struct frame_table *table, uint32_t id)
{
	return LIKELY(id < roles->count && roles->items[id]) ? roles->items[id]
							     : (uint8_t)add_role(roles, table, id);
}

static inline enum frame_role role_at(struct frame_roles *roles, const struct stack *stack,
				      uint32_t index)
{
	return chain_root_role_of(roles, stack->table, stack->frames[index]);
}

enum unwind_end chain_root_judge(struct frame_roles *roles, struct stack *stack,
				 enum unwind_end end)
{
	if (!stack->depth || end == UNWIND_TOO_DEEP)
		return end;

	const enum frame_role last = role_at(roles, stack, stack->depth - 1);
	if (last == FRAME_ROOT)
		return UNWIND_COMPLETE;

	uint32_t sound = stack->depth; // how many frames come before the first that is garbage
	bool has_unknown = false;
	for (uint32_t i = stack->depth; i--;) {
		const enum frame_role role = role_at(roles, stack, i);

		if (role == FRAME_NOT_USER)
			break;
		has_unknown |= role == FRAME_UNKNOWN;
		if (role == FRAME_UNMAPPED || role == FRAME_NOT_CALLED)
			sound = i;
		if (role == FRAME_ROOT ||
		    (role == FRAME_ROOT_IF_LAST && sound == i + 1 && !unwind_end_is_limit(end))) {
			stack->depth = sound;
			return UNWIND_COMPLETE;
		}
	}

	const bool is_short = last == FRAME_ORDINARY || last == FRAME_NOT_CALLED ||
			      (last == FRAME_CGO && !has_unknown);
	return end == UNWIND_COMPLETE && is_short ? UNWIND_NO_ROOT : end;
}
