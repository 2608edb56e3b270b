#include "perfdata/simpleperf.h"

#include <endian.h>

#include "base/arithmetic.h"
#include "perfdata/sample.h"

enum {
	WORD = sizeof(uint64_t),
	MAX_SPLIT_SIZE = 256 << 20, // as for a kallsyms file, which is what the largest holds
};

// One line for each event: "NAME,TYPE,CONFIG". The suffixes are GetEventNameByAttr()'s.
static void name_events(struct recording *recording, const char *lines)
{
	for (size_t count = 0; *lines && count < MAX_EVENTS; count++) {
		const int length = (int)strcspn(lines, ",\n");
		char *end = (char *)lines + length;
		const uint64_t type = *end == ',' ? strtoull(end + 1, &end, 10) : UINT64_MAX;
		const uint64_t config = *end == ',' ? strtoull(end + 1, &end, 10) : UINT64_MAX;

		for (size_t i = 0; length && i < recording->events.count; i++) {
			struct event *event = recording->events.items[i];
			const struct attr *attr = &event->attr;
			const char *suffix = attr->exclude_user == attr->exclude_kernel ? ""
					     : attr->exclude_user			? ":k"
											: ":u";

			if (!event->name && attr->type == type && attr->config == config)
				event->name = arena_format(&recording->arena, "%.*s%s",
							   MIN(length, 1024), lines, suffix);
		}
		lines = strchrnul(end, '\n');
		lines += *lines == '\n';
	}
}

// Pairs of strings, from RecordCommand::DumpMetaInfoFeature() in cmd_record.cpp.
static void read_meta_info(struct recording *recording, struct cursor *in)
{
	static const char lost_key[] = "userspace_lost_samples=";
	const char *event_lines = "";

	while (in->left) {
		const char *key = cursor_string(in), *value = cursor_string(in);
		const char *lost = strstr(value, lost_key);

		if (!strcmp(key, "event_type_info"))
			event_lines = value;
		else if (!strcmp(key, "system_wide_collection"))
			recording->is_per_task = !strcmp(value, "false");
		else if (!strcmp(key, "record_stat") && lost)
			recording->simpleperf.lost_samples =
				strtoull(lost + strlen(lost_key), NULL, 10);
		else if (!strcmp(key, "timestamp")) // the file's own is of when it was copied
			recording->modification_time = (uint32_t)strtoul(value, NULL, 10) *
						       (int64_t)NANOSECONDS_PER_SECOND;
	}
	name_events(recording, event_lines);
	// See SampleRecord::AdjustCallChainGeneratedByKernel(), which is about as old as the
	// feature.
	for (size_t i = 0; i < recording->events.count; i++)
		recording->events.items[i]->attr.points_into_calls = true;
}

void simpleperf_apply_feature(struct recording *recording, uint64_t feature, struct cursor *in)
{
	if (feature == FEATURE_SIMPLEPERF_META_INFO)
		read_meta_info(recording, in);
	else if (feature == FEATURE_SIMPLEPERF_FILE || feature == FEATURE_SIMPLEPERF_FILE2)
		stored_files_read(&recording->simpleperf.files, feature == FEATURE_SIMPLEPERF_FILE2,
				  in);
	else
		return;
	recording->simpleperf.is_recorder = true;
}

// The ids of events that were opened later, on a CPU that came online.
static void read_event_ids(struct recording *recording, struct cursor *in)
{
	for (uint64_t count = cursor_u64(in); count && !in->overrun; count--) {
		const uint64_t index = cursor_u64(in), id = cursor_u64(in);

		if (in->overrun || index >= recording->events.count) {
			cursor_fail(in);
			return;
		}

		struct event **owner = INTERNER_ADD(&recording->event_ids, id, NULL);
		if (owner && !*owner)
			*owner = recording->events.items[index];
	}
}

static void apply_whole_record(struct recording *recording, uint32_t type, struct cursor *in)
{
	if (type == RECORD_SIMPLEPERF_EVENT_ID)
		read_event_ids(recording, in);
	else if (type == RECORD_SIMPLEPERF_KALLSYMS)
		recording->simpleperf.files.kallsyms =
			recording_keep(recording, cursor_span(in, cursor_u32(in)));
	else if (type == RECORD_SIMPLEPERF_TRACING_DATA)
		recording->tracing_data =
			recording_keep(recording, cursor_span(in, cursor_u32(in)));
}

// The pieces make up a record, whose `misc` is the upper half of its size.
static bool apply_pieces(struct recording *recording, struct span pieces)
{
	struct cursor in = cursor_over(pieces, recording->big_endian);
	const uint32_t type = cursor_u32(&in), upper = cursor_u16(&in), lower = cursor_u16(&in);

	if ((upper << 16 | lower) != pieces.size)
		return false;
	apply_whole_record(recording, type, &in);
	return !in.overrun;
}

void simpleperf_apply_record(struct recording *recording, uint32_t type, struct cursor *in)
{
	struct buffer *pieces = &recording->simpleperf.pieces;

	if (type == RECORD_SIMPLEPERF_SPLIT) {
		if (pieces->count > MAX_SPLIT_SIZE || !buffer_append(pieces, in->at, in->left))
			cursor_fail(in);
	} else if (type == RECORD_SIMPLEPERF_SPLIT_END) {
		if (!apply_pieces(recording, buffer_span(pieces)))
			cursor_fail(in);
		buffer_release(pieces);
		*pieces = (struct buffer){ 0 };
	} else {
		apply_whole_record(recording, type, in);
	}
}

// How many bytes of a callchain come before its user part.
static size_t kernel_part_size(const struct sample *sample)
{
	size_t size = 0;

	while (sample->mode != MODE_USER && size < sample->callchain.size &&
	       load_u64(sample->callchain.data + size, false) != CONTEXT_USER)
		size += WORD;
	return size;
}

static bool append_number(struct buffer *buffer, uint64_t value, size_t size)
{
	const uint64_t little = htole64(value);

	return buffer_append(buffer, &little, size);
}

//     | u32 pid | u32 tid | kind | time | count | addresses[count] | stack pointers[count] |
bool simpleperf_join_callchain(const struct recording *recording, const struct record *callchain,
			       const struct record *sample, struct buffer *ret)
{
	struct cursor in = cursor_at(callchain->body, sizeof(uint32_t), false);
	const uint32_t tid = cursor_u32(&in);

	cursor_skip(&in, WORD);

	const uint64_t time = cursor_u64(&in);
	const struct span addresses = cursor_array(&in, cursor_u64(&in), WORD);
	const struct event *event =
		sample->type == RECORD_SAMPLE ? sample_event(recording, sample->body) : NULL;
	struct sample own;

	if (recording->big_endian || !event || !(event->attr.sample_type & SAMPLE_CALLCHAIN) ||
	    sample_parse(event, sample, false, &own) != SAMPLE_WHOLE || own.tid != tid ||
	    own.time != time)
		return false;

	const size_t kept = kernel_part_size(&own), chain_size = kept + WORD + addresses.size;
	const size_t size = record_bytes(sample).size - own.callchain.size + chain_size;
	const size_t start = (size_t)(own.callchain.data - sample->body.data);
	const size_t end = start + own.callchain.size;

	return addresses.size && chain_size > own.callchain.size && size <= RECORD_MAX_SIZE &&
	       append_number(ret, RECORD_SAMPLE, sizeof(uint32_t)) &&
	       append_number(ret, sample->misc | size << 16, sizeof(uint32_t)) &&
	       buffer_append(ret, sample->body.data, start - WORD) &&
	       append_number(ret, chain_size / WORD, WORD) &&
	       buffer_append(ret, own.callchain.data, kept) &&
	       append_number(ret, CONTEXT_USER, WORD) &&
	       buffer_append(ret, addresses.data, addresses.size) &&
	       buffer_append(ret, sample->body.data + end, sample->body.size - end);
}
