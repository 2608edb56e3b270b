#include "plugin_check/lone_binary.h"

#include "base/memory.h"
#include "binary/files.h"

static bool add_code(struct lone_binary *lone, const char *name, struct elf_addr address,
		     uint64_t size)
{
	size = MIN(size, binary_bytes_from(lone->binary, address).size);
	if (!size || binary_segment_kind(lone->binary, address) != SEGMENT_CODE ||
	    lone_binary_holds(lone, address.value))
		return true;

	const struct code_range range = { name, address.value, MIN(size, MAX_TRIAL_CODE_SIZE),
					  size > MAX_TRIAL_CODE_SIZE };
	lone->code_size += range.size;
	return ARRAY_PUSH(&lone->code, range);
}

static bool find_code(struct lone_binary *lone, const struct elf_file *file)
{
	for (size_t i = 0; i < file->section_count; i++) {
		const struct elf_section *section = &file->sections[i];

		if ((section->flags & SHF_EXECINSTR) &&
		    !add_code(lone, section->name, section->address, section->stored.size))
			return false;
	}
	for (size_t i = 0; !file->section_count && i < file->segment_count; i++) {
		const struct elf_segment *segment = &file->segments[i];

		if (segment->type == PT_LOAD &&
		    !add_code(lone, "a segment", segment->address, segment->file_size))
			return false;
	}
	return true;
}

// Every vDSO of Linux is named linux-vdso*.so.1 or linux-gate.so.1.
static bool is_vdso(const struct binary *bin)
{
	uint64_t strings, name;

	if (!binary_dynamic_entry(bin, DT_STRTAB, &strings) ||
	    !binary_dynamic_entry(bin, DT_SONAME, &name))
		return false;

	const struct span text = binary_bytes_from(bin, (struct elf_addr){ strings + name });
	return span_starts_with(text, "linux-vdso") || span_starts_with(text, "linux-gate");
}

static bool function_in_original(const struct p2p_image *copy, uint64_t address,
				 struct p2p_symbol *ret)
{
	const struct p2p_image *image = binary_image(copy->host);

	return image->function_at(image, address, ret);
}

struct error *lone_binary_open(const char *path, const struct plugin_set *plugins,
			       struct lone_binary *ret)
{
	static const struct search_options search = { 0 };
	static const struct recorded_machine machine = { 0 };
	struct binary_request request = { .path = path, .is_explicit = true };

	ret->warnings = memory_new(1, sizeof(*ret->warnings));
	if (!ret->warnings)
		return error_no_memory();
	warnings_init(ret->warnings);
	TRY(binary_store_new(&search, plugins, 0, &ret->store));
	TRY(binary_finder_new(ret->store, &machine, ret->warnings, &ret->finder));

	const struct binary_match *match = binary_finder_find(ret->finder, &request);
	if (!match)
		return error_no_memory();
	if (!match->binary) {
		const char *attempt = binary_match_attempt(match, 0);

		return attempt ? error_new("%s", attempt) : error_new("%s: not a binary", path);
	}

	const struct binary_info *info = binary_info(match->binary);
	if (!info->arch)
		return error_new(
			"%s: the plugin describes no %u-bit architecture with e_machine %u", path,
			info->word_size * 8, info->elf_machine);
	ret->binary = match->binary;
	ret->image = *binary_image(ret->binary);
	ret->image.function_at = function_in_original;
	if (is_vdso(ret->binary))
		ret->image.flags |= P2P_IMAGE_VDSO;
	return find_code(ret, binary_files(ret->binary)->in_role[ROLE_CODE]) ? NULL
									     : error_no_memory();
}

bool lone_binary_holds(const struct lone_binary *lone, uint64_t code_address)
{
	for (size_t i = 0; i < lone->code.count; i++) {
		if (code_address - lone->code.items[i].address < lone->code.items[i].size)
			return true;
	}
	return false;
}

void lone_binary_release(struct lone_binary *lone)
{
	if (lone->finder)
		binary_finder_free(lone->finder);
	if (lone->store)
		binary_store_free(lone->store);
	if (lone->warnings)
		warnings_release(lone->warnings);
	free(lone->warnings);
	free(lone->code.items);
}
