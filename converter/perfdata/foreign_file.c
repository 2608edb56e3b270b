#include "perfdata/foreign_file.h"

#include "perfdata/byte_source.h"

#define COMPRESSED_WITH(tool) \
	"it is compressed with " tool ", which is not supported: pipe it in through " tool " -dc"
#define ARCHIVE(kind, command) \
	"it is a " kind " archive: unpack it with " command ", and name the recording inside"

enum {
	SIMPLEPERF_HEADER_SIZE = 104
};

static const struct {
	size_t offset;
	const char *magic, *message;
} formats[] = {
	{ 257, "ustar", ARCHIVE("tar", "tar -xf") },
	{ 0, "PK\3\4", ARCHIVE("zip", "unzip") },
	{ 0, "7z\xbc\xaf", ARCHIVE("7z", "7z x") },
	{ 0, "BZh", COMPRESSED_WITH("bzip2") },
	{ 0, "\4\"M\x18", COMPRESSED_WITH("lz4") },
	{ 0, "LZIP", COMPRESSED_WITH("lzip") },
	{ 0, "\x89LZO", COMPRESSED_WITH("lzop") },
	{ 0, "\x1f\x9d",
	  "it is compressed with compress, which is not supported: pipe it in through zcat" },
	{ 0, "SIMPLEPERF",
	  "it is the output of simpleperf report-sample: give the perf.data that it was made "
	  "from" },
};

// simpleperf leaves room for its header, and writes that last.
static bool has_blank_header(struct span start)
{
	static const uint8_t blank[SIMPLEPERF_HEADER_SIZE];

	return span_holds(start, sizeof(blank), sizeof(uint64_t)) &&
	       !memcmp(start.data, blank, sizeof(blank)) &&
	       load_u64(start.data + sizeof(blank), false); // the first event's id
}

struct error *foreign_file_error(struct span start)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		const struct cursor in = cursor_at(start, formats[i].offset, false);

		if (span_starts_with((struct span){ in.at, in.left }, formats[i].magic))
			return error_new("%s", formats[i].message);
	}
	if (has_blank_header(start))
		return error_new("its header is blank, as simpleperf leaves it until it ends: let "
				 "that finish, or stop it with Ctrl-C");
	if (byte_source_is_packed(start))
		return error_new("it is compressed twice: unpack it once first");
	return error_new("it is not a perf recording");
}
