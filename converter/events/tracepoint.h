// The formats of tracepoints, as the recording stores them, and the fields of their samples.
//
// A tracepoint's sample carries a C struct as its raw data. The layout differs between kernels, so
// perf copies each event's format from tracefs:
//
//     name: sched_switch
//     ID: 316
//     format:
//             field:unsigned short common_type;  offset:0;  size:2;  signed:0;
//             ...
//             field:pid_t next_pid;  offset:56;  size:4;  signed:1;
//     print fmt: ...
//
// The ID is the attr's config. tracepoint.c finds these texts, tracepoint_syntax reduces them,
// and tracepoint_format parses them.
#pragma once

#include "perfdata/recording.h"

enum field_kind {
	FIELD_UNSIGNED,
	FIELD_SIGNED,
	FIELD_POINTER,
	FIELD_STRING,
	FIELD_BYTES,
};

enum field_storage {
	FIELD_IN_PLACE,
	FIELD_LOCATED,		// it holds the length and offset of its data: __data_loc
	FIELD_LOCATED_RELATIVE, // the same, counted from its own end: __rel_loc
};

struct field {
	const char *name;
	enum field_kind kind;
	enum field_storage storage;
	uint32_t offset, size;
	bool is_widened_int; // a system call's int, stored in a long without its sign
};

struct tracepoint_format {
	const char *name; // "system:event"
	struct field *fields;
	size_t field_count;
	bool lacks_fields; // some could not be read
};

// Sets formats[i] for each tracepoint among the recording's events that it has a format for.
void tracepoint_formats_read(const struct recording *recording, struct arena *arena,
			     struct warnings *warnings, const struct tracepoint_format **formats);
// NULL if there is no such field, or no format.
const struct field *tracepoint_field(const struct tracepoint_format *format, const char *name);

static inline bool field_is_number(const struct field *field)
{
	return field->kind == FIELD_UNSIGNED || field->kind == FIELD_SIGNED;
}

enum {
	FIELD_TEXT_SIZE = 4096
};

// These fail if the sample's raw data is too short.
bool field_read_number(const struct field *field, struct span raw, bool big_endian, int64_t *ret);
bool field_read_text(const struct field *field, struct span raw, bool big_endian,
		     char text[FIELD_TEXT_SIZE]);
