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

static bool answer_from_file(const struct symbol_context *context, struct kernel_lists *lists,
			     const struct kernel_module *module, struct symbol_query *queries,
			     size_t count)
{
	AUTO(elf_file_free)
	struct elf_file *file = module->start ? kernel_module_file_find(lists, module) : NULL;

	return file && kernel_module_file_answer(file, (struct vaddr){ module->start },
						 context->arena, queries, count);
}

const char *kernel_module_answer(const struct symbol_context *context, struct kernel_lists *lists,
				 const struct kernel_module *module, struct symbol_query *queries,
				 size_t count)
{
	for (enum list_origin origin = 0; origin < LIST_CACHED; origin++)
		if (answer_from_list(context, lists, origin, module, queries, count))
			return "kallsyms";
	// The cached list comes last: the module may have been rebuilt since that was made.
	if (answer_from_file(context, lists, module, queries, count))
		return "symtab";
	if (answer_from_list(context, lists, LIST_CACHED, module, queries, count))
		return "kallsyms";
	warnings_add(context->warnings, &missing_module, "%s", module->path);
	return "none";
}
