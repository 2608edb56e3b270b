// A profile past its limit, which no recording of a size fit for a test can reach.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "profile/profile.h"

static void add_distinct_samples(struct profile *profile, uint32_t count)
{
	static const int64_t values[] = { 1, 1 };

	for (uint32_t i = 0; i < count; i++) {
		uint32_t leaf =
			profile_add_location(profile, &(struct profile_location){ .address = i });
		profile_add_sample(profile, &(struct profile_sample){ &leaf, 1, 0, values });
	}
}

static void stacks_are_limited_by_the_number_of_columns(void **state)
{
	AUTO(profile_free) struct profile *wide = profile_new(1 << 13);
	AUTO(profile_free) struct profile *profile = profile_new(2);

	(void)state;
	assert_int_equal(wide->max_samples, 1 << 15);
	profile->max_samples = 10;
	add_distinct_samples(profile, 10);
	add_distinct_samples(profile, 10);
	assert_null(profile_check(profile));

	add_distinct_samples(profile, 100);
	AUTO(error_free) struct error *err = profile_check(profile);
	assert_non_null(strstr(error_message(err), "10 distinct stacks for its 2 columns"));
	assert_int_equal(profile->samples.count, 11);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stacks_are_limited_by_the_number_of_columns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
