// Bounds-checked reading of untrusted bytes, in either byte order and at any alignment.
//
// An overrun yields zeros and sticks, so a parser reads like its format and checks once.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

// Borrowed bytes.
struct span {
	const uint8_t *data;
	size_t size;
};

struct cursor {
	const uint8_t *at;
	size_t left;
	bool big_endian;
	bool overrun;
};

static inline uint16_t load_u16(const uint8_t *at, bool big_endian)
{
	uint16_t value;

	memcpy(&value, at, sizeof(value));
	return big_endian == HOST_IS_BIG_ENDIAN ? value : __builtin_bswap16(value);
}

static inline uint32_t load_u32(const uint8_t *at, bool big_endian)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return big_endian == HOST_IS_BIG_ENDIAN ? value : __builtin_bswap32(value);
}

static inline uint64_t load_u64(const uint8_t *at, bool big_endian)
{
	uint64_t value;

	memcpy(&value, at, sizeof(value));
	return big_endian == HOST_IS_BIG_ENDIAN ? value : __builtin_bswap64(value);
}

// Whether `size` bytes at `offset` lie within `bytes`.
static inline bool span_holds(struct span bytes, uint64_t offset, uint64_t size)
{
	return offset <= bytes.size && size <= bytes.size - offset;
}

static inline bool span_starts_with(struct span bytes, const char *prefix)
{
	return bytes.size && bytes.size >= strlen(prefix) &&
	       !memcmp(bytes.data, prefix, strlen(prefix));
}

static inline struct cursor cursor_over(struct span bytes, bool big_endian)
{
	return (struct cursor){ .at = bytes.data, .left = bytes.size, .big_endian = big_endian };
}

static inline void cursor_fail(struct cursor *in)
{
	in->left = 0;
	in->overrun = true;
}

// The next `size` bytes, or an empty span after an overrun.
static inline struct span cursor_span(struct cursor *in, uint64_t size)
{
	if (UNLIKELY(size > in->left)) {
		cursor_fail(in);
		return (struct span){ 0 };
	}
	struct span bytes = { in->at, (size_t)size };
	if (size) // an empty cursor may point nowhere
		in->at += size;
	in->left -= (size_t)size;
	return bytes;
}

// The next `count` items, where `count` itself is untrusted.
static inline struct span cursor_array(struct cursor *in, uint64_t count, uint64_t item_size)
{
	uint64_t size;

	return cursor_span(in, __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

static inline void cursor_skip(struct cursor *in, uint64_t size)
{
	cursor_span(in, size);
}

// A cursor over the rest of `bytes`, from an untrusted offset.
static inline struct cursor cursor_at(struct span bytes, uint64_t offset, bool big_endian)
{
	struct cursor in = cursor_over(bytes, big_endian);

	cursor_skip(&in, offset);
	return in;
}

// A cursor confined to the next `size` bytes, which `in` steps over.
static inline struct cursor cursor_split(struct cursor *in, uint64_t size)
{
	struct cursor part = cursor_over(cursor_span(in, size), in->big_endian);

	part.overrun = in->overrun;
	return part;
}

static inline uint8_t cursor_u8(struct cursor *in)
{
	struct span bytes = cursor_span(in, 1);

	return bytes.size ? *bytes.data : 0;
}

static inline uint16_t cursor_u16(struct cursor *in)
{
	struct span bytes = cursor_span(in, 2);

	return bytes.size ? load_u16(bytes.data, in->big_endian) : 0;
}

static inline uint32_t cursor_u32(struct cursor *in)
{
	struct span bytes = cursor_span(in, 4);

	return bytes.size ? load_u32(bytes.data, in->big_endian) : 0;
}

static inline uint64_t cursor_u64(struct cursor *in)
{
	struct span bytes = cursor_span(in, 8);

	return bytes.size ? load_u64(bytes.data, in->big_endian) : 0;
}

// An integer of 1 to 8 bytes; any other size is an overrun.
uint64_t cursor_unsigned(struct cursor *in, size_t size);
int64_t cursor_signed(struct cursor *in, size_t size);

static inline uint64_t cursor_uleb128(struct cursor *in)
{
	uint64_t value = 0;

	for (uint64_t shift = 0;; shift += 7) {
		uint8_t byte = cursor_u8(in);
		if (shift < 64)
			value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
}

int64_t cursor_sleb128(struct cursor *in);

// A NUL-terminated string, borrowed. Without a NUL it is an overrun, and "".
const char *cursor_string(struct cursor *in);

// The bytes before the first NUL, or all of them.
struct span span_until_nul(struct span bytes);
