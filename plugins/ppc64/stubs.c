// Call stubs. Linkers put them among ordinary code, so they are known by their instructions:
//
//	std r2,24(r1); addis r12,r2,HIGH; ld r12,LOW(r12); mtctr r12; bctr
//
// The first two are optional. ELFv1 goes through r11, and loads r2 before it jumps. Code without a
// TOC has "pld r12,OFFSET" instead.
#include "ppc64.h"

enum {
	TOC_BIAS = 0x8000,
	MAX_WORDS_BEFORE_MTCTR = 4,
	MAX_WORDS_AFTER_MTCTR = 6,
};

static const uint32_t mtctr_r12 = 0x7d8903a6, bctr = 0x4e800420;

// Linkers store the TOC pointer in the first word of .got, where a relocation may replace it.
static bool find_toc(const struct p2p_image *image, uint64_t *ret)
{
	struct p2p_code got = { .big_endian = image->flags & P2P_IMAGE_BIG_ENDIAN };

	if (!image->section(image, ".got", &got.span))
		return false;

	uint64_t stored = p2p_code_number(&got, got.span.address, 8);
	uint64_t usual = got.span.address + TOC_BIAS;
	*ret = usual - stored < TOC_BIAS ? stored : usual;
	return true;
}

static bool ends_stub(uint32_t insn)
{
	return insn == bctr || insn >> 26 == 18; // or a plain branch, in a thread-safe ELFv1 stub
}

// Looks at `count` words, `stride` bytes apart, as far as the end of a stub.
static bool scan_for_mtctr(const struct p2p_code *code, uint64_t address, int stride,
			   unsigned count, uint64_t *ret)
{
	for (*ret = address; count && !ends_stub(p2p_code_u32(code, *ret)); count--) {
		if (p2p_code_u32(code, *ret) == mtctr_r12)
			return true;
		*ret = p2p_displace(*ret, stride);
	}
	return false;
}

// The mtctr of the stub that `address` may be in.
static bool find_mtctr(const struct p2p_code *code, uint64_t address, uint64_t *ret)
{
	return scan_for_mtctr(code, address, 4, MAX_WORDS_BEFORE_MTCTR + 1, ret) ||
	       scan_for_mtctr(code, address - 4, -4, MAX_WORDS_AFTER_MTCTR, ret);
}

// Reads the instructions before `mtctr`, and gives the address of the first in `start`.
static bool find_slot(const struct p2p_image *image, const struct p2p_code *code, uint64_t mtctr,
		      uint64_t *start, uint64_t *slot)
{
	uint64_t at = mtctr - 4;

	if ((p2p_code_u32(code, at) & 0xffff0000) == 0x396b0000) // addi r11,r11
		at -= 4;

	uint32_t load = p2p_code_u32(code, at), before = p2p_code_u32(code, at - 4);
	if ((load & 0xffff0000) == 0xe5800000 && (before & 0xfffc0000) == 0x04100000) { // pld
		*start = at - 4;
		*slot = p2p_displace(*start,
				     p2p_sign_extend((uint64_t)p2p_bits(before, 17, 0) << 16 |
							     p2p_bits(load, 15, 0),
						     34));
		return true;
	}
	if ((load & 0xffe00003) != 0xe9800000 || !find_toc(image, slot)) // ld r12
		return false;

	uint32_t base = p2p_bits(load, 20, 16);
	*slot = p2p_displace(*slot, p2p_sign_extend(load, 16));
	*start = at;
	if (base == PPC_TOC)
		return true;
	*slot = p2p_displace(*slot, p2p_sign_extend(before, 16) * 0x10000);
	*start = at - 4;
	return (before & 0xffff0000) == (0x3c020000 | base << 21); // addis BASE,r2
}

bool ppc_find_stub(const struct p2p_image *image, uint64_t address, struct p2p_stub *ret)
{
	struct p2p_symbol function;
	struct p2p_code code;
	uint64_t mtctr, start, slot;

	address &= ~UINT64_C(3);
	if (!p2p_code_open(image, address, &code) || !find_mtctr(&code, address, &mtctr) ||
	    !find_slot(image, &code, mtctr, &start, &slot))
		return false;
	if ((p2p_code_u32(&code, start - 4) & 0xffffffc7) == 0xf8410000) // std r2,24(r1) or 40(r1)
		start -= 4;

	// A function may hold the same instructions, but it goes on to a call, or has a symbol.
	uint32_t after = p2p_code_u32(&code, mtctr + 4);
	bool jumps = after == bctr || (after & 0xffe00003) == 0xe8400000 || // ld r2
		     (after & 0xffe00003) == 0xe9600000 ||		    // ld r11
		     (after & 0xffe007fe) == 0x7d800278;		    // xor from r12
	if (address < start || !jumps ||
	    (image->function_at(image, address, &function) && function.size &&
	     function.address != start && address - function.address < function.size &&
	     function.address + function.size > mtctr + 4))
		return false;
	*ret = (struct p2p_stub){ P2P_STUB_SLOT, slot };
	return true;
}
