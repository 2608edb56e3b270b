// A shortage fails only the work that met it, and one that a limit causes names the limit.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <stdio.h>

#include "base/mapped_file.h"
#include "base/memory.h"
#include "base/pool.h"
#include "base/shortage.h"

static void run_out(void *context, size_t index)
{
	(void)context, (void)index;
	shortage_note(EMFILE);
}

static void a_task_counts_in_the_scope_of_whoever_began_it(void **state)
{
	enum {
		TASKS = 1000
	};
	AUTO(pool_free) struct pool *pool = NULL;
	struct shortage_scope own = { 0 };
	const struct shortage_mark outside = shortage_mark();

	(void)state;
	assert_null(pool_new(4, &pool));

	struct shortage_scope *outer = shortage_enter(&own);
	const struct shortage_mark inside = shortage_mark();
	pool_for_each(pool, TASKS, run_out, NULL);
	AUTO(error_free) struct error *err = shortage_check(inside);
	shortage_enter(outer);

	assert_int_equal(error_code(err), ERROR_SHORTAGE);
	assert_int_equal(own.counts[SHORTAGE_DESCRIPTORS], TASKS);
	assert_false(shortage_since(outside));
}

static void too_many_mapped_files_are_not_called_a_lack_of_memory(void **state)
{
	const size_t limit = mapped_file_limit();
	AUTO(free) struct mapped_file *files = memory_new(limit + 1, sizeof(*files));
	const struct shortage_mark mark = shortage_mark();
	char expected[64];
	size_t count = 0;

	(void)state;
	while (count <= limit && !mapped_file_open("/proc/self/exe", &files[count]))
		count++;

	AUTO(error_free) struct error *err = shortage_check(mark);
	for (size_t i = 0; i < count; i++)
		mapped_file_close(&files[i]);
	snprintf(expected, sizeof(expected), "the limit of %zu that can be mapped", count);
	assert_int_equal(error_code(err), ERROR_LIMIT);
	assert_non_null(strstr(error_message(err), expected));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_task_counts_in_the_scope_of_whoever_began_it),
		cmocka_unit_test(too_many_mapped_files_are_not_called_a_lack_of_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
