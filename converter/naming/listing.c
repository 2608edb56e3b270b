#include "naming/listing.h"

#include <ctype.h>

#include "base/bisect.h"
#include "base/memory.h"
#include "binary/symbols.h"
#include "symbolize/dwarf/debug_info.h"

static bool can_decode(const struct binary *bin)
{
	return binary_info(bin)->arch && binary_info(bin)->arch->decode;
}

// What the plugin cannot decode is taken for the shortest instruction that there could be.
static struct p2p_decoded decode(const struct binary *bin, uint64_t address, uint32_t mode)
{
	const struct p2p_arch *arch = binary_info(bin)->arch;
	const struct p2p_site site = { sizeof(site), P2P_SITE_INTERRUPTED, binary_image(bin),
				       address, .mode = mode };
	struct p2p_decoded decoded = { 0 };

	if (can_decode(bin) && arch->decode(&site, &decoded) && decoded.size &&
	    decoded.size <= P2P_MAX_CALL_SIZE && decoded.flow >= P2P_FLOW_NEXT &&
	    decoded.flow <= P2P_FLOW_RETURN)
		return decoded;
	return (struct p2p_decoded){ P2P_FLOW_NEXT, .size = arch ? arch->insn_align : 1 };
}

static bool list_function(struct code_listing *listing, const struct binary *bin,
			  const struct symbol *symbol)
{
	const size_t listed = listing->functions.count;
	const uint64_t start = symbol->address.value;
	struct listed_function function = {
		.first = listing->sources.count,
		.limit = start + MIN(symbol->size, binary_bytes_from(bin, symbol->address).size),
	};
	// Symbols may nest.
	uint64_t address = MAX(start, listed ? listing->functions.items[listed - 1].limit : 0);
	bool starts_block = true;

	function.has_entry = address == start && !strstr(symbol->name, ".cold") &&
			     !strstr(symbol->name, ".__part.");
	while (address < function.limit) {
		const struct p2p_decoded decoded = decode(bin, address, symbol->mode);
		const struct listed_instruction instruction = {
			decoded.target,
			.size = (uint8_t)decoded.size,
			.flow = (uint8_t)decoded.flow,
			.is_conditional = decoded.is_conditional,
			.starts_block = starts_block,
		};

		if (!ARRAY_PUSH(&listing->instructions, instruction) ||
		    !ARRAY_PUSH(&listing->sources, (struct symbol_query){ .address = address }))
			return false;
		// A call does not end a block, since it nearly always returns.
		starts_block = decoded.flow == P2P_FLOW_JUMP || decoded.flow == P2P_FLOW_RETURN;
		address += MIN(decoded.size, function.limit - address);
	}
	function.end = listing->sources.count;
	return function.end == function.first || ARRAY_PUSH(&listing->functions, function);
}

// As a linker's name is. Any other might be read as something else in a compiler's profile.
static bool is_plain_name(const char *name)
{
	const unsigned char first = (unsigned char)*name;

	return (isalpha(first) || first == '_' || first == '$' || !isascii(first)) &&
	       !strchr(name, ' ');
}

// The compiler counts lines from the start of their function, which bare line tables do not give.
// Code that it has made up has neither.
static bool is_of_use(const struct symbol_query *source)
{
	for (uint32_t i = 0; i < source->frame_count; i++) {
		const struct source_frame *frame = &source->frames[i];
		if (!is_plain_name(frame->system_name) || (frame->line && !frame->start_line))
			return false;
	}
	return true;
}

static void find_sources(struct code_listing *listing, struct symbol_context context,
			 struct binary *bin)
{
	struct symbol_query *sources = listing->sources.items;

	context.arena = &listing->arena;
	context.is_for_compiler = true;
	debug_info_answer(&context, bin, sources, listing->sources.count);
	for (size_t i = 0; i < listing->sources.count; i++) {
		if (!is_of_use(&sources[i]))
			symbol_queries_forget(&sources[i], 1);
		if (i && !listing->knows_flow && sources[i].frames != sources[i - 1].frames)
			listing->instructions.items[i].starts_block = true;
	}
}

static void follow_branches(struct code_listing *listing)
{
	struct listed_instruction *all = listing->instructions.items;
	const size_t count = listing->instructions.count;
	size_t target;

	for (size_t i = count; i--;) {
		// A switch may lead to the next instruction, which need not count as a branch.
		const bool goes_on = all[i].flow == P2P_FLOW_NEXT || all[i].is_conditional ||
				     (all[i].flow == P2P_FLOW_JUMP && !all[i].target);

		all[i].last_in_line = goes_on && i + 1 < count ? all[i + 1].last_in_line : i;
		if (all[i].flow == P2P_FLOW_JUMP &&
		    code_listing_find(listing, all[i].target, &target))
			all[target].starts_block = true;
	}
}

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

bool code_listing_make(struct code_listing *listing, const struct symbol_context *context,
		       struct binary *bin, uint64_t *addresses, size_t count)
{
	listing->knows_flow = can_decode(bin);
	array_sort(addresses, count, sizeof(*addresses), compare_addresses);
	for (size_t i = 0; i < count; i++) {
		const struct symbol *symbol =
			binary_function_at(bin, (struct elf_addr){ addresses[i] });
		if (symbol && !list_function(listing, bin, symbol))
			return false;
	}
	follow_branches(listing);
	find_sources(listing, *context, bin);
	return true;
}

void code_listing_release(struct code_listing *listing)
{
	free(listing->functions.items);
	free(listing->instructions.items);
	free(listing->sources.items);
	arena_release(&listing->arena);
}

const struct listed_function *code_listing_find(const struct code_listing *listing,
						uint64_t address, size_t *ret)
{
	const struct listed_function *functions = listing->functions.items;
	const size_t below = BISECT(i, listing->functions.count, functions[i].limit <= address);
	const size_t up_to =
		BISECT(i, listing->sources.count, listing->sources.items[i].address <= address);

	*ret = up_to - 1;
	return below < listing->functions.count && up_to > functions[below].first
		       ? &functions[below]
		       : NULL;
}
