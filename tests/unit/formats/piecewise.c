// A profile's gzip, which is put together from pieces.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "formats/format.h"
#include "formats/gzip.h"

DEFINE_AUTO(fclose, FILE)

enum {
	LOCATIONS = 1 << 10
};

// Distinct stacks of two frames, added in either order.
static struct profile *new_profile(uint32_t sample_count, bool is_reversed)
{
	struct profile *profile = profile_new(1);
	uint32_t locations[LOCATIONS];

	for (uint32_t i = 0; i < LOCATIONS; i++) {
		const uint32_t at = is_reversed ? LOCATIONS - 1 - i : i;
		locations[at] =
			profile_add_location(profile, &(struct profile_location){ .address = at });
	}
	for (uint32_t i = 0; i < sample_count; i++) {
		const uint32_t at = is_reversed ? sample_count - 1 - i : i;
		const uint32_t stack[] = { locations[at % LOCATIONS], locations[at / LOCATIONS] };
		profile_queue_sample(profile,
				     &(struct profile_sample){ stack, 2, 0, &(int64_t){ 1 } });
	}
	profile_flush_samples(profile);
	profile_freeze(profile);
	assert_int_equal(profile->samples.count, sample_count);
	return profile;
}

static struct buffer read_back(FILE *file)
{
	struct buffer bytes = { 0 };
	const size_t size = (size_t)lseek(fileno(file), 0, SEEK_END);

	assert_true(ARRAY_RESERVE(&bytes, size));
	assert_int_equal(pread(fileno(file), bytes.items, size, 0), size);
	bytes.count = size;
	return bytes;
}

static struct buffer written(const struct profile *profile, unsigned threads)
{
	AUTO(pool_free) struct pool *pool = NULL;
	AUTO(fclose) FILE *file = tmpfile();

	assert_null(pool_new(threads, &pool));
	assert_null(pprof_format.write(profile, pool, fileno(file)));
	return read_back(file);
}

// zlib checks the CRC and the size, and stops at the end of the first member.
static struct buffer inflate_only_member(const struct buffer *member)
{
	struct buffer plain = { 0 };
	z_stream stream = { .next_in = member->items, .avail_in = (uInt)member->count };
	int result = inflateInit2(&stream, MAX_WBITS + 16);

	while (result == Z_OK && ARRAY_RESERVE(&plain, plain.count + 1)) {
		stream.next_out = plain.items + plain.count;
		stream.avail_out = (uInt)(plain.capacity - plain.count);
		result = inflate(&stream, Z_NO_FLUSH);
		plain.count = stream.total_out;
	}
	inflateEnd(&stream);
	assert_int_equal(result, Z_STREAM_END);
	assert_int_equal(stream.avail_in, 0);
	return plain;
}

static bool are_equal(const struct buffer *a, const struct buffer *b)
{
	return a->count == b->count && (!a->count || !memcmp(a->items, b->items, a->count));
}

static void a_profile_is_one_member_whose_bytes_only_its_content_decides(void **state)
{
	static const uint32_t sample_counts[] = { 0, 1, 20000, 200000 };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(sample_counts); i++) {
		AUTO(profile_free) struct profile *profile = new_profile(sample_counts[i], false);
		AUTO(profile_free) struct profile *reversed = new_profile(sample_counts[i], true);
		SCOPED(buffer_release) struct buffer first = written(profile, 1);
		SCOPED(buffer_release) struct buffer second = written(reversed, 3);
		SCOPED(buffer_release) struct buffer plain = inflate_only_member(&first);

		assert_true(are_equal(&first, &second));
		assert_true(plain.count > sample_counts[i]);
		assert_true(pprof_format.recognize(buffer_span(&first), "a"));
	}
}

static void empty_and_incompressible_pieces_survive(void **state)
{
	static const size_t sizes[] = { 0, 1, 300000, 0, 129, 65535, 65536, 8, 9, 3000000 };
	SCOPED(gzip_release) struct gzip gzip = { 0 };
	SCOPED(buffer_release) struct buffer expected = { 0 };
	AUTO(fclose) FILE *file = tmpfile();

	(void)state;
	assert_true(gzip_init(&gzip, COUNT_OF(sizes)));
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		AUTO(free) uint8_t *bytes = memory_new_raw(sizes[i], 1);
		for (size_t at = 0; at < sizes[i]; at++)
			bytes[at] = (uint8_t)(scatter(scatter(at) ^ at << 7) >> 56);
		assert_true(buffer_append(&expected, bytes, sizes[i]));
		gzip_put(&gzip, i, (struct span){ bytes, sizes[i] });
	}
	assert_null(gzip_write(&gzip, fileno(file)));

	SCOPED(buffer_release) struct buffer member = read_back(file);
	SCOPED(buffer_release) struct buffer found = inflate_only_member(&member);
	assert_true(member.count > expected.count / 2);
	assert_true(are_equal(&found, &expected));
}

static void nothing_is_written_when_a_piece_is_missing(void **state)
{
	SCOPED(gzip_release) struct gzip gzip = { 0 };
	AUTO(fclose) FILE *file = tmpfile();

	(void)state;
	assert_true(gzip_init(&gzip, 2));
	gzip_put(&gzip, 0, (struct span){ (const uint8_t *)"piece", 5 });

	AUTO(error_free) struct error *err = gzip_write(&gzip, fileno(file));
	assert_int_equal(error_code(err), ERROR_SHORTAGE);
	assert_int_equal(lseek(fileno(file), 0, SEEK_END), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_profile_is_one_member_whose_bytes_only_its_content_decides),
		cmocka_unit_test(empty_and_incompressible_pieces_survive),
		cmocka_unit_test(nothing_is_written_when_a_piece_is_missing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
