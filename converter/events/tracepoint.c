#include "events/tracepoint.h"

#include <event-parse.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/lock.h"
#include "base/memory.h"
#include "base/text.h"
#include "perfdata/features.h"

enum {
	MAX_FORMAT_SIZE = 1 << 16,
	LOCATION_BITS = 16
};

struct format_reader {
	const struct recording *recording;
	struct arena *arena;
	const struct tracepoint_format **formats;
	struct cursor in;
	uint8_t long_size;
	bool is_damaged;
};

DEFINE_AUTO(tep_free, struct tep_handle)

static enum field_kind kind_of(const struct tep_format_field *field)
{
	bool has_number_size =
		field->size == 1 || field->size == 2 || field->size == 4 || field->size == 8;

	if (field->flags & TEP_FIELD_IS_STRING)
		return strstr(field->type, "char") && !strstr(field->type, "unsigned")
			       ? FIELD_STRING
			       : FIELD_BYTES;
	if ((field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC)) || !has_number_size)
		return FIELD_BYTES;
	if (field->flags & TEP_FIELD_IS_POINTER)
		return FIELD_POINTER;
	return field->flags & TEP_FIELD_IS_SIGNED ? FIELD_SIGNED : FIELD_UNSIGNED;
}

static bool is_int(const char *type)
{
	if (text_starts_with(type, "const "))
		type += strlen("const ");
	return !strcmp(type, "int") || !strcmp(type, "pid_t") || !strcmp(type, "clockid_t");
}

static bool copy_fields(struct arena *arena, const struct tep_format_field *field,
			struct tracepoint_format *format)
{
	for (; field; field = field->next) {
		if (!field->name || !field->type)
			continue;

		struct field *copy = &format->fields[format->field_count++];
		*copy = (struct field){
			.name = arena_strdup(arena, field->name),
			.kind = kind_of(field),
			.offset = (uint32_t)field->offset,
			.size = (uint32_t)field->size,
			.is_widened_int = field->size == 8 && is_int(field->type),
		};
		if (field->flags & TEP_FIELD_IS_DYNAMIC)
			copy->storage = field->flags & TEP_FIELD_IS_RELATIVE
						? FIELD_LOCATED_RELATIVE
						: FIELD_LOCATED;
		if (!copy->name)
			return false;
	}
	return true;
}

static size_t count_fields(const struct tep_format_field *field)
{
	size_t count = 0;

	for (; field; field = field->next)
		count++;
	return count;
}

static const struct tracepoint_format *copy_format(struct arena *arena, const char *system,
						   const struct tep_event *event)
{
	const struct tep_format *source = &event->format;
	struct tracepoint_format *format = arena_new(arena, 1, sizeof(*format));
	if (!format)
		return NULL;

	format->name = arena_format(arena, "%s:%s", system, event->name);
	format->fields =
		arena_new(arena, count_fields(source->fields) + count_fields(source->common_fields),
			  sizeof(*format->fields));
	return format->name && format->fields && copy_fields(arena, source->fields, format) &&
			       copy_fields(arena, source->common_fields, format)
		       ? format
		       : NULL;
}

// `text` ends before the print format: that is C, costly to parse, and of no use here.
static const struct tracepoint_format *parse_format(struct format_reader *reader,
						    const char *system, struct span text)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; // the parser keeps global state
	LOCK_SCOPE(&mutex);
	AUTO(tep_free) struct tep_handle *handle = tep_alloc();
	AUTO(free) char *whole = memory_format("%.*sprint fmt: \"\"\n", (int)text.size, text.data);
	struct tep_event *event = NULL;

	if (!handle || !whole) {
		memory_note_failure();
		return NULL;
	}
	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_long_size(handle, reader->long_size);
	tep_parse_format(handle, &event, whole, strlen(whole), system);
	reader->is_damaged |= !event;
	return event ? copy_format(reader->arena, system, event) : NULL;
}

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

	if (print_format)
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
			format = parse_format(reader, system, text);
		if (!format)
			return;
		reader->formats[i] = format;
	}
}

static void read_system(struct format_reader *reader, const char *system)
{
	struct cursor *in = &reader->in;

	for (uint32_t count = cursor_u32(in); count && !in->overrun; count--)
		read_format(reader, system, cursor_span(in, cursor_u64(in)));
}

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
	reader.long_size = cursor_u8(in);
	cursor_skip(in, sizeof(uint32_t)); // page size
	for (int i = 0; i < 2; i++) {	   // the layouts of ftrace's own pages and events
		cursor_string(in);
		cursor_skip(in, cursor_u64(in));
	}
	read_system(&reader, "ftrace");
	for (uint32_t count = cursor_u32(in); count && !in->overrun; count--)
		read_system(&reader, cursor_string(in));
	if (in->overrun || reader.is_damaged)
		feature_warn_damaged(FEATURE_TRACING_DATA, warnings);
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
