// Reading instructions from a binary, with every read checked.
#pragma once

#include <perf2pprof/plugin.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

// Eight entries of a register table, from `n` on, that perf and DWARF number alike.
// clang-format off
#define SAME_8(n) \
	{ (n), (n) }, { (n) + 1, (n) + 1 }, { (n) + 2, (n) + 2 }, { (n) + 3, (n) + 3 }, \
	{ (n) + 4, (n) + 4 }, { (n) + 5, (n) + 5 }, { (n) + 6, (n) + 6 }, { (n) + 7, (n) + 7 }
// clang-format on

struct code {
	struct p2p_span span;
	bool big_endian; // of instructions, which on some machines differs from that of data
};

// The segment that holds `address`, in the image's byte order.
bool code_open(const struct p2p_image *image, uint64_t address, struct code *ret);
// The same, for machines whose instructions are little-endian whatever their data is.
bool code_open_little(const struct p2p_image *image, uint64_t address, struct code *ret);
// The section `name`, if it holds `address`.
bool code_open_section(const struct p2p_image *image, const char *name, uint64_t address,
		       struct code *ret);
// The section ".plt" or ".iplt", whichever holds `address`.
bool code_open_plt(const struct p2p_image *image, uint64_t address, struct code *ret);

// An address inside the instruction that the frame is executing: a call may end its function.
static inline uint64_t site_inside(const struct p2p_site *site)
{
	return site->flags & P2P_SITE_INTERRUPTED ? site->address : site->address - 1;
}

// How many bytes there are from `address` on.
static inline uint64_t code_left(const struct code *code, uint64_t address)
{
	uint64_t offset = address - code->span.address;

	return offset < code->span.size ? code->span.size - offset : 0;
}

// NULL unless `size` bytes are there.
static inline const uint8_t *code_bytes(const struct code *code, uint64_t address, uint64_t size)
{
	uint64_t left = code_left(code, address);

	return left && left >= size ? code->span.data + (address - code->span.address) : NULL;
}

// Outside the code these give 0, which no machine here takes for a call, a branch or a stub.
uint64_t code_number(const struct code *code, uint64_t address, unsigned size);

static inline uint32_t code_u8(const struct code *code, uint64_t address)
{
	return (uint32_t)code_number(code, address, 1);
}

static inline uint32_t code_u16(const struct code *code, uint64_t address)
{
	return (uint32_t)code_number(code, address, 2);
}

static inline uint32_t code_u32(const struct code *code, uint64_t address)
{
	return (uint32_t)code_number(code, address, 4);
}

// Bits `high` down to `low`, as manuals number them.
static inline uint32_t bits(uint32_t word, unsigned high, unsigned low)
{
	return word >> low & (UINT32_MAX >> (31 - (high - low)));
}

static inline bool bit(uint32_t word, unsigned index)
{
	return word >> index & 1;
}

static inline int64_t sign_extend(uint64_t value, unsigned width)
{
	uint64_t sign = UINT64_C(1) << (width - 1);

	return (int64_t)(((value & (2 * sign - 1)) ^ sign) - sign);
}

static inline uint64_t displace(uint64_t address, int64_t distance)
{
	return address + (uint64_t)distance;
}

// The size of the instruction at `address`, or 0 if there is none.
typedef unsigned instruction_size_fn(const struct code *code, uint64_t address);

// Bit N of `sizes` says that the N bytes before the site look like a call. Where several do, this
// decodes forwards to learn which is one.
uint32_t code_choose_call(const struct code *code, const struct p2p_site *site, uint32_t sizes,
			  unsigned align, instruction_size_fn *size_at);

// An adjust_symbol hook: discards what only marks a kind of code ("$x", "$d"), and local labels.
bool discard_marker_symbol(const struct p2p_image *image, struct p2p_symbol *symbol);
