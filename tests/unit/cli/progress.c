#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cli/progress.h"

static void expect(struct progress_reading reading, double seconds, size_t width, const char *text)
{
	char line[80];

	progress_format(&reading, seconds, line, width);
	assert_string_equal(line, text);
}

static void time_left_follows_from_the_rate_so_far(void **state)
{
	(void)state;
	expect((struct progress_reading){ 250000000, 1000000000, 3, 10 }, 25, 80,
	       "[#####               ]  25%  10.0 MB/s  1:15 left  3/10 inputs");
	expect((struct progress_reading){ 0, 1000, 0, 1 }, 1, 80,
	       "[                    ]   0%  0.0 MB/s");
}

static void a_pipe_has_a_rate_but_no_end(void **state)
{
	(void)state;
	expect((struct progress_reading){ 5000000, 0, 0, 1 }, 2, 80, "5.0 MB  2.5 MB/s");
}

static void the_line_never_wraps(void **state)
{
	(void)state;
	expect((struct progress_reading){ 1, 1, 1, 1 }, 1, 8, "[######");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(time_left_follows_from_the_rate_so_far),
		cmocka_unit_test(a_pipe_has_a_rate_but_no_end),
		cmocka_unit_test(the_line_never_wraps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
