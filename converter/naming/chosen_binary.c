#include "naming/chosen_binary.h"

#include <limits.h>

#include "base/memory.h"
#include "base/text.h"
#include "binary/files.h"
#include "naming/locations.h"

static const struct warning_kind unusable_choice = {
	.name = "nothing_to_disassemble",
	.cause = "windows that cannot be disassembled",
	.is_advice = true,
};

static const struct warning_kind stripped_choice = {
	.name = "stripped_for_disassembly",
	.cause = "pprof will find no function to disassemble, for lack of a symbol table",
	.remedy = "install its debug package, or use --debug-dir or --debuginfod",
};

// What the user typed, and what is there if it is a path.
struct wish {
	const char *text;
	char real_path[PATH_MAX];
	struct build_id id;
};

// From worst to best.
enum likeness {
	UNLIKE,
	LIKE_STEM, // libz.so.1 for libz.so.1.2.13, or libc for libc.so.6
	LIKE_EXACTLY,
};

static bool is_same_build(const struct binary *a, const struct binary *b)
{
	return a == b || build_id_matches(&binary_info(a)->build_id, &binary_info(b)->build_id);
}

static void wish_read(struct wish *wish, const char *text)
{
	AUTO(elf_file_free) struct elf_file *file = NULL;

	*wish = (struct wish){ .text = text };
	if (!strchr(text, '/') || !realpath(text, wish->real_path))
		*wish->real_path = '\0';
	else if (!elf_file_open(text, &file))
		wish->id = file->build_id;
}

// Whether `path` is `wanted`, or was before it was deleted.
static bool is_path(const char *path, const char *wanted)
{
	if (!*wanted || !text_starts_with(path, wanted))
		return false;
	path += strlen(wanted);
	return !*path || !strcmp(path, DELETED_SUFFIX);
}

static enum likeness likeness_of(const struct wish *wish, const struct mapped_object *object)
{
	const char *path = object->request.path, *name = text_basename(path);
	const struct binary *bin = mapped_object_found(object);
	const struct build_id id = shown_build_id(object);
	char digits[BUILD_ID_TEXT_SIZE];

	if (is_path(path, wish->text) || is_path(name, wish->text) ||
	    is_path(path, wish->real_path) || build_id_matches(&id, &wish->id) ||
	    is_path(build_id_format(&id, digits), wish->text) ||
	    (bin && is_path(binary_info(bin)->path, wish->text)))
		return LIKE_EXACTLY;
	if (object->kind == OBJECT_KERNEL)
		return text_starts_with(text_basename(wish->text), "vmlinux") ||
				       !strcmp(wish->text, "[kernel.kallsyms]")
			       ? LIKE_STEM
			       : UNLIKE;
	return text_starts_with(name, wish->text) && name[strlen(wish->text)] == '.' ? LIKE_STEM
										     : UNLIKE;
}

bool chosen_binary_has(const struct chosen_binary *chosen, const struct mapping *mapping)
{
	if (!chosen->binary || !mapping)
		return false;
	if (chosen->is_kernel)
		return mapping->object->kind == OBJECT_KERNEL;
	return mapped_object_found(mapping->object) &&
	       is_same_build(mapped_object_found(mapping->object), chosen->binary);
}

static bool are_one(const struct mapped_object *a, const struct mapped_object *b)
{
	const struct binary *of_a = mapped_object_found(a), *of_b = mapped_object_found(b);

	if (of_a && of_b)
		return is_same_build(of_a, of_b);
	return a->kind == b->kind && a->place == b->place && !of_a && !of_b;
}

// The order of the sources is an accident of threads.
static struct error *blame_rivals(const struct mapped_object *a, const struct mapped_object *b)
{
	const struct mapped_object *first = a->index < b->index ? a : b,
				   *second = first == a ? b : a;
	const struct build_id first_id = shown_build_id(first), second_id = shown_build_id(second);
	char digits[2][BUILD_ID_TEXT_SIZE];

	return error_usage("it could be %s (%s) or %s (%s): give a whole path or a build ID",
			   first->request.path,
			   first_id.size ? build_id_format(&first_id, digits[0]) : "no build ID",
			   second->request.path,
			   second_id.size ? build_id_format(&second_id, digits[1]) : "no build ID");
}

static struct error *find_object(const struct wish *wish, const struct source_set *set,
				 const struct mapped_object **ret)
{
	const struct mapped_object *rival = NULL;
	enum likeness best = UNLIKE;

	for (size_t i = 0; i < set->sources.count; i++) {
		const struct symbol_source *source = INTERNER_AT(&set->sources, i);
		if (!source->example || !source->frames.count)
			continue;

		const struct mapped_object *object = source->example->object;
		const enum likeness likeness = likeness_of(wish, object);
		if (!likeness || likeness < best)
			continue;
		if (likeness > best)
			*ret = rival = NULL;
		if (*ret && !are_one(object, *ret))
			rival = object;
		else if (!*ret || object->index < (*ret)->index)
			*ret = object;
		best = likeness;
	}
	return rival ? blame_rivals(*ret, rival) : NULL;
}

// The one whose processes have the most samples.
static struct error *find_main_program(const struct source_set *set,
				       const struct mapped_object **ret)
{
	SCOPED_INTERNER INTERNER_OF(uint64_t) totals = { 0 };
	uint64_t most = 0;

	for (size_t i = 0; i < set->mappings.count; i++) {
		const struct used_mapping *used = INTERNER_AT(&set->mappings, i);
		if (!used->program_samples)
			continue;

		const struct mapped_object *object = used->mapping->object;
		const uintptr_t key = (uintptr_t)used->source->first;
		uint64_t *total = INTERNER_ADD(&totals, key, NULL);
		if (!total)
			return error_no_memory();
		*total += used->program_samples;
		if (*total > most || (*ret && *total == most && object->index < (*ret)->index))
			*ret = object;
		most = MAX(most, *total);
	}
	return NULL;
}

// `name` is NULL for the main program.
static struct error *choose(const struct naming_context *context, const struct source_set *set,
			    const char *name, struct chosen_binary *ret)
{
	const struct mapped_object *object = NULL;
	struct wish wish;

	*ret = (struct chosen_binary){ 0 };
	if (name)
		wish_read(&wish, name);
	TRY(name ? find_object(&wish, set, &object) : find_main_program(set, &object));
	if (!object && !name)
		return error_new("the recording does not say which program ran: name a binary with "
				 "--binary");
	if (!object)
		return error_new("no stack has a binary of that name; -v, without this flag, lists "
				 "those that there are");

	const char *path = ret->path = object->request.path;
	ret->is_kernel = object->kind == OBJECT_KERNEL;
	ret->name = ret->is_kernel ? "vmlinux" : text_basename(path);
	ret->binary = ret->is_kernel ? kernel_symbols_image(context->kernel, &ret->kernel_bias)
				     : mapped_object_found(object);
	if (ret->is_kernel && !ret->binary)
		return error_new("the kernel's code was not found: pass --vmlinux");
	if (!ret->is_kernel && object->kind != OBJECT_FILE)
		return error_new("%s is not a program, a shared library or the kernel's image",
				 path);
	if (!ret->binary)
		return error_new(
			"the build of %s that ran was not found: pass --debug-dir a folder "
			"that has it",
			path);
	if (binary_files(ret->binary)->in_role[ROLE_CODE]->is_debug_only)
		return error_new("only a debug file of %s was found, which has no code: pass "
				 "--debug-dir a folder that has the binary",
				 path);
	return NULL;
}

static bool has_symbol_table(const struct binary *bin)
{
	const struct binary_files *files = binary_files(bin);

	for (size_t role = ROLE_CODE; role <= ROLE_DEBUG; role++)
		if (files->in_role[role] &&
		    elf_file_section_of_type(files->in_role[role], SHT_SYMTAB))
			return true;
	return false;
}

struct error *chosen_binary_find(const struct naming_context *context, const struct source_set *set,
				 struct chosen_binary *ret)
{
	const struct disassembly_options *options = &context->options->disassembly;
	struct warnings *warnings = context->symbols.warnings;

	AUTO(error_free) struct error *err = choose(context, set, options->binary, ret);
	if (!err) {
		if (!has_symbol_table(ret->binary))
			warnings_add(warnings, &stripped_choice, "%s",
				     binary_info(ret->binary)->path);
		return NULL;
	}

	ret->binary = NULL;
	err = error_wrap(err, "--disasm-for %s", options->binary);
	if (!options->is_per_window)
		return TAKE(err);
	warnings_add(warnings, &unusable_choice, "%s", error_message(err));
	return NULL;
}

struct error *chosen_binary_for_compiler(const struct naming_context *context,
					 const struct source_set *set, struct chosen_binary *ret)
{
	const char *name = context->options->compiler.binary;
	struct error *err = choose(context, set, name, ret);

	return err && name ? error_wrap(err, "--binary %s", name) : err;
}
