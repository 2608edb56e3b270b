#include "perfdata/file_header.h"

#include <inttypes.h>

#include "perfdata/features.h"
#include "perfdata/foreign_file.h"
#include "perfdata/record.h"

enum {
	MAGIC_SIZE = 8,
	SECTION_SIZE = 16,
	OLD_HEADER_SIZE = 72, // without the feature bitmap
	HEADER_SIZE = 104,
	BITMAP_WORDS = FEATURE_BITS / 64,
};

struct section {
	uint64_t offset, size;
};

static bool starts_with(struct span start, const char *magic)
{
	return !memcmp(start.data, magic, MIN(start.size, MAGIC_SIZE));
}

bool header_has_magic(struct span start)
{
	return starts_with(start, "PERFILE2") || starts_with(start, "2ELIFREP");
}

struct error *header_identify(struct span start, bool *big_endian, bool *is_pipe)
{
	if (!start.size)
		return error_new("it is empty");
	*big_endian = starts_with(start, "2ELIFREP");
	if (start.size >= MAGIC_SIZE && starts_with(start, "PERFFILE"))
		return error_new("it is in perf.data format 1, from before Linux 3.3: "
				 "rewrite it with perf inject");
	if (!header_has_magic(start))
		return foreign_file_error(start);

	struct cursor in = cursor_at(start, MAGIC_SIZE, *big_endian);
	uint64_t size = cursor_u64(&in);
	if (in.overrun)
		return error_new("it is cut short within its header");
	if (size != PIPE_HEADER_SIZE && size != OLD_HEADER_SIZE && size < HEADER_SIZE)
		return error_new("its header is damaged: it claims a size of %" PRIu64, size);
	*is_pipe = size == PIPE_HEADER_SIZE;
	return NULL;
}

static struct section read_section(struct cursor *in)
{
	struct section section = { .offset = cursor_u64(in) };

	section.size = cursor_u64(in);
	return section;
}

static bool section_bytes(struct span file, struct section section, struct span *ret)
{
	struct cursor in = cursor_at(file, section.size ? section.offset : 0, false);

	*ret = cursor_span(&in, section.size);
	return !in.overrun;
}

static struct error *read_events(struct span file, struct section table, uint64_t stride,
				 struct recording *recording)
{
	struct span entries, ids;
	uint64_t id_bytes = 0;

	if (stride < ATTR_FIRST_SIZE + SECTION_SIZE || table.size < stride)
		return error_new("its header is damaged: it describes no event");
	if (!section_bytes(file, table, &entries))
		return error_new("it is cut short or damaged: its event table lies past its end");

	for (struct cursor in = cursor_over(entries, recording->big_endian); in.left >= stride;) {
		struct span attr = cursor_span(&in, stride - SECTION_SIZE);
		bool has_ids = section_bytes(file, read_section(&in), &ids);

		id_bytes += ids.size; // lists that overlap would cost quadratic time
		if (!has_ids || id_bytes > file.size)
			return error_new(
				"it is cut short or damaged: the ids of event %zu lie past "
				"its end",
				recording->events.count + 1);
		TRY(recording_add_event(recording, attr, ids));
	}
	return NULL;
}

// The bitmap is an array of the writer's `long`, whose size shows only in where bits turn up:
// the host name is always written.
static void read_bitmap(struct cursor *in, uint64_t bitmap[BITMAP_WORDS])
{
	const uint64_t host_name = UINT64_C(1) << FEATURE_HOSTNAME;

	for (size_t i = 0; i < BITMAP_WORDS; i++)
		bitmap[i] = cursor_u64(in);
	if (!in->big_endian || (bitmap[0] & host_name) || !(bitmap[0] >> 32 & host_name))
		return;
	for (size_t i = 0; i < BITMAP_WORDS; i++)
		bitmap[i] = bitmap[i] << 32 | bitmap[i] >> 32;
}

static void read_features(struct span file, uint64_t table_offset,
			  const uint64_t bitmap[BITMAP_WORDS], struct recording *recording,
			  struct warnings *warnings)
{
	struct cursor table = cursor_at(file, table_offset, recording->big_endian);

	for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
		struct span bytes;
		if (!(bitmap[feature / 64] >> feature % 64 & 1))
			continue;
		if (section_bytes(file, read_section(&table), &bytes) && !table.overrun)
			feature_apply(recording, feature, bytes, warnings);
		else
			feature_warn_damaged(feature, warnings);
	}
}

// Whether a record lies where the table of features should. That table begins with an offset in the
// file, and a record's header read as one is far too large.
static bool has_record_at(struct span file, uint64_t offset, bool big_endian)
{
	struct cursor in = cursor_at(file, offset, big_endian);
	struct record record;

	return record_parse((struct span){ in.at, in.left }, big_endian, &record) &&
	       record_type_is_known(record.type) && cursor_u64(&in) > file.size;
}

struct error *file_header_read(struct span file, struct recording *recording,
			       struct warnings *warnings, struct data_section *ret)
{
	struct cursor in = cursor_at(file, MAGIC_SIZE, recording->big_endian);
	uint64_t header_size = cursor_u64(&in), attr_stride = cursor_u64(&in);
	struct section attrs = read_section(&in), data = read_section(&in);
	uint64_t bitmap[BITMAP_WORDS] = { 0 };

	cursor_skip(&in, SECTION_SIZE); // event types, which perf itself ignores
	if (header_size >= HEADER_SIZE)
		read_bitmap(&in, bitmap);
	if (in.overrun)
		return error_new("it is cut short within its header");
	TRY(read_events(file, attrs, attr_stride, recording));
	if (data.offset < OLD_HEADER_SIZE || data.offset > file.size)
		return error_new("it is cut short or damaged: its records begin at offset %" PRIu64,
				 data.offset);

	uint64_t available = file.size - data.offset;
	*ret = (struct data_section){
		.bytes = { file.data + data.offset,
			   (size_t)(data.size ? MIN(data.size, available) : available) },
		.offset = data.offset,
		.is_unfinished = !data.size,
		.is_cut = data.size > available,
		.has_size = data.size,
		.is_understated =
			data.size && data.size < available &&
			has_record_at(file, data.offset + data.size, recording->big_endian),
	};
	recording->is_statistics = bitmap[0] >> FEATURE_STAT & 1;
	// The bitmap is written first and the features last, so in these cases there are none.
	if (!ret->is_unfinished && !ret->is_cut && !ret->is_understated)
		read_features(file, data.offset + data.size, bitmap, recording, warnings);
	return NULL;
}
