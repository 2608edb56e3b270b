#include "cli/earlier_output.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/memory.h"
#include "base/text.h"

enum {
	EXAMINED_SIZE = 1 << 16,
	INFLATED_SIZE = 1024,
};

// Whether the bytes, which may stop anywhere, are fields of a Profile message.
static bool is_profile_message(struct span bytes)
{
	enum {
		VARINT = 0,
		DELIMITED = 2,
		LAST_TABLE_FIELD = 6,
		PERIOD_TYPE_FIELD = 11,
		COMMENT_FIELD = 13,
		LAST_FIELD = 15,
	};
	struct cursor in = cursor_over(bytes, false);
	size_t whole_fields = 0;

	while (in.left) {
		uint8_t tag = cursor_u8(&in);
		unsigned field = tag >> 3, type = tag & 7;
		bool is_delimited = field <= LAST_TABLE_FIELD || field == PERIOD_TYPE_FIELD ||
				    (field == COMMENT_FIELD && type == DELIMITED);
		if (!field || field > LAST_FIELD || type != (is_delimited ? DELIMITED : VARINT))
			return false;

		uint64_t value = cursor_uleb128(&in);
		if (is_delimited)
			cursor_skip(&in, value);
		whole_fields += !in.overrun;
	}
	return whole_fields > 1;
}

// libdeflate cannot stop after the first bytes; zlib can.
static bool is_pprof(struct span content)
{
	enum {
		GZIP_ONLY = 16
	};
	uint8_t start[INFLATED_SIZE];
	z_stream stream = { .next_in = content.data,
			    .avail_in = (uInt)content.size,
			    .next_out = start,
			    .avail_out = sizeof(start) };
	int result = inflateInit2(&stream, MAX_WBITS + GZIP_ONLY);

	if (result == Z_OK) {
		result = inflate(&stream, Z_SYNC_FLUSH);
		inflateEnd(&stream);
	}
	if (result == Z_MEM_ERROR)
		memory_note_failure();
	return is_profile_message((struct span){ start, stream.total_out });
}

static bool is_folded_line(const uint8_t *line, const uint8_t *end)
{
	const uint8_t *at = end;

	while (at > line && at[-1] >= '0' && at[-1] <= '9')
		at--;
	if (at == end)
		return false;
	if (at > line && at[-1] == '-')
		at--;
	return at - line > 1 && at[-1] == ' ' && !memchr(line, '\0', (size_t)(end - line));
}

// `head` is the part of `content` worth examining; a line may run on past it.
static bool is_folded(struct span content, struct span head, const char *name)
{
	const uint8_t *end = content.data + content.size;

	for (const uint8_t *line = head.data; line < head.data + head.size;) {
		const uint8_t *line_end = memchr(line, '\n', (size_t)(end - line));
		if (!line_end || !is_folded_line(line, line_end))
			return false;
		line = line_end + 1;
	}
	return memchr(head.data, ';', head.size) || text_ends_with(name, ".folded");
}

enum output_kind earlier_output_kind(struct span content, const char *name)
{
	static const char report_start[] = "{\n  \"format\": \"" REPORT_FORMAT_NAME "\"";
	struct span head = { content.data, MIN(content.size, EXAMINED_SIZE) };

	if (!head.size)
		return OUTPUT_FOREIGN;
	if (head.size >= strlen(report_start) &&
	    !memcmp(head.data, report_start, strlen(report_start)))
		return OUTPUT_REPORT;
	if (is_pprof(head))
		return OUTPUT_PPROF;
	return is_folded(content, head, name) ? OUTPUT_FOLDED : OUTPUT_FOREIGN;
}
