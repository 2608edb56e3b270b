#include "base/build_id.h"

struct build_id build_id_from(struct span bytes)
{
	struct build_id id = { .size = (uint8_t)MIN(bytes.size, BUILD_ID_MAX_SIZE) };

	if (id.size)
		memcpy(id.bytes, bytes.data, id.size);
	return id;
}

bool build_id_matches(const struct build_id *recorded, const struct build_id *actual)
{
	if (!recorded->size || !actual->size)
		return false;
	if (recorded->size != actual->size && recorded->size != BUILD_ID_RECORDED_SIZE)
		return false;
	return !memcmp(recorded->bytes, actual->bytes, recorded->size);
}

struct build_id build_id_without_padding(struct build_id id)
{
	static const uint8_t zeros[BUILD_ID_RECORDED_SIZE];

	for (uint8_t size = 8; size <= 16 && id.size == BUILD_ID_RECORDED_SIZE; size += 8) {
		if (!memcmp(id.bytes + size, zeros, (size_t)(id.size - size)))
			id.size = size;
	}
	return id;
}

const char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE])
{
	static const char digits[] = "0123456789abcdef";
	char *at = text;

	for (size_t i = 0; i < id->size; i++) {
		*at++ = digits[id->bytes[i] >> 4];
		*at++ = digits[id->bytes[i] & 15];
	}
	*at = '\0';
	return text;
}
