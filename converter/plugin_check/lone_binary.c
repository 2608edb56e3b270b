#include "plugin_check/lone_binary.h"

#include "base/memory.h"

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
	return NULL;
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
}
