#include "base/error.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/memory.h"

struct error {
	char *message;
	enum error_code code;
};

static char no_memory_message[128] = "out of memory";
static struct error no_memory = { no_memory_message, ERROR_SHORTAGE };

static void name_memory_limit(void)
{
	struct rlimit space, data;

	if (getrlimit(RLIMIT_AS, &space) || getrlimit(RLIMIT_DATA, &data))
		return;

	const rlim_t limit = MIN(space.rlim_cur, data.rlim_cur);
	if (limit != RLIM_INFINITY)
		snprintf(no_memory_message, sizeof(no_memory_message),
			 "out of memory under the limit of %ju KiB on %s", (uintmax_t)limit >> 10,
			 limit == space.rlim_cur ? "address space (ulimit -v)"
						 : "data (ulimit -d)");
}

struct error *error_no_memory(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, name_memory_limit);
	return &no_memory;
}

PRINTF_LIKE(3, 0)
static struct error *compose(enum error_code code, const char *cause, const char *format,
			     va_list arguments)
{
	AUTO(free) char *head = memory_vformat(format, arguments);
	AUTO(free) struct error *err = memory_new(1, sizeof(*err));
	if (!head || !err)
		return error_no_memory();

	err->code = code;
	err->message = cause ? memory_format("%s: %s", head, cause) : TAKE(head);
	return err->message ? TAKE(err) : error_no_memory();
}

#define COMPOSE(code, cause, format)                                              \
	({                                                                        \
		va_list arguments;                                                \
		va_start(arguments, format);                                      \
		struct error *composed = compose(code, cause, format, arguments); \
		va_end(arguments);                                                \
		composed;                                                         \
	})

struct error *error_new(const char *format, ...)
{
	return COMPOSE(ERROR_INPUT, NULL, format);
}

struct error *error_usage(const char *format, ...)
{
	return COMPOSE(ERROR_USAGE, NULL, format);
}

struct error *error_limit(const char *format, ...)
{
	return COMPOSE(ERROR_LIMIT, NULL, format);
}

struct error *error_system(int number, const char *format, ...)
{
	char buffer[128];
	const char *meaning = strerror_r(number, buffer, sizeof(buffer));

	if (number == ENOMEM)
		memory_note_failure();
	const bool is_shortage = number == ENOMEM || number == EMFILE || number == ENFILE;
	return COMPOSE(is_shortage ? ERROR_SHORTAGE : ERROR_SYSTEM, meaning, format);
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
	struct error *err = COMPOSE(cause->code, cause->message, format);

	error_free(cause);
	return err;
}

PRINTF_LIKE(2, 3)
static struct error *error_with_code(enum error_code code, const char *format, ...)
{
	return COMPOSE(code, NULL, format);
}

struct error *error_copy(const struct error *err)
{
	return error_with_code(err->code, "%s", err->message);
}

const char *error_message(const struct error *err)
{
	return err->message;
}

enum error_code error_code(const struct error *err)
{
	return err->code;
}

void error_free(struct error *err)
{
	if (!err || err == &no_memory)
		return;
	free(err->message);
	free(err);
}
