#include "events/tracepoint.h"

#include <inttypes.h>
#include <stdio.h>

#include "events/tracepoint_format.h"
#include "perfdata/features.h"

enum {
	MAX_FORMAT_SIZE = 1 << 16, // up to "print fmt:"; a longer format is skipped as damaged
	LOCATION_BITS = 16
};

static const struct warning_kind unread_fields = {
	.name = "unsupported_tracepoint_fields",
	.cause = "tracepoint formats with fields that --fields and --sum cannot read",
	.is_advice = true,
};

struct format_reader {
	const struct recording *recording;
	struct arena *arena;
	const struct tracepoint_format **formats;
	struct cursor in;
	bool is_damaged;
};

static const uint8_t *find_text(struct span bytes, const char *text)
{
	return bytes.size ? memmem(bytes.data, bytes.size, text, strlen(text)) : NULL;
}

static bool read_id(struct span text, uint64_t *ret)
{
	const char *const marker = "\nID: ";
	const uint8_t *at = find_text(text, marker), *end = text.data + text.size;
	if (!at)
		return false;

	for (at += strlen(marker), *ret = 0; at < end && *at >= '0' && *at <= '9'; at++)
		*ret = *ret * 10 + (uint64_t)(*at - '0');
	return true;
}

static void read_format(struct format_reader *reader, const char *system, struct span text)
{
	const struct recording *recording = reader->recording;
	const uint8_t *print_format = find_text(text, "print fmt:");
	const struct tracepoint_format *format = NULL;
	uint64_t id;

	if (print_format) // which is C, and of no use here
		text.size = (size_t)(print_format - text.data);
	if (!text.size || text.size > MAX_FORMAT_SIZE || !read_id(text, &id)) {
		reader->is_damaged = true;
		return;
	}
	for (size_t i = 0; i < recording->events.count; i++) {
		const struct attr *attr = &recording->events.items[i]->attr;
		if (attr->type != EVENT_TRACEPOINT || attr->config != id || reader->formats[i])
			continue;
		if (!format)
			format = tracepoint_format_parse(system, text, reader->arena);
		if (!format) {
			reader->is_damaged = true;
			return;
		}
		reader->formats[i] = format;
	}
}

static void read_system(struct format_reader *reader, const char *system)
{
	struct cursor *in = &reader->in;

	for (uint32_t count = cursor_u32(in); count && !in->overrun; count--)
		read_format(reader, system, cursor_span(in, cursor_u64(in)));
}

// The tracing data, as Linux's tools/perf/util/trace-event-read.c reads it. A text is a u64 size
// and as many bytes, in a byte order that the data states for itself.
//
//     magic | version string | u8 is big-endian | u8 size of a long | u32 size of a page
//     "header_page" | text | "header_event" | text
//     u32 count | count x text                                 the formats of ftrace
//     u32 systems | systems x | name | u32 count | count x text
//     more, which we do not read
void tracepoint_formats_read(const struct recording *recording, struct arena *arena,
			     struct warnings *warnings, const struct tracepoint_format **formats)
{
	static const char magic[] = "\x17\x08\x44tracing";
	struct format_reader reader = { recording, arena, formats,
					.in = cursor_over(recording->tracing_data, false) };
	struct cursor *in = &reader.in;

	if (!in->left)
		return;

	struct span start = cursor_span(in, strlen(magic));
	if (!start.size || memcmp(start.data, magic, start.size) != 0)
		cursor_fail(in);
	cursor_string(in); // version
	in->big_endian = cursor_u8(in);
	cursor_skip(in, 1 + sizeof(uint32_t)); // the sizes of a long and of a page
	for (int i = 0; i < 2; i++) {	       // the layouts of ftrace's own pages and events
		cursor_string(in);
		cursor_skip(in, cursor_u64(in));
	}
	read_system(&reader, "ftrace");
	for (uint32_t count = cursor_u32(in); count && !in->overrun; count--)
		read_system(&reader, cursor_string(in));
	if (in->overrun || reader.is_damaged)
		feature_warn_damaged(FEATURE_TRACING_DATA, warnings);
	for (size_t i = 0; i < recording->events.count; i++) {
		if (formats[i] && formats[i]->lacks_fields)
			warnings_add(warnings, &unread_fields, "%s", formats[i]->name);
	}
}

const struct field *tracepoint_field(const struct tracepoint_format *format, const char *name)
{
	for (size_t i = 0; format && i < format->field_count; i++) {
		if (!strcmp(format->fields[i].name, name))
			return &format->fields[i];
	}
	return NULL;
}

bool field_read_number(const struct field *field, struct span raw, bool big_endian, int64_t *ret)
{
	struct cursor in = cursor_at(raw, field->offset, big_endian);

	*ret = field->kind == FIELD_SIGNED ? cursor_signed(&in, field->size)
					   : (int64_t)cursor_unsigned(&in, field->size);
	if (field->is_widened_int)
		*ret = (int32_t)*ret;
	return !in.overrun;
}

static bool read_bytes(const struct field *field, struct span raw, bool big_endian,
		       struct span *ret)
{
	struct cursor in = cursor_at(raw, field->offset, big_endian);
	uint64_t size = field->size ? field->size : in.left; // an open array runs to the end

	// Such a field has its data's size in its upper 16 bits, and the offset in the lower.
	if (field->storage != FIELD_IN_PLACE) {
		uint32_t location = cursor_u32(&in);
		uint64_t base = field->storage == FIELD_LOCATED ? 0 : raw.size - in.left;
		if (in.overrun)
			return false;
		in = cursor_at(raw, base + (uint16_t)location, big_endian);
		size = location >> LOCATION_BITS;
	}
	*ret = cursor_span(&in, size);
	return !in.overrun;
}

bool field_read_text(const struct field *field, struct span raw, bool big_endian,
		     char text[FIELD_TEXT_SIZE])
{
	struct span bytes;
	int64_t pointer;

	*text = '\0';
	if (field->kind == FIELD_POINTER)
		return field_read_number(field, raw, big_endian, &pointer) &&
		       snprintf(text, FIELD_TEXT_SIZE, "0x%" PRIx64, (uint64_t)pointer) > 0;
	if (!read_bytes(field, raw, big_endian, &bytes))
		return false;
	if (field->kind == FIELD_STRING && bytes.size)
		snprintf(text, FIELD_TEXT_SIZE, "%.*s", (int)bytes.size, bytes.data);
	for (size_t i = 0;
	     field->kind == FIELD_BYTES && i < MIN(bytes.size, FIELD_TEXT_SIZE / 2 - 1); i++)
		snprintf(text + 2 * i, 3, "%02x", bytes.data[i]);
	return true;
}
