#include "profile/split.h"

#include <string.h>

#include "base/memory.h"
#include "events/selection.h"
#include "profile/transfer.h"

struct owned_sample {
	int64_t pid;
	const char *process;
	size_t index;
};

static int compare_owners(const void *left, const void *right)
{
	const struct owned_sample *a = left, *b = right;

	return a->pid != b->pid ? COMPARE(a->pid, b->pid) : strcmp(a->process, b->process);
}

// Also notes the keys of unwanted labels in `dropped`.
static struct owned_sample find_owner(const struct profile *profile, size_t index,
				      const struct split_request *request, uint32_t dropped[2])
{
	struct owned_sample owned = { .pid = -1, .process = "", .index = index };
	size_t count;
	const struct profile_label *labels =
		profile_labels(profile, profile_sample(profile, index).labels, &count);

	for (size_t i = 0; i < count; i++) {
		const char *key = profile_string(profile, labels[i].key);
		if (!strcmp(key, label_name(LABEL_PID))) {
			owned.pid = labels[i].number;
			dropped[0] = request->kept_labels & 1 << LABEL_PID ? 0 : labels[i].key;
		} else if (!strcmp(key, label_name(LABEL_PROCESS))) {
			owned.process = profile_string(profile, labels[i].text);
			dropped[1] = request->kept_labels & 1 << LABEL_PROCESS ? 0 : labels[i].key;
		}
	}
	return owned;
}

struct error *profile_split(const struct profile *profile, const struct split_request *request)
{
	size_t count = profile->samples.count;
	SCOPED(transfer_release) struct transfer transfer = { .from = profile };
	AUTO(free) struct owned_sample *samples = memory_new(count, sizeof(*samples));
	if (!samples)
		return error_no_memory();

	for (size_t i = 0; i < count; i++)
		samples[i] = find_owner(profile, i, request, transfer.dropped_labels);
	array_sort(samples, count, sizeof(*samples), compare_owners);

	for (size_t i = 0; i < count;) {
		const struct owned_sample *first = &samples[i];
		AUTO(profile_free) struct profile *part = profile_new_like(profile, 0);
		if (!part)
			return error_no_memory();

		transfer_aim(&transfer, part);
		for (; i < count && !compare_owners(first, &samples[i]); i++)
			transfer_sample(&transfer, samples[i].index);
		if (part->failed)
			return error_no_memory();
		profile_freeze(part);
		TRY(request->take(request->context, first->process, first->pid, part));
	}
	return NULL;
}
