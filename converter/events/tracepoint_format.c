#include "events/tracepoint_format.h"

#include <event-parse.h>

#include "base/lock.h"
#include "base/memory.h"
#include "base/text.h"
#include "events/tracepoint_syntax.h"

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

static struct tracepoint_format *copy_format(struct arena *arena, const char *system,
					     const struct tep_event *event)
{
	struct tracepoint_format *format = arena_new(arena, 1, sizeof(*format));
	if (!format)
		return NULL;

	format->name = arena_format(arena, "%s:%s", system, event->name);
	format->fields = arena_new(arena, (size_t)event->format.nr_common, sizeof(*format->fields));
	return format->name && format->fields &&
			       copy_fields(arena, event->format.common_fields, format)
		       ? format
		       : NULL;
}

// libtraceevent crashes when an allocation fails, so it is called only with ample room in the heap.
static bool has_room_to_parse(size_t text_size)
{
	enum {
		ROOM_PER_BYTE = 32,
		ROOM_FOR_HANDLE = 32 << 10
	};
	AUTO(free)
	void *room = memory_new_raw(text_size + ROOM_FOR_HANDLE / ROOM_PER_BYTE, ROOM_PER_BYTE);

	return room;
}

const struct tracepoint_format *tracepoint_format_parse(const char *system, struct span text,
							struct arena *arena)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; // the library keeps global state
	AUTO(free) char *copy = memory_format("%.*s", (int)text.size, text.data);
	SCOPED(buffer_release) struct buffer reduced = { 0 };
	bool lacks_fields = false;

	if (!copy || !tracepoint_syntax_reduce(copy, &reduced, &lacks_fields) ||
	    !has_room_to_parse(reduced.count))
		return NULL;

	LOCK_SCOPE(&mutex);
	AUTO(tep_free) struct tep_handle *handle = tep_alloc();
	struct tep_event *event = NULL;

	tep_set_loglevel(TEP_LOG_NONE);
	if (!handle ||
	    tep_parse_format(handle, &event, (char *)reduced.items, reduced.count - 1, system) ||
	    !event) {
		memory_note_failure(); // nothing else can go wrong with a reduced format
		return NULL;
	}

	struct tracepoint_format *format = copy_format(arena, system, event);
	if (format)
		format->lacks_fields = lacks_fields;
	return format;
}
