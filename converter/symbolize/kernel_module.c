#include "symbolize/kernel_module.h"

#include <stdio.h>

#include "base/text.h"
#include "symbolize/kernel_module_file.h"

enum {
	MODULE_NAME_SIZE = 128,
	MODULE_ALIGNMENT = 4096,
};

static const struct warning_kind missing_module = {
	.name = "missing_module",
	.cause = "no symbols for kernel modules",
	.remedy = "pass --kallsyms a copy made while they were loaded, or put their files under "
		  "--symfs",
};

static const struct warning_kind other_module = {
	.name = "mismatched_module",
	.cause = "kernel modules that lack lines, as their files do not agree with kallsyms",
	.remedy = "supply the build that was loaded with --symfs or --debug-dir",
	.is_advice = true,
};

// "/lib/modules/.../snd-pcm.ko.xz" and "[snd_pcm]" are both "snd_pcm".
static void module_name(const char *path, char name[MODULE_NAME_SIZE])
{
	const char *base = text_basename(path);

	snprintf(name, MODULE_NAME_SIZE, "%s", base + (*base == '['));
	name[strcspn(name, ".]")] = '\0';
	for (char *dash = strchr(name, '-'); dash; dash = strchr(dash, '-'))
		*dash = '_';
}

// Whether the module that is loaded now under this name is known to be another build.
static bool is_replaced(const char *name, const struct build_id *recorded)
{
	struct build_id loaded = recorded->size ? host_module_id(name) : *recorded;

	return loaded.size && !build_id_matches(recorded, &loaded);
}

// The recorded address of the module's symbols minus the listed one. A module begins with its code,
// and moves by whole pages.
static uint64_t module_shift(const struct placed_list *placed, const struct kallsyms_module *listed,
			     const struct kernel_module *module)
{
	uint64_t page_mask = ~(uint64_t)(MODULE_ALIGNMENT - 1);
	bool is_same_boot = placed->origin < LIST_RUNNING && !placed->shift &&
			    listed->lowest.value >= module->start &&
			    listed->highest.value - module->start < module->size;

	if (is_same_boot || !module->start)
		return 0;
	return (module->start & page_mask) - (listed->lowest.value & page_mask);
}

static bool answer_from_list(const struct symbol_context *context, struct kernel_lists *lists,
			     enum list_origin origin, const struct kernel_module *module,
			     struct symbol_query *queries, size_t count)
{
	char name[MODULE_NAME_SIZE];
	struct placed_list placed;

	module_name(module->path, name);
	if (!kernel_lists_read(lists, origin, KALLSYMS_ALL, &placed))
		return false;

	const struct kallsyms_module *listed = kallsyms_module(placed.list, name);
	if (!listed || (!module->start && placed.shift) ||
	    (origin == LIST_RUNNING && is_replaced(name, &module->build_id)))
		return false;
	kernel_lists_accept(lists, &placed, context->warnings);
	kallsyms_answer(placed.list, listed->id, module_shift(&placed, listed, module),
			context->arena, queries, count);
	return true;
}

static const char *answer_with_names(const struct symbol_context *context,
				     struct kernel_lists *lists, const struct kernel_module *module,
				     struct elf_file *file, struct symbol_query *queries,
				     size_t count)
{
	for (enum list_origin origin = 0; origin < LIST_CACHED; origin++)
		if (answer_from_list(context, lists, origin, module, queries, count))
			return "kallsyms";
	// The cached list comes last: the module may have been rebuilt since that was made.
	if (file && kernel_module_file_answer(file, (struct vaddr){ module->start }, context->arena,
					      queries, count))
		return "symtab";
	if (answer_from_list(context, lists, LIST_CACHED, module, queries, count))
		return "kallsyms";
	warnings_add(context->warnings, &missing_module, "%s", module->path);
	return "none";
}

static struct symbol_query *ask_again(const struct symbol_query *queries, size_t count,
				      struct arena *arena)
{
	struct symbol_query *copies = arena_copy(arena, queries, count * sizeof(*queries));

	if (copies)
		symbol_queries_forget(copies, count);
	return copies;
}

static bool disagree(const struct symbol_query *a, const struct symbol_query *b)
{
	return a->frame_count && b->frame_count && strcmp(a->frames->name, b->frames->name) != 0;
}

// The kernel's layout is only inferred, and perf often records no build ID for a module. So lines
// are taken only where the file's symbols give the name that is known: without an ID, everywhere.
static bool add_lines(const struct symbol_context *context, const struct binary_match *match,
		      struct vaddr start, struct symbol_query *queries, size_t count)
{
	SCOPED(arena_release) struct arena arena = { 0 };
	struct symbol_query *names = ask_again(queries, count, &arena);
	struct symbol_query *lines = ask_again(queries, count, &arena);
	bool has_lines = false;
	if (!names || !lines)
		return false;

	kernel_module_file_answer(kernel_module_file_symbols(match->binary), start, &arena, names,
				  count);
	for (size_t i = 0; i < count; i++) {
		if (!disagree(&names[i], &queries[i]))
			continue;
		warnings_add(context->warnings, &other_module, "%s", match->path);
		if (match->status != BINARY_VERIFIED)
			return false;
		break;
	}
	kernel_module_file_answer_lines(context, match->binary, start, lines, count);
	for (size_t i = 0; i < count; i++) {
		if (lines[i].frame_count && !disagree(&names[i], &queries[i])) {
			queries[i] = lines[i];
			has_lines = true;
		}
	}
	return has_lines;
}

const char *kernel_module_answer(const struct symbol_context *context, struct kernel_lists *lists,
				 const struct kernel_module *module, struct symbol_query *queries,
				 size_t count)
{
	const struct vaddr start = { module->start };
	const struct binary_match *match =
		start.value
			? kernel_module_file_find(context->finder, module->path, module->build_id)
			: NULL;
	struct elf_file *file =
		match && match->binary ? kernel_module_file_symbols(match->binary) : NULL;
	const char *source = answer_with_names(context, lists, module, file, queries, count);
	const bool has_lines = file && kernel_module_file_has_lines(match->binary) &&
			       add_lines(context, match, start, queries, count);

	return has_lines ? "dwarf" : source;
}
