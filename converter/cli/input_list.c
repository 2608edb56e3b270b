#include "cli/input_list.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/io.h"

static struct error *check_kind(struct span text)
{
	if (span_starts_with(text, "PERFILE2") || span_starts_with(text, "2ELIFREP"))
		return error_new("a recording, not a list of paths: give it without --files-from");
	if (span_starts_with(text, "\xff\xfe") || span_starts_with(text, "\xfe\xff"))
		return error_new("the list is in UTF-16: save it as UTF-8");
	return NULL;
}

struct error *input_list_parse(struct span text, struct arena *arena, struct string_list *paths)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";

	if (!text.size)
		return NULL;
	TRY(check_kind(text));
	char *at = arena_copy(arena, text.data, text.size);
	if (!at)
		return error_no_memory();

	const char *end = at + text.size;
	bool has_lines = strlen(at) == text.size;
	for (size_t length; at < end; at += length + 1) {
		// Lists that were joined have a mark before each part.
		if (!strncmp(at, byte_order_mark, strlen(byte_order_mark)))
			at += strlen(byte_order_mark);
		length = strcspn(at, has_lines ? "\r\n" : "");
		if (length >= PATH_MAX)
			return error_limit("a path in the list is over %d bytes long",
					   PATH_MAX - 1);
		at[length] = '\0';
		for (size_t i = length; has_lines && i && isblank((unsigned char)at[i - 1]); i--)
			at[i - 1] = '\0';
		if (at[strspn(at, " \t\r\n")] && !ARRAY_PUSH(paths, at))
			return error_no_memory();
	}
	return NULL;
}

static struct error *read_all(int fd, struct buffer *text)
{
	enum {
		STEP = 1 << 16
	};

	for (size_t got = STEP; got == STEP;) {
		if (!ARRAY_RESERVE(text, text->count + STEP))
			return error_no_memory();

		int problem = io_read(fd, text->items + text->count, STEP, &got);
		if (problem)
			return error_system(problem, "cannot read the list");
		text->count += got;
		TRY(check_kind(buffer_span(text)));
		if (text->count > MAX_INPUT_LIST_SIZE)
			return error_limit("the list is over the limit of %d MiB",
					   MAX_INPUT_LIST_SIZE >> 20);
	}
	return NULL;
}

struct error *input_list_read(const char *path, struct arena *arena, struct string_list *paths)
{
	bool is_piped = is_standard_stream(path);
	int fd = is_piped ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return error_system(errno, "--files-from %s", path);

	SCOPED(buffer_release) struct buffer text = { 0 };
	struct error *err = read_all(fd, &text);
	if (!is_piped)
		close(fd);
	if (!err)
		err = input_list_parse(buffer_span(&text), arena, paths);
	return err ? error_wrap(err, "--files-from %s", path) : NULL;
}
