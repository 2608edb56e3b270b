#include "unwind/sample_registers.h"

int register_position(uint64_t mask, unsigned perf_index)
{
	if (perf_index >= 64 || !(mask >> perf_index & 1))
		return -1;
	return __builtin_popcountll(mask & ((UINT64_C(1) << perf_index) - 1));
}

static int dwarf_position(uint64_t mask, const struct p2p_arch *arch, unsigned dwarf)
{
	uint8_t slot = dwarf == P2P_NONE ? SLOT_NONE : arch_slot(arch, dwarf);

	return slot == SLOT_NONE ? -1 : register_position(mask, arch->registers[slot].perf);
}

struct register_layout register_layout_of(uint64_t mask, const struct p2p_arch *arch)
{
	return (struct register_layout){
		.arch = arch,
		.mask = mask,
		.pc = register_position(mask, arch->perf_pc),
		.sp = dwarf_position(mask, arch, arch->dwarf_sp),
		.fp = dwarf_position(mask, arch, arch->dwarf_fp),
		.link = dwarf_position(mask, arch, arch->dwarf_ra),
	};
}
