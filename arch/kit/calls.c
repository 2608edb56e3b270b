#include <perf2pprof/kit/calls.h>

#include <perf2pprof/kit/bits.h>

enum {
	// Bounds the decoding for one call. A known instruction further back is not used.
	MAX_EXACT_DISTANCE = 4096,
	// Decoding that starts amid an instruction falls into step within a few more.
	RESYNC_DISTANCE = 192,
	RESYNC_ATTEMPTS = 8,
	LONGEST_INSTRUCTION = 16,
	SHORTCUT_DISTANCE = 40, // as many bytes as hold a few instructions, and fit a word's bits
};

// Decodes `distance` bytes up to `end`. Gives the last instruction's size if it is among `sizes`.
static uint32_t decode_up_to(const struct p2p_code *code, uint64_t end, uint64_t distance,
			     uint32_t sizes, p2p_instruction_size_fn *size_at)
{
	unsigned size = 0;

	for (; distance; distance -= size) {
		size = size_at(code, end - distance);
		if (!size || size > distance)
			return 0;
	}
	return p2p_bit(sizes, size) ? size : 0;
}

// Some instruction begins in any LONGEST_INSTRUCTION bytes. If decoding from each of them leads to
// only one of `sizes`, so would decoding from any distance. Otherwise 0.
static uint32_t agreed_size(const struct p2p_code *code, uint64_t end, uint32_t sizes,
			    unsigned align, p2p_instruction_size_fn *size_at)
{
	uint64_t reached = 0; // a bit for each distance
	uint32_t last_sizes = 0;

	for (unsigned distance = SHORTCUT_DISTANCE; distance >= align; distance -= align) {
		if (distance <= SHORTCUT_DISTANCE - LONGEST_INSTRUCTION &&
		    !(reached >> distance & 1))
			continue;

		const unsigned size = size_at(code, end - distance);
		if (size < distance)
			reached |= UINT64_C(1) << (distance - size);
		else if (size == distance && size <= LONGEST_INSTRUCTION)
			last_sizes |= sizes & UINT32_C(1) << size;
	}
	return __builtin_popcount(last_sizes) == 1 ? (uint32_t)__builtin_ctz(last_sizes) : 0;
}

static bool find_instruction_start(const struct p2p_site *site, uint64_t *ret)
{
	struct p2p_symbol function;

	if (site->flags & P2P_SITE_HAS_CFI)
		*ret = site->known_start;
	else if (site->image->function_at(site->image, site->address - 1, &function))
		*ret = function.address;
	else
		return false;
	return site->address - *ret <= MAX_EXACT_DISTANCE;
}

// Decodes from a known instruction if one is near, and otherwise from several distances back. The
// last resort is the shortest, which lies inside the true call whichever that is.
uint32_t p2p_calls_choose_size(const struct p2p_code *code, const struct p2p_site *site,
			       uint32_t sizes, unsigned align, p2p_instruction_size_fn *size_at)
{
	if (!sizes)
		return 0;

	uint32_t shortest = (uint32_t)__builtin_ctz(sizes);
	if (sizes == UINT32_C(1) << shortest)
		return shortest;

	uint32_t size = 0;
	uint64_t start;
	const bool has_start = find_instruction_start(site, &start);
	if (has_start && site->address - start > 2 * SHORTCUT_DISTANCE)
		size = agreed_size(code, site->address, sizes, align, size_at);
	if (has_start && !size)
		size = decode_up_to(code, site->address, site->address - start, sizes, size_at);

	uint64_t distance = site->address - code->span.address;
	if (distance > RESYNC_DISTANCE)
		distance = RESYNC_DISTANCE;
	for (int i = 0; !size && i < RESYNC_ATTEMPTS && distance >= align; i++) {
		size = decode_up_to(code, site->address, distance, sizes, size_at);
		distance = (distance * 3 / 4) & ~(uint64_t)(align - 1);
	}
	return size ? size : shortest;
}
