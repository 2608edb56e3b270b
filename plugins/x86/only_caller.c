// Proving that one call is the only way into a function: nothing else in the binary could name it.
//
// No decoding is needed. Every byte position is taken for a possible reference, so a mistake can
// only lose the proof. An export or a function pointer shows as an address among the data.
#include "x86.h"

enum {
	MAX_SEGMENT_SIZE = 16 << 20, // the search takes about a millisecond for each megabyte
	SHORT_JUMP_REACH = 130,
	DIRECT_CALL = 0xe8,
};

static uint32_t load_32(const uint8_t *at)
{
	return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static bool data_may_name(const struct p2p_image *image, uint64_t function)
{
	// One of each segment that a linker makes. All of that segment is searched.
	static const char *const sections[] = { ".dynsym",     ".rodata", ".data.rel.ro",
						".init_array", ".got",	  ".data" };
	struct p2p_span section, segment, last = { 0 };

	if (!image->section(image, ".text", &section))
		return true;
	for (size_t i = 0; i < P2P_LENGTH(sections); i++) {
		if (!image->section(image, sections[i], &section) ||
		    !image->bytes_at(image, section.address, &segment) || segment.data == last.data)
			continue;
		if (segment.size > MAX_SEGMENT_SIZE)
			return true;
		for (uint64_t at = 0; at + 4 <= segment.size; at++)
			if (load_32(segment.data + at) == (uint32_t)function)
				return true;
		last = segment;
	}
	return false;
}

static bool short_jump_may_name(const struct p2p_code *code, uint64_t function)
{
	for (uint64_t next = function - SHORT_JUMP_REACH; next != function + SHORT_JUMP_REACH;
	     next++) {
		const uint32_t opcode = p2p_code_u8(code, next - 2);

		if ((opcode == 0xeb || (opcode & 0xf0) == 0x70) &&
		    p2p_displace(next, (int8_t)p2p_code_u8(code, next - 1)) == function)
			return true;
	}
	return false;
}

bool x86_64_only_caller(const struct p2p_site *site, uint64_t *ret)
{
	const uint32_t function = (uint32_t)site->address;
	struct p2p_code code;
	bool is_called = false;

	if (!p2p_code_open(site->image, site->address, &code) || code.span.size > MAX_SEGMENT_SIZE)
		return false;
	for (uint64_t at = 1; at + 4 <= code.span.size; at++) {
		const uint32_t value = load_32(code.span.data + at);
		const uint64_t next = code.span.address + at + 4;

		if (value == function)
			return false;
		if ((uint32_t)next + value != function)
			continue;
		if (is_called || code.span.data[at - 1] != DIRECT_CALL)
			return false;
		is_called = true;
		*ret = next;
	}
	return is_called && !short_jump_may_name(&code, site->address) &&
	       !data_may_name(site->image, site->address);
}
