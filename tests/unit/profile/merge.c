// Cases that need the same path or address to hold different code, which one machine cannot offer
// to a single run.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "profile/merge.h"

struct code {
	const char *function; // NULL for no name
	const char *build_id;
	uint64_t instance;
};

// Adds a profile with one sample, in `code`.
static void add(struct merger *merger, struct code code)
{
	static const struct merge_event event = { "cpu-clock", "samples", "cpu", true };
	static const int64_t values[] = { 1, 1000 };
	AUTO(profile_free) struct profile *profile = profile_new(COUNT_OF(values));

	profile->columns[0].name = profile_add_string(profile, event.count_column);
	profile->columns[1].name = profile_add_string(profile, event.period_column);

	struct profile_mapping mapping = {
		.start = 0x1000,
		.limit = 0x2000,
		.instance = code.instance,
		.file = profile_add_string(profile, "/app"),
		.build_id = profile_add_string(profile, code.build_id ? code.build_id : ""),
	};
	struct profile_function function = { .name = profile_add_string(
						     profile, code.function ? code.function : "") };
	struct profile_line line = { .function = profile_add_function(profile, &function) };
	struct profile_location location = {
		.address = 0x1010,
		.mapping = profile_add_mapping(profile, &mapping,
					       &(struct profile_mapping_facts){ 0 }),
		.line_count = code.function != NULL,
		.lines = &line,
	};
	uint32_t leaf = profile_add_location(profile, &location);

	profile_add_sample(profile, &(struct profile_sample){ &leaf, 1, 0, values });
	assert_null(merger_add(merger, profile, &event, 1));
}

static struct profile *merge(const struct code *codes, size_t count)
{
	AUTO(merger_free) struct merger *merger = merger_new();
	struct profile *sum = NULL;

	for (size_t i = 0; i < count; i++)
		add(merger, codes[i]);
	assert_null(merger_finish(merger, &sum));
	return sum;
}

static int64_t samples_in(const struct profile *profile, const char *function)
{
	int64_t total = 0;

	for (size_t i = 0; i < profile->samples.count; i++) {
		struct profile_sample sample = profile_sample(profile, i);
		const struct profile_location *leaf =
			profile_location(profile, sample.locations[0]);
		uint32_t name = leaf->line_count
					? profile_function(profile, leaf->lines[0].function)->name
					: 0;
		if (!strcmp(profile_string(profile, name), function))
			total += sample.values[0];
	}
	return total;
}

static void files_without_an_id_are_shared_only_where_their_names_agree(void **state)
{
	const struct code codes[] = {
		{ .function = "old" }, { .function = "new" }, { .function = "old" }, { 0 }
	};
	AUTO(profile_free) struct profile *sum = merge(codes, COUNT_OF(codes));

	(void)state;
	assert_int_equal(sum->samples.count, 3);
	assert_int_equal(samples_in(sum, "old"), 2);
	assert_int_equal(samples_in(sum, "new"), 1);
	assert_int_equal(samples_in(sum, ""), 1);
}

static void a_build_id_lets_one_input_name_the_code_of_another(void **state)
{
	const struct code codes[] = { { .build_id = "ab" },
				      { .function = "named", .build_id = "ab" } };
	AUTO(profile_free) struct profile *sum = merge(codes, COUNT_OF(codes));

	(void)state;
	assert_int_equal(samples_in(sum, "named"), 2);
}

static void run_time_code_of_each_input_has_its_own_mapping(void **state)
{
	const struct code codes[] = { { .function = "a", .instance = 1 },
				      { .function = "b", .instance = 1 } };
	AUTO(profile_free) struct profile *sum = merge(codes, COUNT_OF(codes));

	(void)state;
	assert_int_equal(sum->mappings.count, 2);
	assert_int_equal(samples_in(sum, "a"), 1);
	assert_int_equal(samples_in(sum, "b"), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(files_without_an_id_are_shared_only_where_their_names_agree),
		cmocka_unit_test(a_build_id_lets_one_input_name_the_code_of_another),
		cmocka_unit_test(run_time_code_of_each_input_has_its_own_mapping),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
