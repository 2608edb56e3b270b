// pprof's own format: a Profile message of profile.proto, gzipped.
#define ZLIB_CONST
#include <zlib.h>

#include "base/memory.h"
#include "formats/format.h"
#include "formats/pprof_writer.h"

// Whether the bytes, which may stop anywhere, are fields of a Profile message. The numbers are
// those of profile.proto; `comment` is repeated, so it may be packed or not.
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

static bool pprof_recognize(struct span content, const char *path)
{
	enum {
		GZIP_ONLY = 16, // added to zlib's window bits
		INFLATED_SIZE = 1024,
	};
	uint8_t start[INFLATED_SIZE];
	z_stream stream = { .next_in = content.data,
			    .avail_in = (uInt)MIN(content.size, FORMAT_EXAMINED_SIZE),
			    .next_out = start,
			    .avail_out = sizeof(start) };
	int result = inflateInit2(&stream, MAX_WBITS + GZIP_ONLY);

	(void)path;
	if (result == Z_OK) {
		result = inflate(&stream, Z_SYNC_FLUSH);
		inflateEnd(&stream);
	}
	if (result == Z_MEM_ERROR)
		memory_note_failure();
	return is_profile_message((struct span){ start, stream.total_out });
}

const struct output_format pprof_format = {
	.name = "pprof",
	.extension = ".pb.gz",
	.is_binary = true,
	.write = pprof_write,
	.recognize = pprof_recognize,
};
