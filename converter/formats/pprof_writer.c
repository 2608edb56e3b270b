#include "formats/pprof_writer.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "formats/gzip.h"
#include "formats/sample_encoder.h"
#include "profile.pb-c.h"

// Protobuf readers refuse a message of 2 GiB or more (protobuf.dev, "Proto Limits").
#define MAX_PROFILE_SIZE ((size_t)INT32_MAX)

enum {
	ENTRIES_PER_PIECE = 2048
};

typedef Perftools__Profiles__Profile ProfileMessage;
typedef Perftools__Profiles__ValueType ValueTypeMessage;
typedef Perftools__Profiles__Mapping MappingMessage;
typedef Perftools__Profiles__Location LocationMessage;
typedef Perftools__Profiles__Line LineMessage;
typedef Perftools__Profiles__Function FunctionMessage;

struct writer;
struct piece;

// Puts a piece's entries into `message`, allocating from `arena`; false when memory ran out.
typedef bool describe_piece(const struct writer *writer, const struct piece *piece,
			    struct arena *arena, ProfileMessage *message);

// A run of entries of one table, encoded as a Profile of its own. Messages that are written one
// after another read as one, so pieces can be encoded in parallel.
struct piece {
	describe_piece *describe; // NULL for samples
	uint32_t first, count;
};

struct writer {
	const struct profile *profile;
	struct numbering numbering;
	struct sample_encoder samples;
	struct {
		struct piece *items;
		size_t count, capacity;
	} pieces;
	struct gzip gzip;
	_Atomic size_t size; // of the pieces so far, before compression
};

static int64_t string_id(const struct writer *writer, uint32_t string)
{
	return writer->numbering.strings.written[string];
}

// The array of pointers to initialized messages that protobuf-c wants for a repeated field.
static void *new_messages(struct arena *arena, size_t count,
			  const ProtobufCMessageDescriptor *descriptor)
{
	void **pointers = arena_new(arena, count, sizeof(void *));
	char *messages = arena_new(arena, count, descriptor->sizeof_message);
	if (!pointers || !messages)
		return NULL;

	for (size_t i = 0; i < count; i++) {
		pointers[i] = messages + i * descriptor->sizeof_message;
		protobuf_c_message_init(descriptor, pointers[i]);
	}
	return pointers;
}

static bool describe_header(const struct writer *writer, const struct piece *piece,
			    struct arena *arena, ProfileMessage *message)
{
	const struct profile *profile = writer->profile;
	ValueTypeMessage **types = new_messages(arena, profile->column_count,
						&perftools__profiles__value_type__descriptor);
	if (!types)
		return false;

	(void)piece;
	for (uint32_t i = 0; i < profile->column_count; i++) {
		types[i]->type = string_id(writer, profile->columns[i].name);
		types[i]->unit = string_id(writer, profile->columns[i].unit);
	}
	message->sample_type = types;
	message->n_sample_type = profile->column_count;
	message->time_nanos = profile->time_nanos;
	message->duration_nanos = profile->duration_nanos;
	message->period = profile->period;
	if (profile->column_count) {
		message->period_type = types[profile->period_column];
		// Left unset, it would mean the last column (profile.proto).
		message->default_sample_type = types[profile->default_column]->type;
	}
	return true;
}

static bool describe_mappings(const struct writer *writer, const struct piece *piece,
			      struct arena *arena, ProfileMessage *message)
{
	message->n_mapping = piece->count;
	message->mapping =
		new_messages(arena, piece->count, &perftools__profiles__mapping__descriptor);
	for (uint32_t i = 0; message->mapping && i < piece->count; i++) {
		MappingMessage *entry = message->mapping[i];
		entry->id = piece->first + i + 1;

		uint32_t id = writer->numbering.mappings.original[entry->id];
		const struct profile_mapping *mapping = profile_mapping(writer->profile, id);
		const struct profile_mapping_facts *facts =
			profile_mapping_facts(writer->profile, id);
		entry->memory_start = mapping->start;
		entry->memory_limit = mapping->limit;
		entry->file_offset = mapping->offset;
		entry->filename = string_id(writer, mapping->file);
		entry->build_id = string_id(writer, mapping->build_id);
		entry->has_functions = facts->has_functions;
		entry->has_filenames = facts->has_filenames;
		entry->has_line_numbers = facts->has_line_numbers;
		entry->has_inline_frames = facts->has_inline_frames;
	}
	return message->mapping;
}

static bool describe_locations(const struct writer *writer, const struct piece *piece,
			       struct arena *arena, ProfileMessage *message)
{
	const struct numbering *numbering = &writer->numbering;

	message->n_location = piece->count;
	message->location =
		new_messages(arena, piece->count, &perftools__profiles__location__descriptor);
	for (uint32_t i = 0; message->location && i < piece->count; i++) {
		LocationMessage *entry = message->location[i];
		entry->id = piece->first + i + 1;

		const struct profile_location *location =
			profile_location(writer->profile, numbering->locations.original[entry->id]);
		entry->mapping_id = numbering->mappings.written[location->mapping];
		entry->address = location->address;
		entry->n_line = location->line_count;
		entry->line =
			new_messages(arena, entry->n_line, &perftools__profiles__line__descriptor);
		if (!entry->line)
			return false;
		for (uint32_t j = 0; j < location->line_count; j++) {
			LineMessage *line = entry->line[j];
			line->function_id =
				numbering->functions.written[location->lines[j].function];
			line->line = location->lines[j].line;
			line->column = location->lines[j].column;
		}
	}
	return message->location;
}

static bool describe_functions(const struct writer *writer, const struct piece *piece,
			       struct arena *arena, ProfileMessage *message)
{
	message->n_function = piece->count;
	message->function =
		new_messages(arena, piece->count, &perftools__profiles__function__descriptor);
	for (uint32_t i = 0; message->function && i < piece->count; i++) {
		FunctionMessage *entry = message->function[i];
		entry->id = piece->first + i + 1;

		const struct profile_function *function = profile_function(
			writer->profile, writer->numbering.functions.original[entry->id]);
		entry->name = string_id(writer, function->name);
		entry->system_name = string_id(writer, function->system_name);
		entry->filename = string_id(writer, function->file);
		entry->start_line = function->start_line;
	}
	return message->function;
}

static bool describe_strings(const struct writer *writer, const struct piece *piece,
			     struct arena *arena, ProfileMessage *message)
{
	message->n_string_table = piece->count;
	message->string_table = arena_new(arena, piece->count, sizeof(char *));
	for (uint32_t i = 0; message->string_table && i < piece->count; i++) {
		uint32_t id = writer->numbering.strings.original[piece->first + i];
		message->string_table[i] = (char *)profile_string(writer->profile, id);
	}
	return message->string_table;
}

static bool plan_table(struct writer *writer, describe_piece *describe, size_t count)
{
	for (size_t first = 0; first < count; first += ENTRIES_PER_PIECE) {
		struct piece piece = {
			.describe = describe,
			.first = (uint32_t)first,
			.count = (uint32_t)MIN(count - first, ENTRIES_PER_PIECE),
		};
		if (!ARRAY_PUSH(&writer->pieces, piece))
			return false;
	}
	return true;
}

// The header is a single piece: pprof takes a second time_nanos for concatenated profiles, and
// refuses them (profile/encode.go). The string table includes entry 0, the empty string.
static bool plan_pieces(struct writer *writer)
{
	const struct numbering *numbering = &writer->numbering;

	return plan_table(writer, describe_header, 1) &&
	       plan_table(writer, NULL, writer->profile->samples.count) &&
	       plan_table(writer, describe_mappings, numbering->mappings.last) &&
	       plan_table(writer, describe_locations, numbering->locations.last) &&
	       plan_table(writer, describe_functions, numbering->functions.last) &&
	       plan_table(writer, describe_strings, (size_t)numbering->strings.last + 1);
}

static uint8_t *encode_message(const struct writer *writer, const struct piece *piece, size_t *size)
{
	SCOPED(arena_release) struct arena arena = { 0 };
	ProfileMessage message = PERFTOOLS__PROFILES__PROFILE__INIT;

	if (!piece->describe(writer, piece, &arena, &message))
		return NULL;
	*size = protobuf_c_message_get_packed_size(&message.base);

	uint8_t *bytes = memory_new_raw(*size, 1);
	if (bytes)
		protobuf_c_message_pack(&message.base, bytes);
	return bytes;
}

static void encode_piece(void *context, size_t index)
{
	struct writer *writer = context;
	const struct piece *piece = &writer->pieces.items[index];
	size_t size = 0;

	if (writer->size > MAX_PROFILE_SIZE)
		return;

	AUTO(free)
	uint8_t *bytes = piece->describe ? encode_message(writer, piece, &size)
					 : sample_encoder_run(&writer->samples, piece->first,
							      piece->count, &size);
	writer->size += size;
	if (bytes && writer->size <= MAX_PROFILE_SIZE)
		gzip_put(&writer->gzip, index, (struct span){ bytes, size });
}

static void writer_release(struct writer *writer)
{
	gzip_release(&writer->gzip);
	free(writer->pieces.items);
	sample_encoder_release(&writer->samples);
	numbering_release(&writer->numbering);
}

struct error *pprof_write(const struct profile *profile, struct pool *pool, int fd)
{
	SCOPED(writer_release) struct writer writer = { .profile = profile };

	if (profile->failed || !numbering_build(&writer.numbering, profile, pool) ||
	    !sample_encoder_init(&writer.samples, profile, &writer.numbering) ||
	    !plan_pieces(&writer) || !gzip_init(&writer.gzip, writer.pieces.count))
		return error_no_memory();

	bool is_too_large = sample_encoder_exceeds(&writer.samples, MAX_PROFILE_SIZE);
	if (!is_too_large)
		pool_for_each(pool, writer.pieces.count, encode_piece, &writer);
	if (is_too_large || writer.size > MAX_PROFILE_SIZE)
		return error_limit(
			"the profile would pass protobuf's limit of 2 GiB: shrink it with "
			"--fold-aslr, --labels, --max-stack or a filter such as --time");
	numbering_release(&writer.numbering);
	return gzip_write(&writer.gzip, fd);
}
