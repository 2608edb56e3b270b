#include "formats/format.h"

#include <stdio.h>
#include <string.h>

// The first is the default.
static const struct output_format *const formats[] = {
	&pprof_format,
	&folded_format,
	&autofdo_format,
};

const struct output_format *output_format_default(void)
{
	return formats[0];
}

const struct output_format *output_format_textual(void)
{
	size_t i = 0;

	while (formats[i]->is_binary && i + 1 < COUNT_OF(formats))
		i++;
	return formats[i];
}

const struct output_format *output_format_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (!strcmp(formats[i]->name, name))
			return formats[i];
	return NULL;
}

const struct output_format *output_format_recognize(struct span content, const char *path)
{
	for (size_t i = 0; content.size && i < COUNT_OF(formats); i++)
		if (formats[i]->recognize(content, path))
			return formats[i];
	return NULL;
}

const char *output_format_list(const char *default_note, char list[FORMAT_LIST_SIZE])
{
	snprintf(list, FORMAT_LIST_SIZE, "%s%s", formats[0]->name, default_note);
	for (size_t i = 1; i < COUNT_OF(formats); i++) {
		const size_t used = strlen(list);
		snprintf(list + used, FORMAT_LIST_SIZE - used, "%s%s",
			 i + 1 < COUNT_OF(formats) ? ", " : " or ", formats[i]->name);
	}
	return list;
}
