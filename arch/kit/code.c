#include <perf2pprof/kit/code.h>

bool p2p_code_open(const struct p2p_image *image, uint64_t address, struct p2p_code *ret)
{
	ret->big_endian = image->flags & P2P_IMAGE_BIG_ENDIAN;
	return image->bytes_at(image, address, &ret->span);
}

bool p2p_code_open_little(const struct p2p_image *image, uint64_t address, struct p2p_code *ret)
{
	ret->big_endian = false;
	return image->bytes_at(image, address, &ret->span);
}

bool p2p_code_open_section(const struct p2p_image *image, const char *name, uint64_t address,
			   struct p2p_code *ret)
{
	ret->big_endian = image->flags & P2P_IMAGE_BIG_ENDIAN;
	return image->section(image, name, &ret->span) && p2p_code_left(ret, address);
}

bool p2p_code_open_plt(const struct p2p_image *image, uint64_t address, struct p2p_code *ret)
{
	return p2p_code_open_section(image, ".plt", address, ret) ||
	       p2p_code_open_section(image, ".iplt", address, ret);
}

uint64_t p2p_code_number(const struct p2p_code *code, uint64_t address, unsigned size)
{
	const uint8_t *bytes = p2p_code_bytes(code, address, size);
	uint64_t value = 0;

	for (unsigned i = 0; bytes && i < size; i++)
		value = value << 8 | bytes[code->big_endian ? i : size - 1 - i];
	return value;
}
