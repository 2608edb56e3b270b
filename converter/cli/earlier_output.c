#include "cli/earlier_output.h"

#include <elf.h>
#include <string.h>

static bool is_report(struct span content)
{
	static const char start[] = "{\n  \"format\": \"" REPORT_FORMAT_NAME "\"";

	return content.size >= strlen(start) && !memcmp(content.data, start, strlen(start));
}

struct output_type earlier_output_type(struct span content, const char *path)
{
	if (is_report(content))
		return (struct output_type){ .kind = OUTPUT_REPORT };
	if (content.size >= SELFMAG && !memcmp(content.data, ELFMAG, SELFMAG))
		return (struct output_type){ .kind = OUTPUT_BINARY };

	const struct output_format *format = output_format_recognize(content, path);
	return (struct output_type){ format ? OUTPUT_PROFILE : OUTPUT_FOREIGN, format };
}
