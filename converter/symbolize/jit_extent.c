#include "symbolize/jit_extent.h"

#include "symbolize/fields.h"
#include "symbolize/jit_files.h"

// Damage is left for the naming to report.
struct extent jit_extent_of_map(const struct symbol_context *context, uint32_t pid,
				struct extent within)
{
	SCOPED(mapped_file_close) struct mapped_file file;
	struct extent hull = { 0 };

	if (jit_file_open_map(context, pid, &file))
		return hull;

	const uint8_t line_end = line_end_of(file.bytes);
	const uint8_t *resident = file.bytes.data;
	for (struct cursor text = cursor_over(file.bytes, false); text.left;) {
		struct cursor in = fields_of(line_take(&text, line_end));
		const uint64_t start = field_hex(&in), size = field_hex(&in);
		const struct extent named = { start, saturating_add(start, size) };

		if (!in.overrun)
			hull = extent_hull(hull, extent_overlap(named, within));
		if (text.at - resident >= RESIDENCY_UNIT) {
			mapped_file_evict(&file,
					  (struct span){ resident, (size_t)(text.at - resident) });
			resident = text.at;
		}
	}
	return hull;
}
