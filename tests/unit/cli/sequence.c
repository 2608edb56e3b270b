#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdatomic.h>
#include <unistd.h>

#include "cli/sequence.h"

enum {
	COUNT = 200,
	WIDTH = 3,
	WINDOW = 5,
};

// Faults are counted, since cmocka cannot fail a test from another thread.
struct tally {
	atomic_bool worked[COUNT];
	atomic_size_t working, concluded, faults;
};

static void work(void *context, size_t index)
{
	struct tally *tally = context;

	if (++tally->working > WIDTH || index >= tally->concluded + WINDOW)
		tally->faults++;
	usleep(index % 7 ? 0 : 1000);
	tally->worked[index] = true;
	tally->working--;
}

static void conclude(void *context, size_t index)
{
	struct tally *tally = context;

	if (!tally->worked[index] || index != tally->concluded++)
		tally->faults++;
}

static void items_conclude_in_order_within_the_width_and_window(void **state)
{
	(void)state;
	for (unsigned threads = 1; threads <= 8; threads *= 2) {
		AUTO(pool_free) struct pool *pool = NULL;
		struct tally tally = { 0 };
		struct sequence sequence = { COUNT, WIDTH, WINDOW, work, conclude, &tally };

		assert_null(pool_new(threads, &pool));
		assert_null(sequence_run(&sequence, pool));
		assert_int_equal(tally.concluded, COUNT);
		assert_int_equal(tally.faults, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(items_conclude_in_order_within_the_width_and_window),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
