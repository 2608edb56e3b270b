#include "loader/descriptor.h"

#include <assert.h>
#include <string.h>

#include "base/text.h"

static_assert(offsetof(struct p2p_arch, size) == 0, "built plugins depend on this");

enum {
	REQUIRED_SIZE = offsetof(struct p2p_arch, mode_mask), // what follows is optional
	PERF_REGISTER_BITS = 64,
	MAX_MACHINE_NAMES = 64,
};

const struct p2p_register *descriptor_register(const struct p2p_arch *arch, unsigned dwarf)
{
	for (size_t i = 0; i < arch->register_count; i++)
		if (arch->registers[i].dwarf == dwarf)
			return &arch->registers[i];
	return NULL;
}

bool descriptor_runs_on(const struct p2p_arch *arch, const char *machine)
{
	for (const char *const *pattern = arch->recorded_on; *pattern; pattern++) {
		size_t length = strlen(*pattern);
		bool is_prefix = (*pattern)[length - 1] == '*';

		if (strncmp(*pattern, machine, is_prefix ? length - 1 : length + 1) == 0)
			return true;
	}
	return false;
}

static struct error *check_machines(const struct p2p_arch *arch)
{
	if (!arch->recorded_on || !arch->recorded_on[0])
		return error_new("recorded_on names no machine");
	for (size_t i = 0; arch->recorded_on[i]; i++) {
		if (i == MAX_MACHINE_NAMES)
			return error_new("recorded_on has more than %d names", MAX_MACHINE_NAMES);
		if (!arch->recorded_on[i][0] || !text_is_plain(arch->recorded_on[i]))
			return error_new("recorded_on[%zu] is empty or not text", i);
	}
	if (!arch->elf_machine)
		return error_new("elf_machine is 0");
	if (arch->elf_flags & ~arch->elf_flags_mask)
		return error_new("elf_flags has bits outside elf_flags_mask");
	return NULL;
}

static struct error *check_addresses(const struct p2p_arch *arch)
{
	unsigned align = arch->insn_align;

	if (arch->word_size != 4 && arch->word_size != 8)
		return error_new("word_size is %u, not 4 or 8", arch->word_size);
	if (!align || (align & (align - 1)) || align > P2P_MAX_CALL_SIZE)
		return error_new("insn_align is %u, not a power of two up to %d", align,
				 P2P_MAX_CALL_SIZE);
	if (arch->slot_size != arch->word_size && arch->slot_size != 8)
		return error_new("slot_size is %u, not 8 or the word size", arch->slot_size);
	if (arch->usual_call_size % align || arch->usual_call_size > P2P_MAX_CALL_SIZE)
		return error_new("usual_call_size is %u, not a multiple of insn_align up to %d",
				 arch->usual_call_size, P2P_MAX_CALL_SIZE);
	if (arch->mode_mask >= align)
		return error_new("mode_mask %#x has bits that an instruction's address needs",
				 arch->mode_mask);
	if (arch->sp_from_cfa % arch->word_size)
		return error_new("sp_from_cfa is %d, not a whole number of words",
				 arch->sp_from_cfa);
	for (size_t i = 0; i < COUNT_OF(arch->address_bits); i++)
		if (arch->address_bits[i] >= arch->word_size * 8)
			return error_new("address_bits[%zu] is %u, which leaves no signature", i,
					 arch->address_bits[i]);
	return NULL;
}

static struct error *check_register_table(const struct p2p_arch *arch)
{
	uint64_t perf_bits = 0;

	if (!arch->registers || !arch->register_count)
		return error_new("it lists no registers");
	if (arch->register_count > P2P_MAX_REGISTERS)
		return error_new("register_count is %u, and the limit is %d", arch->register_count,
				 P2P_MAX_REGISTERS);
	for (size_t i = 0; i < arch->register_count; i++) {
		const struct p2p_register *reg = &arch->registers[i];

		if (reg->dwarf >= P2P_CFA)
			return error_new("registers[%zu] has no DWARF number", i);
		if (descriptor_register(arch, reg->dwarf) != reg)
			return error_new("DWARF register %u is listed twice", reg->dwarf);
		if (reg->perf == P2P_NONE)
			continue;
		if (reg->perf >= PERF_REGISTER_BITS)
			return error_new("registers[%zu] has perf bit %u, which is out of range", i,
					 reg->perf);
		if (perf_bits >> reg->perf & 1)
			return error_new("perf bit %u is listed twice", reg->perf);
		perf_bits |= UINT64_C(1) << reg->perf;
	}
	return NULL;
}

static struct error *check_register_roles(const struct p2p_arch *arch)
{
	const struct p2p_register *sp = descriptor_register(arch, arch->dwarf_sp);

	if (arch->perf_pc >= PERF_REGISTER_BITS)
		return error_new("perf_pc is %u, which is out of range", arch->perf_pc);
	if (!sp)
		return error_new("dwarf_sp is %u, which is not among its registers",
				 arch->dwarf_sp);
	if (sp->perf == P2P_NONE || sp->perf == arch->perf_pc)
		return error_new("the stack pointer has no perf bit of its own");
	if (arch->dwarf_fp != P2P_NONE && !descriptor_register(arch, arch->dwarf_fp))
		return error_new("dwarf_fp is %u, which is not among its registers",
				 arch->dwarf_fp);
	if (arch->dwarf_ra != P2P_NONE && !descriptor_register(arch, arch->dwarf_ra))
		return error_new("dwarf_ra is %u, which is not among its registers",
				 arch->dwarf_ra);
	if (arch->dwarf_fp == arch->dwarf_sp || arch->dwarf_ra == arch->dwarf_sp ||
	    (arch->dwarf_ra == arch->dwarf_fp && arch->dwarf_ra != P2P_NONE))
		return error_new("dwarf_sp, dwarf_fp and dwarf_ra must differ");
	return NULL;
}

static struct error *check_members(const struct p2p_arch *arch)
{
	TRY(check_machines(arch));
	TRY(check_addresses(arch));
	TRY(check_register_table(arch));
	return check_register_roles(arch);
}

// The struct only grows by appending. An older plugin's is shorter, and what it lacks becomes zero,
// which means absent. A newer one's is cut, unless `needs_version` says that the rest matters.
struct error *descriptor_import(const struct p2p_arch *offered, struct p2p_arch *ret)
{
	size_t size = offered->size;
	bool cuts_a_hook = size > offsetof(struct p2p_arch, call_size) && size % sizeof(void *);

	if (size < REQUIRED_SIZE || cuts_a_hook)
		return error_new("a descriptor's size is %zu: set it to sizeof(struct p2p_arch)",
				 size);
	if (offered->needs_version > P2P_VERSION)
		return error_new("it needs version %u of the plugin interface, and this perf2pprof "
				 "has version %d",
				 offered->needs_version, P2P_VERSION);

	memset(ret, 0, sizeof(*ret));
	memcpy(ret, offered, MIN(size, sizeof(*ret)));
	ret->size = sizeof(*ret);
	ret->slot_size = ret->slot_size ?: ret->word_size;
	ret->usual_call_size = ret->usual_call_size ?: ret->insn_align;
	if (!ret->name || !ret->name[0] || !text_is_plain(ret->name))
		return error_new("a descriptor's name is missing or not text");

	struct error *err = check_members(ret);
	return err ? error_wrap(err, "%s", ret->name) : NULL;
}
