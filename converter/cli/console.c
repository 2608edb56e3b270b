#include "cli/console.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/memory.h"
#include "base/text.h"

#define ERASE_LINE "\r\033[K"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool status_is_shown;

void console_init(void)
{
	// One write for each line keeps it whole among those of other processes.
	static char buffer[8192];

	setvbuf(stderr, buffer, _IOLBF, sizeof(buffer));
}

PRINTF_LIKE(2, 0)
static void print_line(const char *prefix, const char *format, va_list arguments)
{
	char brief[2048];
	AUTO(free) char *whole = NULL;
	va_list again;

	va_copy(again, arguments);
	if (vsnprintf(brief, sizeof(brief), format, arguments) >= (int)sizeof(brief))
		whole = memory_vformat(format, again);
	va_end(again);

	LOCK_SCOPE(&mutex);
	if (atomic_exchange(&status_is_shown, false))
		fputs(ERASE_LINE, stderr);
	fputs(prefix, stderr);
	text_print(stderr, whole ? whole : brief);
	fputc('\n', stderr);
}

#define PRINT_LINE(prefix, format)                     \
	do {                                           \
		va_list arguments;                     \
		va_start(arguments, format);           \
		print_line(prefix, format, arguments); \
		va_end(arguments);                     \
	} while (0)

void console_say(const char *format, ...)
{
	PRINT_LINE("perf2pprof: ", format);
}

void console_detail(const char *format, ...)
{
	PRINT_LINE("  ", format);
}

void console_error(const struct error *err)
{
	console_say("error: %s", error_message(err));
}

void console_show_status(const char *text)
{
	LOCK_SCOPE(&mutex);

	if (atomic_exchange(&status_is_shown, *text != '\0') || *text) {
		fprintf(stderr, ERASE_LINE "%s", text);
		fflush(stderr);
	}
}

void console_last_words(const char *line)
{
	if (status_is_shown && write(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE)) < 0)
		return;
	if (write(STDERR_FILENO, line, strlen(line)) < 0)
		return;
}
