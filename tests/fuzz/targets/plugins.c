// Every hook of every plugin, on an image that is one run of code and one table.
#include <elf.h>

#include "base/memory.h"
#include "harness.h"
#include "loader/descriptor.h"
#include "unwind/site.h"

enum {
	CHOICE_IMAGE_FLAGS = P2P_IMAGE_BIG_ENDIAN | P2P_IMAGE_VDSO,
	CHOICE_FUNCTION = 1 << 2,
	CHOICE_MODE = 1 << 3,
	CHOICE_INTERRUPTED = 1 << 4,
	CHOICE_CFI = 1 << 5,
	SITE_COUNT = 8,
	CHAIN_ROOM = 4,
};

struct fake_image {
	struct p2p_span code, table;
	uint8_t choices, section_choice;
	uint32_t mode;
};

static bool bytes_at(const struct p2p_image *image, uint64_t address, struct p2p_span *ret)
{
	const struct fake_image *fake = image->host;

	*ret = address - fake->code.address < fake->code.size ? fake->code : fake->table;
	return address - ret->address < ret->size;
}

static bool segment(const struct p2p_image *image, uint32_t type, struct p2p_span *ret)
{
	(void)type;
	*ret = ((const struct fake_image *)image->host)->table;
	return ret->size;
}

// The length of a section's name picks the bit that says whether it is there.
static bool section(const struct p2p_image *image, const char *name, struct p2p_span *ret)
{
	const struct fake_image *fake = image->host;

	*ret = strstr(name, "got") == name + 1 ? fake->table : fake->code;
	return ret->size && fake->section_choice >> strlen(name) % 8 & 1;
}

static bool function_at(const struct p2p_image *image, uint64_t address, struct p2p_symbol *ret)
{
	const struct fake_image *fake = image->host;

	*ret = (struct p2p_symbol){ "f",	fake->code.address, fake->code.size,
				    fake->mode, STT_FUNC,	    fake->section_choice };
	return fake->choices & CHOICE_FUNCTION && address - ret->address < ret->size;
}

// `seed` gives the flags, and addresses near the site's or zero.
static void repair_chain(const struct p2p_arch *arch, const struct p2p_site *site,
			 const struct p2p_rule *rule, uint16_t seed)
{
	const uint32_t count = 1 + (seed >> 3 & 3U);
	AUTO(free) uint64_t *addresses = memory_new(count + CHAIN_ROOM, sizeof(*addresses));
	const struct p2p_chain chain = {
		.size = sizeof(chain),
		.flags = seed & 7U,
		.leaf = site,
		.leaf_rule = rule,
		.link = site->address + 4 * (seed >> 5 & 3U),
		.addresses = addresses,
		.count = count,
		.capacity = count + CHAIN_ROOM,
	};

	addresses[0] = site->address;
	for (uint32_t i = 1; i < count; i++) {
		uint64_t step = (uint64_t)seed >> (5 + 2 * i) & 3;
		addresses[i] = step ? site->address + 4 * step : 0;
	}
	REQUIRE(arch->repair_chain(&chain) <= chain.capacity);
}

static void ask_all(const struct p2p_arch *arch, const struct p2p_site *site, uint16_t chain_seed)
{
	struct p2p_rule override = { 0 }, fallback = { 0 };
	struct p2p_stub stub = { 0 };
	struct p2p_instruction instruction = { 0 };
	uint16_t result = P2P_NONE;
	uint64_t caller = 0, bound = 0;

	if (arch->call_size)
		REQUIRE(arch->call_size(site) <= P2P_MAX_CALL_SIZE);
	if (arch->override_rule)
		arch->override_rule(site, &override);

	bool has_rule = arch->fallback_rule && arch->fallback_rule(site, &fallback);
	REQUIRE(MAX(override.saved_count, fallback.saved_count) <= P2P_MAX_REGISTERS);
	if (arch->correct_cfi && has_rule) {
		struct p2p_rule cfi = fallback;

		arch->correct_cfi(site, &cfi);
		REQUIRE(cfi.saved_count <= P2P_MAX_REGISTERS);
	}
	if (arch->find_stub)
		arch->find_stub(site->image, site->address, &stub);
	if (arch->repair_chain)
		repair_chain(arch, site, has_rule ? &fallback : NULL, chain_seed);
	if (arch->instruction_at && arch->instruction_at(site, &instruction))
		REQUIRE(instruction_is_valid(instruction));
	if (arch->clone_result && arch->clone_result(site, &result))
		REQUIRE(descriptor_register(arch, result));
	if (arch->loses_frame_pointer)
		arch->loses_frame_pointer(site);
	if (arch->call_target)
		REQUIRE(arch->call_target(site, site) <= P2P_TARGET_OTHER);
	if (arch->only_caller)
		arch->only_caller(site, &caller);
	if (arch->function_start && arch->function_start(site, &bound))
		REQUIRE(bound <= site->address);
	if (arch->function_end && arch->function_end(site, site->address + 256, &bound))
		REQUIRE(bound <= site->address + 256);

	struct p2p_decoded decoded = { 0 };
	if (arch->decode && arch->decode(site, &decoded))
		REQUIRE(decoded.size && decoded.size <= P2P_MAX_CALL_SIZE);
}

// A copy, so that ASan sees a read on either side.
static struct p2p_span span_copy(struct span bytes, uint64_t address)
{
	uint8_t *copy = memory_new_raw(bytes.size, 1);

	if (bytes.size)
		memcpy(copy, bytes.data, bytes.size);
	return (struct p2p_span){ copy, address, bytes.size };
}

void fuzz_one(struct cursor *in)
{
	const struct p2p_arch *arch = fuzz_choose_arch(in);
	if (!arch)
		return;

	struct fake_image fake = { .choices = cursor_u8(in) };
	// Each machine reads other bytes of e_flags.
	const uint32_t elf_flags = cursor_u8(in) * UINT32_C(0x01010101);
	struct p2p_image image = { sizeof(image), fake.choices & CHOICE_IMAGE_FLAGS,
				   elf_flags,	  &fake,
				   bytes_at,	  segment,
				   section,	  function_at };
	fake.section_choice = cursor_u8(in);
	fake.mode = fake.choices & CHOICE_MODE ? arch->mode_mask : 0;

	uint16_t chain_seed = cursor_u16(in), first_site = cursor_u16(in);
	uint64_t code_address = cursor_u64(in), table_address = cursor_u64(in);
	fake.table = span_copy(cursor_span(in, cursor_u8(in)), table_address);
	fake.code = span_copy(cursor_span(in, in->left), code_address);

	for (uint64_t i = 0; i < SITE_COUNT; i++) {
		const struct p2p_site site = {
			.size = sizeof(site),
			.flags = (fake.choices & CHOICE_INTERRUPTED ? P2P_SITE_INTERRUPTED : 0U) |
				 (fake.choices & CHOICE_CFI ? P2P_SITE_HAS_CFI : 0U),
			.image = &image,
			.address = code_address +
				   (first_site + i * arch->insn_align) % (fake.code.size + 2),
			.known_start = fake.choices & CHOICE_CFI ? code_address : 0,
			.mode = fake.mode,
		};
		ask_all(arch, &site, chain_seed);
	}
	free((void *)fake.table.data);
	free((void *)fake.code.data);
}
