// Profiles past the limits, which no recording of a size fit for a test can reach.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "formats/format.h"

DEFINE_AUTO(fclose, FILE)

// Adds samples of `depth` frames of one function, each with a leaf of its own.
static void add_samples(struct profile *profile, const char *name, uint32_t count, uint32_t depth,
			uint32_t labels)
{
	static const int64_t values[] = { 1, 1 };
	AUTO(free) uint32_t *stack = memory_new(depth, sizeof(*stack));

	for (uint32_t number = 0; number <= count; number++) {
		char leaf[16];
		snprintf(leaf, sizeof(leaf), "leaf%u", number);

		struct profile_function function = { .name = profile_add_string(
							     profile, number ? leaf : name) };
		struct profile_line line = { .function = profile_add_function(profile, &function) };
		struct profile_location location = { .line_count = 1, .lines = &line };
		stack[0] = profile_add_location(profile, &location);
		for (uint32_t i = 1; !number && i < depth; i++)
			stack[i] = stack[0];
		if (number)
			profile_add_sample(
				profile, &(struct profile_sample){ stack, depth, labels, values });
	}
}

static void assert_refused(struct error *err, const char *limit, FILE *output)
{
	struct stat status;

	assert_non_null(err);
	assert_non_null(strstr(error_message(err), limit));
	assert_non_null(strstr(error_message(err), "--max-stack"));
	error_free(err);
	assert_int_equal(fstat(fileno(output), &status), 0);
	assert_int_equal(status.st_size, 0);
}

static void a_profile_past_2_gib_is_refused_with_the_flags_that_shrink_it(void **state)
{
	enum {
		LABELS = 1 << 16, // of at least 8 bytes each
		SAMPLES = 1 << 12,
	};
	AUTO(profile_free) struct profile *profile = profile_new(2);
	AUTO(free) struct profile_label *labels = memory_new(LABELS, sizeof(*labels));
	AUTO(pool_free) struct pool *pool = NULL;
	AUTO(fclose) FILE *output = tmpfile();

	(void)state;
	assert_null(pool_new(1, &pool));
	for (size_t i = 0; i < LABELS; i++)
		labels[i] =
			(struct profile_label){ profile_add_string(profile, "key"), .number = 1 };
	add_samples(profile, "main", SAMPLES, 2, profile_add_labels(profile, labels, LABELS));
	assert_refused(pprof_format.write(profile, pool, fileno(output)), "2 GiB", output);
}

static void folded_stacks_past_16_gib_are_refused_before_any_is_written(void **state)
{
	enum {
		NAME_SIZE = 1 << 20,
		DEPTH = 1 << 12,
	};
	AUTO(profile_free) struct profile *profile = profile_new(2);
	AUTO(free) char *name = memory_new(NAME_SIZE + 1, 1);
	AUTO(pool_free) struct pool *pool = NULL;
	AUTO(fclose) FILE *output = tmpfile();

	(void)state;
	assert_null(pool_new(1, &pool));
	add_samples(profile, memset(name, 'x', NAME_SIZE), 5, DEPTH, 0);
	assert_refused(folded_format.write(profile, pool, fileno(output)), "16 GiB", output);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_profile_past_2_gib_is_refused_with_the_flags_that_shrink_it),
		cmocka_unit_test(folded_stacks_past_16_gib_are_refused_before_any_is_written),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
