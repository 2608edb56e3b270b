#include "perfdata/reader.h"

#include <inttypes.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/memory.h"
#include "base/text.h"
#include "perfdata/simpleperf.h"

enum {
	RECORDS_PREFETCHED = 8,
	BYTES_PREFETCHED = 2048
};

static const struct warning_kind unfinished_recording = {
	.name = "unfinished_recording",
	.remedy = "everything up to the last whole record was converted",
};

static const struct warning_kind damaged_recording = {
	.name = "damaged_recording",
	.remedy = "everything before that was converted, and nothing after it",
};

static const struct input_part *current_part(const struct reader *reader)
{
	return reader->input.parts.items[reader->part];
}

static void unparsed_clear(struct unparsed *bytes)
{
	block_drop(bytes->block);
	*bytes = (struct unparsed){ 0 };
}

static void unparsed_advance(struct unparsed *bytes, size_t size)
{
	bytes->unread.data += size;
	bytes->unread.size -= size;
	bytes->offset += size;
}

// Where more bytes can be put after the unread ones. A block is filled to its last byte, so which
// records share one does not depend on how a pipe hands them over.
static uint8_t *unparsed_room(struct unparsed *bytes, struct block_pool *pool, size_t *size)
{
	struct block *block = bytes->block;
	size_t start = block ? (size_t)(bytes->unread.data - block->data) : 0;

	if (!block || start + bytes->unread.size == BLOCK_SIZE) {
		block = block_new(pool);
		if (!block)
			return NULL;
		if (bytes->unread.size)
			memcpy(block->data, bytes->unread.data, bytes->unread.size);
		block_drop(bytes->block);
		bytes->block = block;
		bytes->unread.data = block->data;
		start = 0;
	}
	*size = BLOCK_SIZE - start - bytes->unread.size;
	return block->data + start + bytes->unread.size;
}

static void begin_part(struct reader *reader)
{
	struct input_part *part = reader->input.parts.items[reader->part];

	reader->stored = (struct unparsed){
		.unread = part->data.bytes,
		.block = reader->input.stream ? NULL : &part->block,
		.offset = part->data.offset,
	};
}

static void end_part(struct reader *reader)
{
	unparsed_clear(&reader->stored);
	unparsed_clear(&reader->unpacked);
	reader->is_unpacking = false;
	if (reader->zstd) // each part is a stream of its own
		ZSTD_DCtx_reset(reader->zstd, ZSTD_reset_session_only);
	if (reader->input.parts.count > 1)
		mapped_file_evict(&current_part(reader)->file, current_part(reader)->file.bytes);
	reader->evicted_size = 0;
	reader->finished_parts_size += current_part(reader)->file.bytes.size;
	if (++reader->part < reader->input.parts.count)
		begin_part(reader);
}

static void end_part_early(struct reader *reader, const struct warning_kind *kind, const char *what,
			   uint64_t offset, const char *cause)
{
	const char *name = current_part(reader)->name;
	const char *text = arena_format(&reader->recording.arena,
					"the recording is %s at offset %" PRIu64 "%s%s (%s)", what,
					offset, name ? " of " : "", name ? name : "", cause);

	if (text)
		warnings_add(reader->warnings, kind, "%s", text);
	if (!reader->early_end)
		reader->early_end = text;
	end_part(reader);
}

static void end_at_damage(struct reader *reader, uint64_t offset, const char *cause)
{
	end_part_early(reader, &damaged_recording, "damaged", offset, cause);
}

void reader_end_at(struct reader *reader, const struct record *record, const char *cause)
{
	end_at_damage(reader, record->offset, cause);
}

static void end_at_cut(struct reader *reader, const char *cause)
{
	end_part_early(reader, &unfinished_recording, "cut short", reader->stored.offset, cause);
}

static void end_at_last_byte(struct reader *reader)
{
	const struct data_section *data = &current_part(reader)->data;
	const struct input *input = &reader->input;
	const char *packing = input->stream ? byte_source_damage(input->stream) : input->damage;

	if (packing)
		end_at_cut(reader, packing);
	else if (data->is_unfinished)
		end_at_cut(reader, "it is unfinished: perf record was killed, or still runs");
	else if (data->is_cut)
		end_at_cut(reader, "the file is truncated");
	else if (data->is_understated)
		end_at_damage(reader, reader->stored.offset,
			      "the records go on past the size that the header gives them");
	else if (data->has_size && reader->stored.unread.size)
		end_at_damage(reader, reader->stored.offset,
			      "a record runs past the end of the records");
	else if (reader->stored.unread.size || reader->unpacked.unread.size)
		end_at_cut(reader, "its last record is truncated");
	else
		end_part(reader);
}

static struct error *refill_stored(struct reader *reader, bool *has_more)
{
	size_t room_size, got;

	*has_more = false;
	if (!reader->input.stream)
		return NULL;

	uint8_t *room = unparsed_room(&reader->stored, &reader->blocks, &room_size);
	if (!room)
		return error_no_memory();
	TRY(byte_source_read_some(reader->input.stream, room, room_size, &got));
	reader->stored.unread.size += got;
	*has_more = got;
	return NULL;
}

// The pieces form one zstd stream that is never finished, and any of them may yield nothing.
static struct error *refill_unpacked(struct reader *reader)
{
	ZSTD_inBuffer in = { reader->packed.data, reader->packed.size, 0 };
	ZSTD_outBuffer out = { 0 };

	out.dst = unparsed_room(&reader->unpacked, &reader->blocks, &out.size);
	if (!out.dst)
		return error_no_memory();

	size_t result = ZSTD_decompressStream(reader->zstd, &out, &in);
	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		return error_no_memory();
	if (ZSTD_isError(result)) {
		end_at_damage(reader, reader->packed_offset,
			      "a compressed record cannot be unpacked");
		return NULL;
	}
	reader->packed = (struct span){ reader->packed.data + in.pos, in.size - in.pos };
	reader->is_unpacking = reader->packed.size || out.pos == out.size;
	reader->unpacked.unread.size += out.pos;
	reader->unpacked_size += out.pos;
	if (reader->unpacked_size > MAX_UNPACKED_PER_RECORD)
		return error_limit("the compressed record at offset %" PRIu64
				   " unpacks to more than the limit of %d MiB",
				   reader->packed_offset, MAX_UNPACKED_PER_RECORD >> 20);
	return NULL;
}

static struct error *begin_unpacking(struct reader *reader, const struct record *record)
{
	struct cursor in = cursor_over(record->body, reader->recording.big_endian);

	reader->packed = record->type == RECORD_COMPRESSED2 ? cursor_span(&in, cursor_u64(&in))
							    : record->body;
	if (in.overrun) {
		end_at_damage(reader, record->offset,
			      "a compressed record is shorter than it claims");
		return NULL;
	}
	if (!reader->zstd)
		reader->zstd = ZSTD_createDCtx();
	reader->has_compressed_records = true;
	reader->is_unpacking = reader->packed.size;
	reader->packed_offset = record->offset;
	reader->unpacked_size = 0;
	return reader->zstd ? NULL : error_no_memory();
}

// Steps over `size` bytes that follow a record, copying them to `copy` unless that is NULL.
static struct error *take_payload(struct reader *reader, const struct record *record, uint64_t size,
				  uint8_t *copy, bool *is_whole)
{
	if (reader->input.stream)
		reader_feed(reader)->patience = WAIT_FOR_EVER; // a round is under way
	for (*is_whole = true; size && *is_whole;) {
		size_t step = (size_t)MIN(size, reader->stored.unread.size);
		if (copy)
			copy = mempcpy(copy, reader->stored.unread.data, step);
		unparsed_advance(&reader->stored, step);
		size -= step;
		if (size)
			TRY(refill_stored(reader, is_whole));
	}
	if (!*is_whole)
		end_part_early(reader, &unfinished_recording, "cut short or damaged",
			       record->offset, "the data that follows a record runs past the end");
	return NULL;
}

static struct error *take_tracing_data(struct reader *reader, struct record *record, bool *is_whole)
{
	struct cursor in = cursor_over(record->body, reader->recording.big_endian);
	uint32_t size = cursor_u32(&in);

	// Older simpleperf counts it within the record. perf's has at most padding after the size.
	if (in.left > sizeof(uint32_t) && size <= in.left) {
		record->payload = cursor_span(&in, size);
		*is_whole = true;
		return NULL;
	}
	if (size > MAX_TRACING_DATA_SIZE) {
		*is_whole = false;
		end_at_damage(reader, record->offset, "tracing data passes the limit of 256 MiB");
		return NULL;
	}
	free(reader->tracing_data);
	reader->tracing_data = memory_new_raw(size, 1);
	if (!reader->tracing_data)
		return error_no_memory();
	record->payload = (struct span){ reader->tracing_data, size };
	record->body.size = 0; // its block may be gone once the payload has been read
	return take_payload(reader, record, size, reader->tracing_data, is_whole);
}

// The sample that follows is replaced by one among the unpacked records, which are read first.
static struct error *take_callchain(struct reader *reader, const struct record *record)
{
	SCOPED(buffer_release) struct buffer joined = { 0 };
	struct record sample;

	if (reader->unpacked.unread.size ||
	    !record_parse(reader->stored.unread, reader->recording.big_endian, &sample) ||
	    !simpleperf_join_callchain(&reader->recording, record, &sample, &joined))
		return NULL;

	reader->packed_offset = reader->stored.offset;
	unparsed_advance(&reader->stored, record_bytes(&sample).size);
	for (size_t done = 0, size; done < joined.count; done += size) {
		uint8_t *room = unparsed_room(&reader->unpacked, &reader->blocks, &size);
		if (!room)
			return error_no_memory();
		size = MIN(size, joined.count - done);
		memcpy(room, joined.items + done, size);
		reader->unpacked.unread.size += size;
	}
	return NULL;
}

// Deals with the stored records that are about the stream itself.
static struct error *handle_stored(struct reader *reader, struct record *record,
				   bool *is_for_caller)
{
	struct cursor in = cursor_over(record->body, reader->recording.big_endian);
	bool is_whole;

	*is_for_caller = false;
	switch (record->type) {
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED2:
		return begin_unpacking(reader, record);
	case RECORD_AUXTRACE: {
		uint64_t size = cursor_u64(&in);
		TRY(take_payload(reader, record, size, NULL, &is_whole));
		reader->hardware_trace_size += is_whole ? size : 0;
		return NULL;
	}
	case RECORD_TRACING_DATA:
		return take_tracing_data(reader, record, is_for_caller);
	case RECORD_SIMPLEPERF_CALLCHAIN:
		return take_callchain(reader, record);
	default:
		*is_for_caller = true;
		return NULL;
	}
}

static ALWAYS_INLINE bool take_record(const struct reader *reader, struct unparsed *bytes,
				      struct record *ret)
{
	if (!record_parse(bytes->unread, reader->recording.big_endian, ret))
		return false;
	ret->block = bytes->block;
	ret->part = current_part(reader)->name;
	ret->was_compressed = bytes == &reader->unpacked;
	ret->offset = ret->was_compressed ? reader->packed_offset : bytes->offset;
	ret->payload = (struct span){ 0 };
	unparsed_advance(bytes, RECORD_HEADER_SIZE + ret->body.size);

	// Each header is a cache miss that depends on the last, but samples mostly have one size.
	size_t ahead =
		MAX(RECORDS_PREFETCHED * (RECORD_HEADER_SIZE + ret->body.size), BYTES_PREFETCHED);
	if (ahead + CACHE_LINE_SIZE < bytes->unread.size) {
		__builtin_prefetch(bytes->unread.data + ahead);
		__builtin_prefetch(bytes->unread.data + ahead + CACHE_LINE_SIZE);
	}
	return true;
}

static bool has_impossible_header(const struct reader *reader, const struct unparsed *bytes)
{
	return bytes->unread.size >= RECORD_HEADER_SIZE &&
	       load_u16(bytes->unread.data + 6, reader->recording.big_endian) < RECORD_HEADER_SIZE;
}

static struct error *seek_record(struct reader *reader, struct record *ret)
{
	static const char *const too_small = "a record is smaller than its own header";

	while (!reader_is_at_end(reader)) {
		bool succeeded = false;

		if (take_record(reader, &reader->unpacked, ret))
			return NULL;
		if (has_impossible_header(reader, &reader->unpacked)) {
			end_at_damage(reader, reader->packed_offset, too_small);
		} else if (reader->is_unpacking) {
			TRY(refill_unpacked(reader));
		} else if (take_record(reader, &reader->stored, ret)) {
			if (LIKELY(ret->type < RECORD_FIRST_FROM_PERF))
				return NULL;
			TRY(handle_stored(reader, ret, &succeeded));
			if (succeeded)
				return NULL;
		} else if (has_impossible_header(reader, &reader->stored)) {
			end_at_damage(reader, reader->stored.offset, too_small);
		} else {
			TRY(refill_stored(reader, &succeeded));
			if (succeeded)
				continue;
			if (reader->input.stream && !byte_source_is_at_end(reader->input.stream))
				break;
			end_at_last_byte(reader);
		}
	}
	*ret = (struct record){ 0 };
	return NULL;
}

// Nearly always a sample is next, and this much can be inlined.
struct error *reader_next(struct reader *reader, struct record *ret)
{
	const bool is_packed = reader->unpacked.unread.size || reader->is_unpacking;
	struct unparsed *bytes = is_packed ? &reader->unpacked : &reader->stored;

	if (LIKELY(bytes->unread.size >= RECORD_HEADER_SIZE &&
		   load_u32(bytes->unread.data, reader->recording.big_endian) == RECORD_SAMPLE &&
		   take_record(reader, bytes, ret)))
		return NULL;
	return seek_record(reader, ret);
}

// --switch-output adds the date and time, to a hundredth of a second (fetch_current_timestamp() in
// tools/perf/util/time-utils.c). Compressing the file may have added more.
static bool is_named_by_time(const char *path)
{
	static const char example[] = ".2026010123595999";

	for (const char *at = text_basename(path); (at = strstr(at, ".20")); at++) {
		if (1 + strspn(at + 1, "0123456789") == strlen(example))
			return true;
	}
	return false;
}

struct error *reader_open(struct reader *reader, const char *path, struct warnings *warnings)
{
	*reader = (struct reader){ .warnings = warnings };
	recording_init(&reader->recording);
	reader->recording.is_one_of_several = is_named_by_time(path);
	block_pool_init(&reader->blocks);
	TRY(input_open(&reader->input, path, &reader->recording, warnings));
	begin_part(reader);
	return NULL;
}

void reader_finish(struct reader *reader)
{
	for (size_t i = 0; i < reader->input.parts.count; i++) {
		const struct mapped_file *file = &reader->input.parts.items[i]->file;
		mapped_file_evict(file, file->bytes);
	}
	block_pool_shrink(&reader->blocks);
}

void reader_close(struct reader *reader)
{
	unparsed_clear(&reader->stored);
	unparsed_clear(&reader->unpacked);
	ZSTD_freeDCtx(reader->zstd);
	free(reader->tracing_data);
	input_close(&reader->input);
	block_pool_release(&reader->blocks);
	recording_release(&reader->recording);
}

void reader_evict_behind(struct reader *reader)
{
	if (reader->input.stream || reader_is_at_end(reader))
		return;

	const struct mapped_file *file = &current_part(reader)->file;
	const size_t kept = reader->has_compressed_records ? BLOCK_SIZE : RESIDENT_BUDGET;
	const size_t step = reader->has_compressed_records ? RESIDENCY_UNIT : STRETCH_SIZE;
	if (reader->stored.offset < reader->evicted_size + kept + step)
		return;

	size_t size = ((size_t)reader->stored.offset - reader->evicted_size - kept) / step * step;
	mapped_file_evict(file, (struct span){ file->bytes.data + reader->evicted_size, size });
	reader->evicted_size += size;
}

bool reader_is_near(const struct reader *reader, const struct block *block, struct span bytes)
{
	return block && block->file && block == reader->stored.block &&
	       bytes.data >= block->file->bytes.data + reader->evicted_size;
}

uint64_t reader_position(const struct reader *reader)
{
	if (reader->input.stream)
		return reader_feed(reader)->consumed;
	return reader->finished_parts_size + reader->stored.offset;
}
