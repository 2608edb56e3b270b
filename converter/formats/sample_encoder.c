#include "formats/sample_encoder.h"

#include "base/buffer.h"
#include "profile.pb-c.h"

// A tag is a field's number, and the wire type of a field that states its length.
enum {
	TAG_PROFILE_SAMPLE = 2 << 3 | 2,
	TAG_SAMPLE_LOCATION_ID = 1 << 3 | 2,
	TAG_SAMPLE_VALUE = 2 << 3 | 2,
	LONGEST_VARINT = 10,
	LONGEST_ID = 5,
	LONGEST_PREFIX = 1 + LONGEST_VARINT,
	SAMPLES_PREFETCHED = 8,
};

static bool encode_labels(struct sample_encoder *encoder, uint32_t set)
{
	const uint32_t *string_ids = encoder->numbering->strings.written;
	Perftools__Profiles__Sample message = PERFTOOLS__PROFILES__SAMPLE__INIT;
	const struct profile_label *labels =
		profile_labels(encoder->profile, set, &message.n_label);
	AUTO(free)
	Perftools__Profiles__Label *entries = memory_new(message.n_label, sizeof(*entries));
	AUTO(free)
	Perftools__Profiles__Label **pointers = memory_new(message.n_label, sizeof(void *));
	if (!entries || !pointers)
		return false;

	message.label = pointers;
	for (size_t i = 0; i < message.n_label; i++) {
		Perftools__Profiles__Label *entry = pointers[i] = &entries[i];
		perftools__profiles__label__init(entry);
		entry->key = string_ids[labels[i].key];
		entry->str = string_ids[labels[i].text];
		entry->num = labels[i].number;
		entry->num_unit = entry->str ? 0 : string_ids[encoder->profile->number_unit];
	}

	uint8_t *bytes =
		arena_new(&encoder->arena, protobuf_c_message_get_packed_size(&message.base), 1);
	if (bytes)
		encoder->label_fields[set] =
			(struct span){ bytes, protobuf_c_message_pack(&message.base, bytes) };
	return bytes;
}

bool sample_encoder_init(struct sample_encoder *encoder, const struct profile *profile,
			 const struct numbering *numbering)
{
	encoder->profile = profile;
	encoder->numbering = numbering;
	encoder->label_fields =
		arena_new(&encoder->arena, profile->label_sets.count, sizeof(struct span));
	for (uint32_t set = 0; encoder->label_fields && set < profile->label_sets.count; set++) {
		if (!encode_labels(encoder, set))
			return false;
	}
	return encoder->label_fields;
}

void sample_encoder_release(struct sample_encoder *encoder)
{
	arena_release(&encoder->arena);
}

bool sample_encoder_exceeds(const struct sample_encoder *encoder, size_t size)
{
	const struct profile *profile = encoder->profile;
	uint64_t longest_labels = 0, least = 0;

	for (size_t set = 0; set < profile->label_sets.count; set++)
		longest_labels = MAX(longest_labels, encoder->label_fields[set].size);
	// The lower bound below counts a byte for each id and value, and the arena holds more.
	if (profile->samples.arena.size + profile->samples.count * longest_labels <= size)
		return false; // as nearly always, without a look at each sample
	for (size_t i = 0; i < profile->samples.count; i++) {
		struct profile_sample sample = profile_sample(profile, i);
		least += sample.depth + profile->column_count +
			 encoder->label_fields[sample.labels].size;
	}
	return least > size;
}

static uint8_t *put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}

// A field's contents are written first, after room for a tag and a length of one byte.
static uint8_t *begin_field(uint8_t *field)
{
	return field + 2;
}

static uint8_t *end_field(uint8_t *field, uint8_t tag, const uint8_t *end)
{
	const size_t length = (size_t)(end - begin_field(field));
	uint8_t prefix[LONGEST_PREFIX] = { tag };
	const size_t prefix_size = (size_t)(put_varint(prefix + 1, length) - prefix);

	if (LIKELY(prefix_size == 2))
		return (uint8_t *)mempcpy(field, prefix, 2) + length;
	memmove(field + prefix_size, begin_field(field), length);
	return (uint8_t *)mempcpy(field, prefix, prefix_size) + length;
}

static bool append_sample(const struct sample_encoder *encoder, struct profile_sample sample,
			  struct buffer *out)
{
	const uint32_t *location_ids = encoder->numbering->locations.written;
	const uint32_t column_count = encoder->profile->column_count;
	const struct span labels = encoder->label_fields[sample.labels];

	if (!ARRAY_RESERVE(out, out->count + (size_t)3 * LONGEST_PREFIX +
					(size_t)sample.depth * LONGEST_ID +
					(size_t)column_count * LONGEST_VARINT + labels.size) ||
	    !out->items)
		return false;

	uint8_t *entry = out->items + out->count, *field = begin_field(entry),
		*at = begin_field(field);
	for (uint32_t i = 0; i < sample.depth; i++)
		at = put_varint(at, location_ids[sample.locations[i]]);
	field = end_field(field, TAG_SAMPLE_LOCATION_ID, at);
	at = begin_field(field);
	for (uint32_t i = 0; i < column_count; i++)
		at = put_varint(at, (uint64_t)sample.values[i]);
	at = mempcpy(end_field(field, TAG_SAMPLE_VALUE, at), labels.data, labels.size);
	out->count = (size_t)(end_field(entry, TAG_PROFILE_SAMPLE, at) - out->items);
	return true;
}

uint8_t *sample_encoder_run(const struct sample_encoder *encoder, size_t first, size_t count,
			    size_t *size)
{
	const uint32_t *order = encoder->numbering->samples + first;
	const struct interner *samples = &encoder->profile->samples;
	struct buffer out = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (i + 2 * SAMPLES_PREFETCHED < count) {
			__builtin_prefetch(&samples->items[order[i + 2 * SAMPLES_PREFETCHED]]);
			interned_prefetch(samples->items[order[i + SAMPLES_PREFETCHED]]);
		}
		if (!append_sample(encoder, profile_sample(encoder->profile, order[i]), &out)) {
			buffer_release(&out);
			return NULL;
		}
	}
	*size = out.count;
	return out.items;
}
