#include "symbolize/kernel.h"

#include <unistd.h>

#include "base/lock.h"
#include "base/memory.h"
#include "binary/symbols.h"
#include "symbolize/binary_symbols.h"
#include "symbolize/kernel_module.h"
#include "symbolize/kernel_module_file.h"

static const struct warning_kind unplaced_kernel = {
	.name = "unplaced_kernel",
	.cause = "the recording does not say where the kernel was loaded, so after a reboot kernel "
		 "names may be wrong",
	.remedy = "record as root or with sysctl kernel.kptr_restrict=0",
	.is_advice = true,
};

struct kernel_symbols {
	struct kernel_lists lists;
	struct build_id id;
	const char *release;
	struct arena strings;

	pthread_mutex_t image_mutex;
	bool is_image_sought, is_image_placed;
	struct binary *image;
	uint64_t load_bias;
};

static const struct binary_match *try_image(struct kernel_symbols *kernel, const char *path,
					    bool is_explicit)
{
	struct binary_request request = { .path = path,
					  .build_id = kernel->id,
					  .is_explicit = is_explicit };
	const struct binary_match *match = binary_finder_find(kernel->lists.finder, &request);

	for (size_t i = 0; match && binary_match_attempt(match, i); i++)
		kernel_lists_note(&kernel->lists, binary_match_attempt(match, i), NULL);
	return match;
}

// Where the recording does not place the kernel, kallsyms may.
static bool place_image(struct kernel_symbols *kernel, struct binary *image)
{
	struct vaddr loaded = kernel->lists.reference_address;
	struct placed_list placed;
	struct elf_addr linked, text = { 0 }, stext = { 0 };

	if (!*kernel->lists.reference_symbol) {
		(void)binary_symbol_address(image, "_text", &text);
		(void)binary_symbol_address(image, "_stext", &stext);
	}

	const char *reference = kernel_lists_reference(&kernel->lists, text.value, stext.value);
	if (!binary_symbol_address(image, reference, &linked))
		return false;
	kernel->is_image_placed = loaded.value != 0;
	if (!loaded.value && !(kernel_lists_best(&kernel->lists, KALLSYMS_TEXT, &placed) &&
			       kallsyms_address(placed.list, reference, &loaded)))
		loaded.value = linked.value;
	kernel->image = image;
	kernel->load_bias = loaded.value - linked.value;
	return true;
}

static struct error *open_named_image(struct kernel_symbols *kernel, const char *path)
{
	const struct binary_match *match = try_image(kernel, path, true);
	char id[BUILD_ID_TEXT_SIZE];

	if (!match)
		return error_no_memory();
	if (match->status == BINARY_MISMATCH)
		return error_new("--vmlinux %s: not the recorded kernel, whose build ID is %s",
				 path, build_id_format(&kernel->id, id));
	if (!match->binary) {
		const char *attempt = binary_match_attempt(match, 0);
		return error_new("--vmlinux %s", attempt ? attempt : path);
	}
	if (!place_image(kernel, match->binary))
		return error_new("--vmlinux %s: no symbol %s: it is stripped, or not a kernel",
				 path, kernel_lists_reference(&kernel->lists, 0, 0));
	return NULL;
}

// Whatever the path, the finder also tries the debug folders and caches by build ID, so it is asked
// for an absent file only once.
static void seek_image(struct kernel_symbols *kernel)
{
	static const char *const places[][2] = {
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ "/boot/vmlinux-", "" },
	};
	const char *root = search_root(binary_store_search(kernel->lists.store));

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		AUTO(free)
		char *path = memory_format("%s%s%s%s", root, places[i][0], kernel->release,
					   places[i][1]);
		if (!path || (i && access(path, F_OK)))
			continue;

		const struct binary_match *match = try_image(kernel, path + strlen(root), false);
		if (match && match->binary && place_image(kernel, match->binary))
			return;
	}
}

struct error *kernel_symbols_new(const struct symbol_context *context,
				 const struct kernel_description *description,
				 struct kernel_symbols **ret)
{
	AUTO(kernel_symbols_free) struct kernel_symbols *kernel = memory_new(1, sizeof(*kernel));
	if (!kernel)
		return error_no_memory();

	struct kernel_description own = *description;
	const char *release = own.machine.kernel_release;
	own.reference_symbol = arena_strdup(&kernel->strings, own.reference_symbol);
	kernel->release = arena_strdup(&kernel->strings, release ? release : "unknown");
	kernel->id = own.machine.kernel_id;
	// Only a build ID tells that a vmlinux which nobody named is the right one.
	kernel->is_image_sought = own.vmlinux || own.kallsyms || !kernel->id.size;
	pthread_mutex_init(&kernel->image_mutex, NULL);

	TRY(kernel_lists_init(&kernel->lists, context, &own));
	if (!own.reference_symbol || !kernel->release)
		return error_no_memory();
	if (own.vmlinux)
		TRY(open_named_image(kernel, own.vmlinux));
	*ret = TAKE(kernel);
	return NULL;
}

void kernel_symbols_free(struct kernel_symbols *kernel)
{
	if (!kernel)
		return;
	kernel_lists_release(&kernel->lists);
	arena_release(&kernel->strings);
	pthread_mutex_destroy(&kernel->image_mutex);
	free(kernel);
}

struct binary *kernel_symbols_image(struct kernel_symbols *kernel, uint64_t *load_bias)
{
	LOCK_SCOPE(&kernel->image_mutex);

	if (!kernel->is_image_sought)
		seek_image(kernel);
	kernel->is_image_sought = true;
	*load_bias = kernel->load_bias;
	return kernel->image;
}

void kernel_symbols_prepare(struct kernel_symbols *kernel)
{
	struct placed_list placed;
	uint64_t load_bias;

	if (!kernel_symbols_image(kernel, &load_bias))
		kernel_lists_best(&kernel->lists, KALLSYMS_TEXT, &placed);
}

// Asks about copies of those queries that lie in the image's code, turned into ELF addresses.
static const char *answer_from_image(const struct symbol_context *context,
				     struct kernel_symbols *kernel, struct symbol_query *queries,
				     size_t count)
{
	uint64_t bias;
	struct binary *image = kernel_symbols_image(kernel, &bias);
	AUTO(free) struct symbol_query *inside = image ? memory_new(count, sizeof(*inside)) : NULL;
	size_t inside_count = 0;

	if (!inside)
		return "none";
	for (size_t i = 0; i < count; i++) {
		struct elf_addr address = { queries[i].address - bias };
		if (!queries[i].frame_count &&
		    binary_segment_kind(image, address) == SEGMENT_CODE &&
		    (!inside_count || inside[inside_count - 1].address < address.value))
			inside[inside_count++].address = address.value;
	}

	const char *source = binary_symbols_answer(context, image, inside, inside_count);
	for (size_t i = 0, next = 0; i < count && next < inside_count; i++) {
		if (queries[i].address - bias != inside[next].address)
			continue;
		queries[i].frames = inside[next].frames;
		queries[i].frame_count = inside[next++].frame_count;
	}
	if (!kernel->is_image_placed)
		warnings_add(context->warnings, &unplaced_kernel, "%s", binary_info(image)->path);
	return source;
}

// How many queries lie below an address that the list states.
static size_t count_below(const struct symbol_query *queries, size_t count,
			  const struct placed_list *placed, struct vaddr listed)
{
	while (count && queries[count - 1].address >= listed.value + placed->shift)
		count--;
	return count;
}

static bool answer_from_list(const struct symbol_context *context, struct kernel_lists *lists,
			     enum kallsyms_extent extent, struct symbol_query *queries,
			     size_t count)
{
	struct placed_list placed;
	struct vaddr end;

	if (symbol_queries_are_answered(queries, count))
		return false;
	if (!kernel_lists_best(lists, extent, &placed)) {
		kernel_lists_warn_of_lack(lists, context->warnings);
		return false;
	}
	kernel_lists_accept(lists, &placed, context->warnings);
	if (!lists->reference_address.value && placed.origin >= LIST_RUNNING)
		warnings_add(context->warnings, &unplaced_kernel, "%s", placed.path);

	const struct vaddr highest = { queries[count - 1].address - placed.shift };
	if (kallsyms_address(placed.list, "_etext", &end)) {
		if (extent == KALLSYMS_TEXT)
			count = count_below(queries, count, &placed, end);
	} else if (kallsyms_stops_short(placed.list, highest, &end)) {
		kernel_lists_warn_of_cut(&placed, context->warnings);
		count = count_below(queries, count, &placed, end); // the last name may be cut too
	}
	// Modules and BPF programs lie elsewhere in each boot.
	bool is_same_boot = !placed.shift && placed.origin != LIST_CACHED;
	return kallsyms_answer(placed.list, is_same_boot ? KALLSYMS_ANY_MODULE : 0, placed.shift,
			       context->arena, queries, count);
}

const char *kernel_symbols_answer(const struct symbol_context *context,
				  struct kernel_symbols *kernel, const struct kernel_module *module,
				  struct symbol_query *queries, size_t count)
{
	if (!count)
		return "none";
	if (module)
		return kernel_module_answer(context, &kernel->lists, module, queries, count);

	const char *source = answer_from_image(context, kernel, queries, count);
	// Most addresses are in the kernel's own code, and then the rest of the list is never read.
	bool is_listed = answer_from_list(context, &kernel->lists, KALLSYMS_TEXT, queries, count);
	is_listed |= answer_from_list(context, &kernel->lists, KALLSYMS_ALL, queries, count);
	return is_listed && !strcmp(source, "none") ? "kallsyms" : source;
}

const char *kernel_symbols_attempt(const struct kernel_symbols *kernel, size_t index)
{
	return kernel_lists_attempt((struct kernel_lists *)&kernel->lists, index);
}

const struct binary_match *kernel_symbols_module_file(const struct kernel_symbols *kernel,
						      const struct binary_request *module)
{
	return kernel_module_file_find(kernel->lists.finder, module->path, module->build_id);
}
