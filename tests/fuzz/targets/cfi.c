// .eh_frame, its header and .debug_frame, the rows that they give, and DWARF expressions.
#include "binary/cfi_index.h"
#include "harness.h"
#include "unwind/cfi_row.h"
#include "unwind/expression.h"

enum {
	CHOICE_EH_FRAME = 1 << 0,
	CHOICE_BIG_ENDIAN = 1 << 1,
	CHOICE_EXPRESSION = 1 << 2, // the section is one expression
	MAX_ENTRIES = 16,
	STEPS = 2000,
};

static bool all_is_code(void *context, struct elf_addr address)
{
	(void)context, (void)address;
	return true;
}

static void evaluate(const struct p2p_arch *arch, const struct cfi_section *section,
		     struct span code)
{
	const struct stack_dump dump = {
		.bytes = section->bytes,
		.word_mask = UINT64_MAX >> (64 - 8 * section->word_size),
		.slot_size = section->word_size,
		.big_endian = section->big_endian,
	};
	struct registers registers = { 0 };
	struct expression_scope scope = { arch, &dump, &registers, STEPS };
	uint64_t value, initial = 8;

	for (uint8_t slot = 1; slot < arch->register_count; slot++)
		registers_write(&registers, slot, slot);
	expression_evaluate(&scope, code, code.size % 2 ? &initial : NULL, &value);
}

static void check_place(const struct p2p_arch *arch, const struct fde *fde,
			const struct place *place)
{
	if (place->kind == PLACE_IS_EXPRESSION || place->kind == PLACE_AT_EXPRESSION)
		evaluate(arch, fde->section,
			 (struct span){ place->expression, (size_t)place->offset });
}

static void look_up(const struct cfi_index *index, const struct p2p_arch *arch,
		    struct elf_addr address)
{
	struct fde fde;
	struct rule rule;
	struct p2p_rule stated = { 0 };
	struct elf_addr row_start;

	if (!cfi_index_find(index, address, &fde) ||
	    !cfi_row(&fde, arch, address, &rule, &row_start))
		return;
	REQUIRE(rule.saved_count <= arch->register_count);
	check_place(arch, &fde, &rule.cfa);
	check_place(arch, &fde, &rule.return_address);
	for (size_t i = 0; i < rule.saved_count; i++) {
		REQUIRE(rule.saved[i].target < arch->register_count);
		check_place(arch, &fde, &rule.saved[i]);
	}
	rule_shorten(arch, &rule);
	rule_for_plugin(arch, &rule, &stated);
}

void fuzz_one(struct cursor *in)
{
	const struct p2p_arch *arch = fuzz_choose_arch(in);
	const uint8_t choices = cursor_u8(in);
	if (!arch)
		return;

	struct cfi_section section = { .is_eh_frame = choices & CHOICE_EH_FRAME,
				       .big_endian = choices & CHOICE_BIG_ENDIAN,
				       .word_size = (uint8_t)arch->word_size };
	SCOPED(cfi_index_release)
	struct cfi_index index = { .section = section, .header = section };

	index.header.address.value = cursor_u64(in);
	index.section.address.value = cursor_u64(in);
	index.header.bytes = cursor_span(in, cursor_u8(in));
	index.section.bytes = cursor_span(in, in->left);
	if (choices & CHOICE_EXPRESSION) {
		evaluate(arch, &index.section, index.section.bytes);
		return;
	}
	REQUIRE(cfi_index_build(&index, all_is_code, NULL));

	uint64_t offset = 0;
	for (size_t i = 0; i < MAX_ENTRIES; i++) {
		struct fde fde;

		if (cfi_read_entry(&index.section, &offset, &fde) != CFI_FDE)
			continue;
		look_up(&index, arch, (struct elf_addr){ fde.start.value + fde.size / 2 });
		look_up(&index, arch, (struct elf_addr){ fde.start.value + fde.size - 1 });
	}
}
