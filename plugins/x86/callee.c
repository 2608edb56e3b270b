// What a direct call does to its caller, found by following the callee to a return.
#include "x86.h"

enum {
	DIRECT_CALL = 0xe8,
	DIRECT_CALL_SIZE = 5,
	PAUSE = 0x90f3,
	NOP = 0x90,
	FUNCTION_ALIGNMENT = 16,
	// A callee that takes more is assumed to return as usual.
	MAX_STEPS = 256,       // at each depth
	MAX_STARTS = 32,       // of paths
	MAX_WRAPPER_PATHS = 1, // following every call of every callee costs too much
	MAX_DEPTH = 2,	       // reaches abort() by way of two wrappers
};

struct search {
	const struct p2p_arch *arch;
	const struct p2p_image *image;
	const struct p2p_code *code;
	unsigned steps[MAX_DEPTH + 1];
};

struct paths {
	uint64_t starts[MAX_STARTS];
	unsigned count;
};

static bool paths_add(struct paths *paths, uint64_t address)
{
	for (unsigned i = 0; i < paths->count; i++)
		if (paths->starts[i] == address)
			return true;
	if (paths->count == MAX_STARTS)
		return false;
	paths->starts[paths->count++] = address;
	return true;
}

// Without a symbol, only padding or a typical opening shows that a function has ended.
static bool ends_function(const struct search *search, uint64_t address)
{
	struct p2p_symbol function;

	if (search->image->function_at(search->image, address - 1, &function) && function.size)
		return address == function.address + function.size;
	// Unoptimized code has lone nops anywhere.
	return p2p_code_u8(search->code, address) == NOP ? (address + 1) % FUNCTION_ALIGNMENT == 0
							 : x86_is_dead_end(search->code, address);
}

static int32_t follow(struct search *search, uint64_t function, unsigned depth)
{
	struct paths paths = { { function }, 1 };

	for (unsigned next = 0; next < paths.count; next++) {
		for (uint64_t address = paths.starts[next];;) {
			ZydisDecodedInstruction info;

			if (search->steps[depth]++ >= MAX_STEPS ||
			    !x86_decode_brief(search->arch, search->code, address, &info))
				return 0;
			address += info.length;

			const ZydisInstructionCategory kind = info.meta.category;
			const bool is_direct = info.raw.imm[0].is_relative;
			const uint64_t target = p2p_displace(address, info.raw.imm[0].value.s);

			if (kind == ZYDIS_CATEGORY_RET)
				return (uint16_t)info.raw.imm[0].value.u;
			if ((kind == ZYDIS_CATEGORY_COND_BR || kind == ZYDIS_CATEGORY_UNCOND_BR) &&
			    (!is_direct || !paths_add(&paths, target)))
				return 0;
			if (kind == ZYDIS_CATEGORY_UNCOND_BR || x86_is_trap(info.mnemonic))
				break;
			// A retpoline leaves by the call, and only seems to spin after it.
			if (kind == ZYDIS_CATEGORY_CALL &&
			    p2p_code_u16(search->code, address) == PAUSE)
				return 0;
			if (kind == ZYDIS_CATEGORY_CALL &&
			    (ends_function(search, address) ||
			     (is_direct && depth < MAX_DEPTH && paths.count <= MAX_WRAPPER_PATHS &&
			      follow(search, target, depth + 1) == P2P_TRACE_NEVER_RETURNS)))
				break;
		}
	}
	return P2P_TRACE_NEVER_RETURNS;
}

int32_t x86_callee_pops(const struct p2p_arch *arch, const struct p2p_image *image,
			const struct p2p_code *code, uint64_t address)
{
	struct search search = { arch, image, code, { 0 } };
	struct p2p_symbol function;

	// A path may have jumped to another function, such as the cold part of its own.
	if (ends_function(&search, address))
		return P2P_TRACE_NEVER_RETURNS;
	// The search is slow. Where no callee pops, symbols show enough.
	if (arch->word_size == 8 && image->function_at(image, address - 1, &function) &&
	    function.size)
		return 0;
	if (p2p_code_u8(code, address - DIRECT_CALL_SIZE) != DIRECT_CALL)
		return 0;
	return follow(&search, p2p_displace(address, (int32_t)p2p_code_u32(code, address - 4)), 0);
}
