#include "profile/transfer.h"

#include <string.h>

#include "base/memory.h"

// The id in the target, if the generation is the present one: a new target then needs no clearing.
struct copied {
	uint32_t generation, id;
};

static struct copied *new_memo(struct transfer *transfer, size_t count)
{
	return arena_new(&transfer->arena, count + 1, sizeof(struct copied));
}

void transfer_aim(struct transfer *transfer, struct profile *to)
{
	const struct profile *from = transfer->from;

	transfer->to = to;
	if (!transfer->generation++) {
		transfer->strings = new_memo(transfer, from->strings.count);
		transfer->mappings = new_memo(transfer, from->mappings.count);
		transfer->functions = new_memo(transfer, from->functions.count);
		transfer->locations = new_memo(transfer, from->locations.count);
		transfer->label_sets = new_memo(transfer, from->label_sets.count);
	}
	transfer->values = arena_new(&transfer->arena, to->column_count, sizeof(int64_t));
	if (!transfer->strings || !transfer->mappings || !transfer->functions ||
	    !transfer->locations || !transfer->label_sets || !transfer->values)
		to->failed = true;
}

void transfer_release(struct transfer *transfer)
{
	arena_release(&transfer->arena);
	free(transfer->stack.items);
	free(transfer->lines.items);
	free(transfer->labels.items);
}

static uint32_t copy_once(struct transfer *transfer, struct copied *memo, uint32_t id,
			  uint32_t (*copy)(struct transfer *, uint32_t))
{
	if (id && memo[id].generation != transfer->generation)
		memo[id] = (struct copied){ transfer->generation, copy(transfer, id) };
	return memo[id].id;
}

static uint32_t fail(struct transfer *transfer)
{
	transfer->to->failed = true;
	return 0;
}

static uint32_t copy_string(struct transfer *transfer, uint32_t id)
{
	return profile_add_string(transfer->to, profile_string(transfer->from, id));
}

static uint32_t string_of(struct transfer *transfer, uint32_t id)
{
	return copy_once(transfer, transfer->strings, id, copy_string);
}

static uint32_t copy_function(struct transfer *transfer, uint32_t id)
{
	struct profile_function function = *profile_function(transfer->from, id);

	function.name = string_of(transfer, function.name);
	function.system_name = string_of(transfer, function.system_name);
	function.file = string_of(transfer, function.file);
	return profile_add_function(transfer->to, &function);
}

static uint32_t copy_mapping(struct transfer *transfer, uint32_t id)
{
	struct profile_mapping mapping = *profile_mapping(transfer->from, id);

	mapping.build_id = string_of(transfer, mapping.build_id);
	if (transfer->placements) {
		const struct placement *place = &transfer->placements[id];
		mapping.limit += place->start - mapping.start;
		mapping.start = place->start;
		mapping.instance = place->instance;
		mapping.file = profile_add_string(transfer->to, place->file);
	} else {
		mapping.file = string_of(transfer, mapping.file);
	}
	return profile_add_mapping(transfer->to, &mapping,
				   profile_mapping_facts(transfer->from, id));
}

// Whether the target has other code at the location's address.
static bool has_rival(struct profile *to, const struct profile_location *location)
{
	struct profile_location bare = { .address = location->address,
					 .mapping = location->mapping };
	size_t count = to->locations.count;
	uint32_t id = profile_add_location(to, &bare);

	if (to->failed || to->locations.count > count)
		return false;

	const struct profile_location *held = profile_location(to, id);
	return held->line_count != location->line_count ||
	       (held->line_count &&
		memcmp(held->lines, location->lines, held->line_count * sizeof(*held->lines)) != 0);
}

static void move_location(struct transfer *transfer, uint32_t old_mapping,
			  struct profile_location *location)
{
	const struct placement *place = &transfer->placements[old_mapping];

	location->address += place->start - profile_mapping(transfer->from, old_mapping)->start;
	if (!place->rival_instance || !has_rival(transfer->to, location))
		return;

	struct profile_mapping apart = *profile_mapping(transfer->to, location->mapping);
	apart.instance = place->rival_instance;
	location->mapping = profile_add_mapping(transfer->to, &apart,
						profile_mapping_facts(transfer->from, old_mapping));
}

static uint32_t copy_location(struct transfer *transfer, uint32_t id)
{
	const struct profile_location *old = profile_location(transfer->from, id);
	struct profile_location location = *old;

	if (!ARRAY_RESERVE(&transfer->lines, old->line_count))
		return fail(transfer);
	for (uint32_t i = 0; i < old->line_count; i++) {
		transfer->lines.items[i] = old->lines[i];
		transfer->lines.items[i].function = copy_once(
			transfer, transfer->functions, old->lines[i].function, copy_function);
	}
	location.lines = transfer->lines.items;
	location.mapping = copy_once(transfer, transfer->mappings, old->mapping, copy_mapping);
	if (location.mapping && transfer->placements)
		move_location(transfer, old->mapping, &location);
	return profile_add_location(transfer->to, &location);
}

static uint32_t copy_labels(struct transfer *transfer, uint32_t id)
{
	size_t count;
	const struct profile_label *labels = profile_labels(transfer->from, id, &count);

	transfer->labels.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct profile_label label = labels[i];
		if (label.key == transfer->dropped_labels[0] ||
		    label.key == transfer->dropped_labels[1])
			continue;
		label.key = string_of(transfer, label.key);
		label.text = string_of(transfer, label.text);
		if (!ARRAY_PUSH(&transfer->labels, label))
			return fail(transfer);
	}
	return profile_add_labels(transfer->to, transfer->labels.items, transfer->labels.count);
}

uint32_t transfer_labels(struct transfer *transfer, uint32_t id)
{
	return transfer->to->failed ? 0
				    : copy_once(transfer, transfer->label_sets, id, copy_labels);
}

void transfer_sample(struct transfer *transfer, size_t index)
{
	struct profile_sample sample = profile_sample(transfer->from, index);

	if (transfer->to->failed || !ARRAY_RESERVE(&transfer->stack, sample.depth)) {
		fail(transfer);
		return;
	}
	for (uint32_t i = 0; i < sample.depth; i++)
		transfer->stack.items[i] = copy_once(transfer, transfer->locations,
						     sample.locations[i], copy_location);
	sample.locations = transfer->stack.items;
	sample.labels = transfer_labels(transfer, sample.labels);
	if (transfer->columns) {
		for (uint32_t i = 0; i < transfer->from->column_count; i++)
			transfer->values[transfer->columns[i]] = sample.values[i];
		sample.values = transfer->values;
	}
	profile_add_sample(transfer->to, &sample);
}

void transfer_all(struct transfer *transfer)
{
	for (uint32_t id = 1; !transfer->to->failed && id <= transfer->from->mappings.count; id++)
		copy_once(transfer, transfer->mappings, id, copy_mapping);
	for (size_t i = 0; i < transfer->from->samples.count; i++)
		transfer_sample(transfer, i);
}

struct profile *profile_new_like(const struct profile *model, uint32_t extra_columns)
{
	struct profile *profile = profile_new(model->column_count + extra_columns);
	if (!profile)
		return NULL;

	for (uint32_t i = 0; i < model->column_count; i++) {
		const struct profile_column *column = &model->columns[i];
		profile->columns[i].name =
			profile_add_string(profile, profile_string(model, column->name));
		profile->columns[i].unit =
			profile_add_string(profile, profile_string(model, column->unit));
		profile->columns[i].stands_for_cpu = column->stands_for_cpu;
	}
	profile->default_column = model->default_column;
	profile->period_column = model->period_column;
	profile->period = model->period;
	profile->time_nanos = model->time_nanos;
	profile->duration_nanos = model->duration_nanos;
	return profile;
}
