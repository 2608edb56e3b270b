// Every number that a built plugin depends on. Lines may be added here, but never changed.
#include <assert.h>
#include <perf2pprof/plugin.h>

// Offsets are those of 64-bit machines; a member's order and size fix its offset on the others.
#define PIN(type, member, offset, size)                                                   \
	static_assert(sizeof(void *) != 8 ||                                              \
			      (offsetof(struct type, member) == (offset) &&               \
			       sizeof(__typeof__(((struct type *)0)->member)) == (size)), \
		      #type "." #member " has moved")
// For the structs that may not grow.
#define PIN_SIZE(type, size)                                                \
	static_assert(sizeof(void *) != 8 || sizeof(struct type) == (size), \
		      #type " has changed its size")
#define PIN_VALUE(name, value) static_assert((name) == (value), #name " has changed")

PIN(p2p_span, data, 0, 8);
PIN(p2p_span, address, 8, 8);
PIN(p2p_span, size, 16, 8);
PIN_SIZE(p2p_span, 24);

PIN(p2p_symbol, name, 0, 8);
PIN(p2p_symbol, address, 8, 8);
PIN(p2p_symbol, size, 16, 8);
PIN(p2p_symbol, mode, 24, 4);
PIN(p2p_symbol, type, 28, 1);
PIN(p2p_symbol, other, 29, 1);
PIN_SIZE(p2p_symbol, 32);

PIN(p2p_image, size, 0, 4);
PIN(p2p_image, flags, 4, 4);
PIN(p2p_image, elf_flags, 8, 4);
PIN(p2p_image, host, 16, 8);
PIN(p2p_image, bytes_at, 24, 8);
PIN(p2p_image, segment, 32, 8);
PIN(p2p_image, section, 40, 8);
PIN(p2p_image, function_at, 48, 8);

PIN(p2p_site, size, 0, 4);
PIN(p2p_site, flags, 4, 4);
PIN(p2p_site, image, 8, 8);
PIN(p2p_site, address, 16, 8);
PIN(p2p_site, known_start, 24, 8);
PIN(p2p_site, mode, 32, 4);

PIN(p2p_value, how, 0, 2);
PIN(p2p_value, base, 2, 2);
PIN(p2p_value, offset, 4, 4);
PIN_SIZE(p2p_value, 8);

PIN(p2p_saved, dwarf, 0, 2);
PIN(p2p_saved, value, 4, 8);
PIN_SIZE(p2p_saved, 12);

PIN(p2p_rule, flags, 0, 4);
PIN(p2p_rule, cfa, 4, 8);
PIN(p2p_rule, return_address, 12, 8);
PIN(p2p_rule, saved_count, 20, 4);
PIN(p2p_rule, saved, 24, 768);
PIN_SIZE(p2p_rule, 792);

PIN(p2p_chain, size, 0, 4);
PIN(p2p_chain, flags, 4, 4);
PIN(p2p_chain, leaf, 8, 8);
PIN(p2p_chain, leaf_rule, 16, 8);
PIN(p2p_chain, load_bias, 24, 8);
PIN(p2p_chain, link, 32, 8);
PIN(p2p_chain, addresses, 40, 8);
PIN(p2p_chain, count, 48, 4);
PIN(p2p_chain, capacity, 52, 4);

PIN(p2p_stub, kind, 0, 4);
PIN(p2p_stub, target, 8, 8);
PIN_SIZE(p2p_stub, 16);

PIN(p2p_instruction, flow, 0, 4);
PIN(p2p_instruction, size, 4, 4);
PIN_SIZE(p2p_instruction, 8);

PIN(p2p_decoded, flow, 0, 4);
PIN(p2p_decoded, size, 4, 4);
PIN(p2p_decoded, target, 8, 8);
PIN(p2p_decoded, is_conditional, 16, 1);
PIN_SIZE(p2p_decoded, 24);

PIN(p2p_register, perf, 0, 2);
PIN(p2p_register, dwarf, 2, 2);
PIN_SIZE(p2p_register, 4);

PIN(p2p_arch, size, 0, 4);
PIN(p2p_arch, needs_version, 4, 4);
PIN(p2p_arch, name, 8, 8);
PIN(p2p_arch, recorded_on, 16, 8);
PIN(p2p_arch, elf_machine, 24, 2);
PIN(p2p_arch, word_size, 26, 2);
PIN(p2p_arch, insn_align, 28, 2);
PIN(p2p_arch, register_count, 30, 2);
PIN(p2p_arch, registers, 32, 8);
PIN(p2p_arch, perf_pc, 40, 2);
PIN(p2p_arch, dwarf_sp, 42, 2);
PIN(p2p_arch, dwarf_fp, 44, 2);
PIN(p2p_arch, dwarf_ra, 46, 2);
PIN(p2p_arch, sp_from_cfa, 48, 4);
PIN(p2p_arch, mode_mask, 52, 4);
PIN(p2p_arch, address_bits, 56, 8);
PIN(p2p_arch, call_size, 64, 8);
PIN(p2p_arch, override_rule, 72, 8);
PIN(p2p_arch, fallback_rule, 80, 8);
PIN(p2p_arch, repair_chain, 88, 8);
PIN(p2p_arch, adjust_symbol, 96, 8);
PIN(p2p_arch, find_stub, 104, 8);
PIN(p2p_arch, instruction_at, 112, 8);
PIN(p2p_arch, clone_result, 120, 8);
PIN(p2p_arch, only_caller, 128, 8);
PIN(p2p_arch, function_start, 136, 8);
PIN(p2p_arch, function_end, 144, 8);
PIN(p2p_arch, elf_flags_mask, 152, 4);
PIN(p2p_arch, elf_flags, 156, 4);
PIN(p2p_arch, slot_size, 160, 2);
PIN(p2p_arch, usual_call_size, 162, 2);
PIN(p2p_arch, loses_frame_pointer, 168, 8);
PIN(p2p_arch, call_target, 176, 8);
PIN(p2p_arch, correct_cfi, 184, 8);
PIN(p2p_arch, flags, 192, 4);
PIN(p2p_arch, decode, 200, 8);

PIN_VALUE(P2P_MAX_REGISTERS, 64);
PIN_VALUE(P2P_MAX_CALL_SIZE, 32);
PIN_VALUE(P2P_NONE, 0xffff);
PIN_VALUE(P2P_CFA, 0xfffe);
PIN_VALUE(P2P_IMAGE_BIG_ENDIAN, 1);
PIN_VALUE(P2P_IMAGE_VDSO, 2);
PIN_VALUE(P2P_IMAGE_NO_FILE, 4);
PIN_VALUE(P2P_SITE_INTERRUPTED, 1);
PIN_VALUE(P2P_SITE_HAS_CFI, 2);
PIN_VALUE(P2P_UNDEFINED, 0);
PIN_VALUE(P2P_IS, 1);
PIN_VALUE(P2P_AT, 2);
PIN_VALUE(P2P_RULE_SIGNAL, 1);
PIN_VALUE(P2P_RULE_GUESS, 2);
PIN_VALUE(P2P_RULE_LOST, 4);
PIN_VALUE(P2P_CHAIN_KERNEL, 1);
PIN_VALUE(P2P_CHAIN_HAS_LINK, 2);
PIN_VALUE(P2P_CHAIN_AFTER_KERNEL, 4);
PIN_VALUE(P2P_STUB_SLOT, 1);
PIN_VALUE(P2P_STUB_INDEX, 2);
PIN_VALUE(P2P_STUB_SYMBOL, 3);
PIN_VALUE(P2P_FLOW_NEXT, 1);
PIN_VALUE(P2P_FLOW_JUMP, 2);
PIN_VALUE(P2P_FLOW_CALL, 3);
PIN_VALUE(P2P_FLOW_RETURN, 4);
PIN_VALUE(P2P_TARGET_UNKNOWN, 0);
PIN_VALUE(P2P_TARGET_CALLEE, 1);
PIN_VALUE(P2P_TARGET_OTHER, 2);
PIN_VALUE(P2P_ARCH_USER_CHAINS, 1);
