// Reading instructions from a binary, with every read checked.
#pragma once

#include <perf2pprof/plugin.h>

struct p2p_code {
	struct p2p_span span;
	bool big_endian; // of instructions, which on some machines differs from that of data
};

// The segment that holds `address`, in the image's byte order.
bool p2p_code_open(const struct p2p_image *image, uint64_t address, struct p2p_code *ret);
// The same, for machines whose instructions are little-endian whatever their data is.
bool p2p_code_open_little(const struct p2p_image *image, uint64_t address, struct p2p_code *ret);
// The section `name`, if it holds `address`.
bool p2p_code_open_section(const struct p2p_image *image, const char *name, uint64_t address,
			   struct p2p_code *ret);
// The section ".plt" or ".iplt", whichever holds `address`.
bool p2p_code_open_plt(const struct p2p_image *image, uint64_t address, struct p2p_code *ret);

// An address inside the instruction that the frame is executing: a call may end its function.
static inline uint64_t p2p_site_inside(const struct p2p_site *site)
{
	return site->flags & P2P_SITE_INTERRUPTED ? site->address : site->address - 1;
}

// How many bytes there are from `address` on.
static inline uint64_t p2p_code_left(const struct p2p_code *code, uint64_t address)
{
	uint64_t offset = address - code->span.address;

	return offset < code->span.size ? code->span.size - offset : 0;
}

// NULL unless `size` bytes are there.
static inline const uint8_t *p2p_code_bytes(const struct p2p_code *code, uint64_t address,
					    uint64_t size)
{
	uint64_t left = p2p_code_left(code, address);

	return left && left >= size ? code->span.data + (address - code->span.address) : NULL;
}

// The start of the entry that holds `address`, in a section whose entries all have one size.
static inline uint64_t p2p_code_entry_start(const struct p2p_code *section, uint64_t address,
					    unsigned entry_size)
{
	return address - (address - section->span.address) % entry_size;
}

// Outside the code these give 0, which no machine here takes for a call, a branch or a stub.
uint64_t p2p_code_number(const struct p2p_code *code, uint64_t address, unsigned size);

static inline uint32_t p2p_code_u8(const struct p2p_code *code, uint64_t address)
{
	return (uint32_t)p2p_code_number(code, address, 1);
}

static inline uint32_t p2p_code_u16(const struct p2p_code *code, uint64_t address)
{
	return (uint32_t)p2p_code_number(code, address, 2);
}

static inline uint32_t p2p_code_u32(const struct p2p_code *code, uint64_t address)
{
	return (uint32_t)p2p_code_number(code, address, 4);
}
