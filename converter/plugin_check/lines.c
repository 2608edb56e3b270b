#include "plugin_check/lines.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#include "base/io.h"
#include "base/text.h"

DEFINE_AUTO(fclose, FILE)

struct error *lines_visit(const char *path, line_visitor *visit, void *context)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	AUTO(fclose) FILE *opened = is_standard_stream(path) ? NULL : fopen(path, "re");
	FILE *in = is_standard_stream(path) ? stdin : opened;
	char line[LINE_SIZE];

	if (!in)
		return error_system(errno, "%s", path);
	for (size_t number = 1; !feof(in); number++) {
		size_t length = 0;

		for (int c; (c = getc_unlocked(in)) != EOF && c != '\n';) {
			if (!c)
				return error_new("%s: it is not plain text", path);
			if (length < sizeof(line) - 1)
				line[length++] = (char)c;
		}
		if (ferror(in))
			return error_system(errno, "%s", path);
		while (length && isspace((unsigned char)line[length - 1]))
			length--;
		line[length] = '\0';

		const bool has_mark = text_starts_with(line, byte_order_mark);
		struct error *err =
			visit(context, has_mark ? line + sizeof(byte_order_mark) - 1 : line);
		if (err)
			return error_wrap(err, "%s, line %zu", path, number);
	}
	return NULL;
}

void line_collapse_blanks(char *line)
{
	char *out = line;

	for (const char *in = line; *in; in++) {
		if (!isblank((unsigned char)*in))
			*out++ = *in;
		else if (out > line && out[-1] != ' ')
			*out++ = ' ';
	}
	*out = '\0';
}
