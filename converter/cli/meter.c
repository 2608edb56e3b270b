#include "cli/meter.h"

#include <sys/stat.h>

#include "base/memory.h"

struct metered_input {
	struct scan_progress progress;
	uint64_t size; // of a regular file; only a conversion can tell for other inputs
	atomic_bool is_finished, is_skipped;
};

struct error *meter_init(struct meter *meter, const struct string_list *inputs)
{
	meter->inputs = memory_new(inputs->count, sizeof(*meter->inputs));
	if (!meter->inputs)
		return error_no_memory();

	meter->count = inputs->count;
	for (size_t i = 0; i < inputs->count; i++) {
		struct stat status;
		if (!stat(inputs->items[i], &status) && S_ISREG(status.st_mode))
			meter->inputs[i].size = (uint64_t)status.st_size;
	}
	return NULL;
}

void meter_release(struct meter *meter)
{
	free(meter->inputs);
}

struct scan_progress *meter_watch(struct meter *meter, size_t index)
{
	return meter->inputs ? &meter->inputs[index].progress : NULL;
}

void meter_finish(struct meter *meter, size_t index, bool is_skipped)
{
	if (!meter->inputs)
		return;
	meter->inputs[index].is_skipped = is_skipped;
	meter->inputs[index].is_finished = true;
}

struct progress_reading meter_read(void *meter)
{
	const struct meter *self = meter;
	struct progress_reading reading = { .input_count = self->count };
	bool is_endless = false;

	for (size_t i = 0; i < self->count; i++) {
		struct metered_input *input = &self->inputs[i];
		uint64_t done = input->progress.done, total = input->progress.total;
		bool is_finished = input->is_finished;

		reading.inputs_done += is_finished;
		if (input->is_skipped) // it would flatter the rate
			continue;
		if (!total)
			total = input->size;
		is_endless |= done > total && !is_finished;
		total = MAX(total, done);
		reading.total += total;
		reading.done += is_finished ? total : done;
	}
	if (is_endless)
		reading.total = 0;
	return reading;
}
