// However much passes through the spill, its file holds little more than what waits.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <sys/stat.h>

#include "perfdata/spill.h"

enum {
	ENTRY_SIZE = 700001,
	WAITING = 5,
	ENTRIES = 200, // 140 MB
};

static void take_back(const struct spill *spill, const struct spilled *place, int filling)
{
	struct block *block = NULL;

	assert_null(spill_read(spill, place, &block));
	assert_int_equal(block->data[0], filling);
	assert_memory_equal(block->data, block->data + 1, ENTRY_SIZE - 1);
	block_drop(block);
	spill_discard(spill, place);
}

static void room_is_used_again_but_not_that_of_what_still_waits(void **state)
{
	static uint8_t bytes[ENTRY_SIZE];
	static struct spilled places[ENTRIES];
	struct block_pool pool;
	struct spill spill = { .pool = &pool };
	struct stat status;

	(void)state;
	block_pool_init(&pool);
	for (int i = 0; i < ENTRIES; i++) {
		memset(bytes, i + 1, sizeof(bytes));
		assert_null(spill_write(&spill, (struct span){ bytes, sizeof(bytes) }, false,
					&places[i]));
		if (i > WAITING) // the first stays to the end
			take_back(&spill, &places[i - WAITING], i - WAITING + 1);
	}
	take_back(&spill, &places[0], 1);
	assert_int_equal(fstat(spill.fd, &status), 0);
	assert_in_range(status.st_size, 0, 48 << 20);
	spill_close(&spill);
	block_pool_release(&pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(room_is_used_again_but_not_that_of_what_still_waits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
