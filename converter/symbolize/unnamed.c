#include "symbolize/unnamed.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "binary/bounds.h"
#include "symbolize/names.h"

// The same in every run: without the folder, and whether or not the file was still there.
static struct span file_name_of(const char *path)
{
	const char *name = text_basename(path);
	size_t length = strlen(name);

	if (text_ends_with(name, DELETED_SUFFIX))
		length -= strlen(DELETED_SUFFIX);
	else if (*name == '[' && name[length - 1] == ']')
		return (struct span){ (const uint8_t *)name + 1, length - 2 };
	return (struct span){ (const uint8_t *)name, length };
}

static const struct source_frame *frame_for(struct span file, struct elf_addr start,
					    struct arena *arena)
{
	struct source_frame frame = { .file = "" };

	frame_set_names(&frame,
			arena_format(arena, "[%.*s+0x%" PRIx64 "]", (int)file.size,
				     (const char *)file.data, start.value),
			"");
	return arena_copy(arena, &frame, sizeof(frame));
}

size_t unnamed_functions_answer(struct binary *bin, const char *path, struct arena *arena,
				struct symbol_query *queries, size_t count)
{
	const struct span file = file_name_of(path);
	const struct source_frame *frame = NULL;
	struct elf_addr start = { 0 }, framed = { 0 }; // the function that `frame` is for
	uint64_t size = 0;
	size_t answered = 0;

	for (struct symbol_query *query = queries; query < queries + count; query++) {
		const struct elf_addr address = { query->address };

		if (query->frame_count || binary_segment_kind(bin, address) != SEGMENT_CODE)
			continue;
		if (address.value - start.value >= size &&
		    !binary_function_start(bin, address, &start, &size))
			continue;
		if (!frame || start.value != framed.value)
			frame = frame_for(file, start, arena);
		framed = start;
		query->frames = frame;
		query->frame_count = frame ? 1 : 0;
		answered += query->frame_count;
	}
	return answered;
}
