#include "profile/wall.h"

#include <stdio.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "profile/transfer.h"

// An event or a summed field that has the name keeps it.
static uint32_t add_free_name(struct profile *wide, const struct profile *profile)
{
	char name[32] = "wall";

	for (unsigned number = 2; profile_find_column(profile, name) != NO_SUCH_COLUMN; number++)
		snprintf(name, sizeof(name), "wall_%u", number);
	return profile_add_string(wide, name);
}

static void add_to_last_column(struct profile *profile, uint32_t column)
{
	for (size_t i = 0; i < profile->samples.count; i++) {
		int64_t *values = interned_value(profile->samples.items[i]);
		int64_t *last = &values[profile->column_count - 1];

		*last = saturating_add_signed(*last, values[column]);
	}
}

struct error *profile_with_wall(const struct profile *profile, struct profile **ret)
{
	const uint32_t count = profile->column_count;
	const uint32_t cpu = profile_find_column(profile, "cpu");
	const uint32_t off_cpu = profile_find_column(profile, "off_cpu");

	if (cpu == NO_SUCH_COLUMN || off_cpu == NO_SUCH_COLUMN)
		return NULL;

	AUTO(profile_free) struct profile *wide = profile_new_like(profile, 1);
	AUTO(free) uint32_t *unmoved = memory_new(count, sizeof(*unmoved));
	if (!wide || !unmoved)
		return error_no_memory();

	for (uint32_t i = 0; i < count; i++)
		unmoved[i] = i;
	wide->columns[count] = (struct profile_column){ .name = add_free_name(wide, profile),
							.unit = wide->columns[cpu].unit };

	SCOPED(transfer_release) struct transfer transfer = { .from = profile, .columns = unmoved };
	transfer_aim(&transfer, wide);
	transfer_all(&transfer);
	TRY(profile_check(wide));
	for (uint32_t i = 0; i < count; i++) {
		if (i == cpu || i == off_cpu || profile->columns[i].stands_for_cpu)
			add_to_last_column(wide, i);
	}
	*ret = TAKE(wide);
	return NULL;
}
