#include "naming/stored_names.h"

#include "symbolize/names.h"

static const struct source_frame *frame_of(enum stored_kind kind, const char *name,
					   struct arena *arena)
{
	struct source_frame frame = { .file = "" };

	if (kind == STORED_KERNEL || kind == STORED_MODULE)
		return frame_new_verbatim(
			arena, (struct span){ (const uint8_t *)name, strcspn(name, " ") });
	if (kind == STORED_ELF)
		frame_name_from_symbol(&frame, name, arena);
	else // the dots in a Java method's name are no suffixes
		frame_set_names(&frame, name, name);
	return arena_copy(arena, &frame, sizeof(frame));
}

bool stored_names_answer(const struct stored_file *file, uint64_t shift, struct arena *arena,
			 struct symbol_query *queries, size_t count)
{
	const struct stored_symbol *named = NULL; // the one that `frame` is for
	const struct source_frame *frame = NULL;

	for (struct symbol_query *query = queries; file && query < queries + count; query++) {
		const struct stored_symbol *symbol = stored_symbol_at(file, query->address + shift);
		if (query->frame_count || !symbol)
			continue;

		if (symbol != named)
			frame = frame_of(file->kind, symbol->name, arena);
		named = symbol;
		query->frames = frame;
		query->frame_count = frame ? 1 : 0;
	}
	return named;
}

bool stored_names_answer_kernel(const struct stored_files *files, const struct kallsyms *list,
				struct arena *arena, struct symbol_query *queries, size_t count)
{
	const bool has_named = stored_names_answer(files->kernel, 0, arena, queries, count);

	return (list->has_addresses &&
		kallsyms_answer(list, KALLSYMS_ANY_MODULE, 0, arena, queries, count)) ||
	       has_named;
}
