// Everything that goes to standard error. Thread-safe, and it needs no memory to say that there is
// none. Control characters and bad UTF-8 are spelled out.
#pragma once

#include "base/error.h"

// Call before anything is printed.
void console_init(void);
// One line, after the program's name.
void console_say(const char *format, ...) PRINTF_LIKE(1, 2);
void console_error(const struct error *err);
// One line, as it is, to go on from the last.
void console_detail(const char *format, ...) PRINTF_LIKE(1, 2);

// Shows a line that the next output replaces; "" clears it. For terminals only.
void console_show_status(const char *text);
// May be called from a signal handler. `line` is plain and ends with a newline.
void console_last_words(const char *line);
