// Binaries are shared between recordings, within a budget, while their files stay the same.
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/io.h"
#include "base/memory.h"
#include "base/shortage.h"
#include "binary/files.h"
#include "binary/finder.h"
#include "binary/symbols.h"

enum {
	COPIES = 3,
	ATTACHED_SIZE = 100 << 20, // so much that the rest of a binary does not count
};

struct fixture {
	char *paths[COPIES]; // of copies of this program
	struct binary_store *store;
	struct warnings warnings;
};

static size_t reads;
static struct sigaction bus_error_guard; // which cmocka replaces during each test

static void *count_read(struct binary *bin)
{
	reads++;
	binary_add_memory(bin, ATTACHED_SIZE);
	return memory_new(1, 1);
}

static const struct binary_attachment counter = { count_read, free };

static void copy_self(int fd)
{
	struct mapped_file self;

	assert_int_equal(mapped_file_open("/proc/self/exe", &self), 0);
	assert_int_equal(io_write(fd, self.bytes.data, self.bytes.size), 0);
	mapped_file_close(&self);
	close(fd);
}

static int set_up(void **state)
{
	struct fixture *fixture = *state = memory_new(1, sizeof(*fixture));

	for (size_t i = 0; i < COPIES; i++) {
		fixture->paths[i] = memory_format("%s/binary.XXXXXX", io_temporary_folder());
		copy_self(mkstemp(fixture->paths[i]));
	}
	warnings_init(&fixture->warnings);
	reads = 0;
	assert_null(binary_store_new(&(struct search_options){ 0 }, NULL, ATTACHED_SIZE / 2 * 5UL,
				     &fixture->store));
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	binary_store_free(fixture->store);
	warnings_release(&fixture->warnings);
	for (size_t i = 0; i < COPIES; i++) {
		unlink(fixture->paths[i]);
		free(fixture->paths[i]);
	}
	free(fixture);
	return 0;
}

static struct binary_finder *begin_recording(struct fixture *fixture)
{
	struct binary_finder *finder = NULL;

	assert_null(binary_finder_new(fixture->store, &(struct recorded_machine){ 0 },
				      &fixture->warnings, &finder));
	return finder;
}

static struct binary *find(struct binary_finder *finder, const char *path)
{
	return binary_finder_find(finder, &(struct binary_request){ .path = path })->binary;
}

// Returns whether the recording had to read the binary.
static bool record_one(struct fixture *fixture, size_t copy)
{
	struct binary_finder *finder = begin_recording(fixture);
	size_t before = reads;

	assert_non_null(binary_attach(find(finder, fixture->paths[copy]), &counter));
	assert_null(binary_finder_check(finder));
	binary_finder_free(finder);
	return reads > before;
}

static void assert_check_fails(struct binary_finder *finder, const char *cause)
{
	AUTO(error_free) struct error *err = binary_finder_check(finder);

	assert_non_null(err);
	assert_non_null(strstr(error_message(err), cause));
	binary_finder_free(finder);
}

static void the_least_recently_used_binary_is_dropped(void **state)
{
	assert_true(record_one(*state, 0));
	assert_true(record_one(*state, 1));
	assert_false(record_one(*state, 0));
	assert_true(record_one(*state, 2));
	assert_false(record_one(*state, 0));
	assert_true(record_one(*state, 1));
}

static void binaries_in_use_are_kept_whatever_the_budget(void **state)
{
	struct fixture *fixture = *state;
	struct binary_finder *finder = begin_recording(fixture);

	for (size_t i = 0; i < COPIES; i++)
		assert_non_null(binary_attach(find(finder, fixture->paths[i]), &counter));
	for (size_t i = 0; i < COPIES; i++)
		assert_false(record_one(fixture, i));
	binary_finder_free(finder);
}

static void a_file_is_read_once_however_its_path_is_spelled(void **state)
{
	struct fixture *fixture = *state;
	struct binary_finder *finder = begin_recording(fixture);
	AUTO(free) char *roundabout = memory_format("/.%s", fixture->paths[0]);

	assert_non_null(find(finder, roundabout));
	assert_ptr_equal(find(finder, roundabout), find(finder, fixture->paths[0]));
	assert_ptr_not_equal(find(finder, roundabout), find(finder, fixture->paths[1]));
	binary_finder_free(finder);
}

static void a_replaced_file_is_read_afresh_and_harms_no_one(void **state)
{
	struct fixture *fixture = *state;
	struct binary_finder *finder = begin_recording(fixture);

	assert_non_null(binary_attach(find(finder, fixture->paths[0]), &counter));
	assert_int_equal(rename(fixture->paths[1], fixture->paths[0]), 0);
	assert_true(record_one(fixture, 0));
	assert_null(binary_finder_check(finder));
	binary_finder_free(finder);
}

static void a_file_that_shrinks_is_an_error(void **state)
{
	struct fixture *fixture = *state;
	struct binary_finder *finder = begin_recording(fixture);
	struct binary *bin = find(finder, fixture->paths[0]);
	struct elf_addr address;

	sigaction(SIGBUS, &bus_error_guard, NULL);
	assert_int_equal(truncate(fixture->paths[0], 0), 0);
	assert_false(binary_symbol_address(bin, "main", &address));
	assert_check_fails(finder, "changed while it was being read");
}

static void running_out_of_descriptors_is_an_error(void **state)
{
	struct fixture *fixture = *state;
	struct binary_finder *finder = begin_recording(fixture);
	struct shortage_mark mark = shortage_mark();
	struct rlimit limit;

	assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }), 0);
	const struct binary *bin = find(finder, fixture->paths[0]);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
	assert_null(bin);
	AUTO(error_free) struct error *err = shortage_check(mark);
	assert_non_null(err);
	assert_non_null(strstr(error_message(err), "Too many open files"));
	binary_finder_free(finder);
}

static void *create_with_a_gap(struct binary *bin)
{
	if (!reads)
		memory_note_failure();
	return count_read(bin);
}

static void what_was_made_while_memory_ran_out_is_not_kept(void **state)
{
	static const struct binary_attachment kind = { create_with_a_gap, free };
	struct fixture *fixture = *state;
	struct binary_finder *finder = begin_recording(fixture);

	assert_null(binary_attach(find(finder, fixture->paths[0]), &kind));
	assert_non_null(binary_attach(find(finder, fixture->paths[0]), &kind));
	binary_finder_free(finder);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_least_recently_used_binary_is_dropped),
		TEST(binaries_in_use_are_kept_whatever_the_budget),
		TEST(a_file_is_read_once_however_its_path_is_spelled),
		TEST(a_replaced_file_is_read_afresh_and_harms_no_one),
		TEST(a_file_that_shrinks_is_an_error),
		TEST(running_out_of_descriptors_is_an_error),
		TEST(what_was_made_while_memory_ran_out_is_not_kept),
	};
	struct mapped_file first;

	mapped_file_open("/proc/self/exe", &first);
	mapped_file_close(&first);
	sigaction(SIGBUS, NULL, &bus_error_guard);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
