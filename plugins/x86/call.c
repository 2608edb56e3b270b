// Finding the call that ends at a return address.
#include "x86.h"

enum {
	DIRECT_CALL = 0xe8,
	GROUP_5 = 0xff,
	GROUP_5_CALL = 2, // in ModRM's reg field
};

static unsigned size_at_64(const struct p2p_code *code, uint64_t address)
{
	return x86_size_at(&x86_64_arch, code, address);
}

static unsigned size_at_32(const struct p2p_code *code, uint64_t address)
{
	return x86_size_at(&i386_arch, code, address);
}

// The size of the call at `address` if it has no prefix; otherwise 0.
//     e8 | 32-bit distance
//     ff | ModRM | SIB, if ModRM's low bits are 4 | 0, 1 or 4 bytes of displacement
static unsigned bare_call_size(const struct p2p_code *code, uint64_t address)
{
	uint32_t opcode = p2p_code_u8(code, address);

	if (opcode != GROUP_5)
		return opcode == DIRECT_CALL ? 5 : 0;

	uint32_t modrm = p2p_code_u8(code, address + 1);
	uint32_t mod = p2p_bits(modrm, 7, 6);
	if (p2p_bits(modrm, 5, 3) != GROUP_5_CALL)
		return 0;
	if (mod == 3)
		return 2;

	bool has_sib = p2p_bits(modrm, 2, 0) == 4;
	uint32_t base = p2p_bits(has_sib ? p2p_code_u8(code, address + 2) : modrm, 2, 0);
	unsigned displacement = mod == 1 ? 1 : mod == 2 || base == 5 ? 4 : 0;
	return (has_sib ? 3 : 2) + displacement;
}

static bool is_prefix(const struct p2p_arch *arch, uint32_t byte)
{
	switch (byte) {
	case 0x26: // segments; 0x3e is also notrack
	case 0x2e:
	case 0x36:
	case 0x3e:
	case 0x64:
	case 0x65:
	case 0x66: // sizes, with which linkers pad a relaxed call
	case 0x67:
	case 0xf2: // bnd
		return true;
	default:
		return arch->word_size == 8 && (byte & 0xf0) == 0x40; // REX
	}
}

// Collects every size at which the bytes could be a call, with any run of prefixes before it.
uint32_t x86_call_size(const struct p2p_arch *arch, const struct p2p_site *site)
{
	struct p2p_code code;
	uint32_t sizes = 0;

	if (!p2p_code_open(site->image, site->address - 1, &code))
		return 0;
	for (unsigned size = 2; size <= ZYDIS_MAX_INSTRUCTION_LENGTH; size++) {
		uint64_t start = site->address - size;

		if (bare_call_size(&code, start) == size ||
		    (p2p_bit(sizes, size - 1) && is_prefix(arch, p2p_code_u8(&code, start))))
			sizes |= UINT32_C(1) << size;
	}
	return p2p_calls_choose_size(&code, site, sizes, 1,
				     arch->word_size == 8 ? size_at_64 : size_at_32);
}
