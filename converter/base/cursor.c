#include "base/cursor.h"

uint64_t cursor_unsigned(struct cursor *in, size_t size)
{
	struct span bytes = cursor_span(in, size >= 1 && size <= 8 ? size : UINT64_MAX);
	uint64_t value = 0;

	for (size_t i = 0; i < bytes.size; i++)
		value = value << 8 | bytes.data[in->big_endian ? i : bytes.size - 1 - i];
	return value;
}

static int64_t sign_extend(uint64_t value, uint64_t bits)
{
	if (bits == 0 || bits >= 64)
		return (int64_t)value;

	uint64_t sign = UINT64_C(1) << (bits - 1);
	return (int64_t)((value ^ sign) - sign);
}

int64_t cursor_signed(struct cursor *in, size_t size)
{
	return sign_extend(cursor_unsigned(in, size), (uint64_t)size * 8);
}

int64_t cursor_sleb128(struct cursor *in)
{
	size_t before = in->left;
	uint64_t value = cursor_uleb128(in);

	return sign_extend(value, (uint64_t)(before - in->left) * 7);
}

struct span span_until_nul(struct span bytes)
{
	if (bytes.size)
		bytes.size = strnlen((const char *)bytes.data, bytes.size);
	return bytes;
}

const char *cursor_string(struct cursor *in)
{
	size_t length = span_until_nul((struct span){ in->at, in->left }).size;
	struct span bytes = cursor_span(in, (uint64_t)length + 1);

	return bytes.size ? (const char *)bytes.data : "";
}
