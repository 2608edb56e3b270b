#include "base/error.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"

struct error {
	char *message;
	bool is_usage;
};

static struct error no_memory = { .message = "out of memory" };

struct error *error_no_memory(void)
{
	return &no_memory;
}

PRINTF_LIKE(3, 0)
static struct error *compose(bool is_usage, const char *cause, const char *format,
			     va_list arguments)
{
	AUTO(free) char *head = memory_vformat(format, arguments);
	AUTO(free) struct error *err = memory_new(1, sizeof(*err));
	if (!head || !err)
		return &no_memory;

	err->is_usage = is_usage;
	err->message = cause ? memory_format("%s: %s", head, cause) : TAKE(head);
	return err->message ? TAKE(err) : &no_memory;
}

#define COMPOSE(is_usage, cause, format)                                              \
	({                                                                            \
		va_list arguments;                                                    \
		va_start(arguments, format);                                          \
		struct error *composed = compose(is_usage, cause, format, arguments); \
		va_end(arguments);                                                    \
		composed;                                                             \
	})

struct error *error_new(const char *format, ...)
{
	return COMPOSE(false, NULL, format);
}

struct error *error_usage(const char *format, ...)
{
	return COMPOSE(true, NULL, format);
}

struct error *error_system(int number, const char *format, ...)
{
	char buffer[128];
	const char *meaning = strerror_r(number, buffer, sizeof(buffer));

	if (number == ENOMEM)
		memory_note_failure();
	return COMPOSE(false, meaning, format);
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
	struct error *err = COMPOSE(cause->is_usage, cause->message, format);

	error_free(cause);
	return err;
}

const char *error_message(const struct error *err)
{
	return err->message;
}

bool error_is_usage(const struct error *err)
{
	return err->is_usage;
}

void error_free(struct error *err)
{
	if (!err || err == &no_memory)
		return;
	free(err->message);
	free(err);
}
