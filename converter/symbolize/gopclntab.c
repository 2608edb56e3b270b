#include "symbolize/gopclntab.h"

#include "binary/go_module.h"
#include "symbolize/go_table.h"

static const struct warning_kind damaged_table = {
	.name = "damaged_gopclntab",
	.cause = "Go code may lack names or lines, for its table is damaged",
	.remedy = "supply the unstripped binary",
};

static const struct warning_kind unsupported_table = {
	.name = "unsupported_gopclntab",
	.cause = "Go code may lack names or lines, for only the tables of Go 1.18 to 1.27 are "
		 "supported",
	.remedy = "supply the unstripped binary",
};

bool gopclntab_answer(const struct symbol_context *context, struct binary *bin,
		      struct symbol_query *queries, size_t count)
{
	const struct go_module *module =
		symbol_queries_are_answered(queries, count) ? NULL : binary_go_module(bin);
	if (!module)
		return false;

	struct go_outcome outcome = { .is_damaged = !module->is_usable };
	for (size_t i = 0, end = 0; module->is_usable && i < module->section_count; i++) {
		const struct text_section *section = &module->sections[i];
		size_t first = end;

		while (first < count && queries[first].address < section->address.value)
			first++;
		end = first;
		while (end < count && queries[end].address - section->address.value <
					      section->end_offset - section->offset)
			end++;
		if (end > first)
			go_table_answer(
				&module->table,
				(struct elf_addr){ section->address.value - section->offset },
				context->arena, queries + first, end - first, &outcome);
	}
	if (outcome.is_damaged)
		warnings_add(context->warnings,
			     module->is_unsupported ? &unsupported_table : &damaged_table, "%s",
			     binary_info(bin)->path);
	return outcome.answered;
}
