#include "cli/options.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/input_list.h"

static struct error *check_path(const char *flag, const char *path, bool is_folder)
{
	struct stat status;

	if (!path)
		return NULL;
	if (stat(path, &status))
		return error_usage("%s %s: %s", flag, path, strerror(errno));
	if (S_ISDIR(status.st_mode) != is_folder)
		return error_usage("%s %s: %s", flag, path, strerror(is_folder ? ENOTDIR : EISDIR));
	return NULL;
}

static struct error *check_paths(const struct options *options)
{
	for (size_t i = 0; i < options->plugin_dirs.count; i++)
		TRY(check_path("--plugin-dir", options->plugin_dirs.items[i], true));
	for (size_t i = 0; i < options->debug_dirs.count; i++)
		TRY(check_path("--debug-dir", options->debug_dirs.items[i], true));
	TRY(check_path("--symfs", options->symfs, true));
	TRY(check_path("--buildid-dir", options->buildid_dir, true));
	TRY(check_path("--kallsyms", options->kallsyms, false));
	return check_path("--vmlinux", options->vmlinux, false);
}

// The binary may be the only copy of what ran. A "folder" that is a file holds just itself.
static struct error *offer_chosen_binary(struct options *options)
{
	const char *path = options->disasm_for;
	struct stat status;

	if (!path || !strchr(path, '/') || stat(path, &status) || !S_ISREG(status.st_mode))
		return NULL;
	return ARRAY_PUSH(&options->debug_dirs, path) ? NULL : error_no_memory();
}

static struct error *read_source_maps(struct options *options)
{
	const struct string_list *texts = &options->source_map_texts;

	if (!texts->count)
		return NULL;
	options->source_maps = arena_new(&options->arena, texts->count, sizeof(struct source_map));
	if (!options->source_maps)
		return error_no_memory();

	for (size_t i = 0; i < texts->count; i++) {
		const char *text = texts->items[i], *equals = strchr(text, '=');
		if (!equals || equals == text)
			return error_usage("--source-map takes OLD=NEW, not '%s'", text);

		const char *from = arena_copy(&options->arena, text, (size_t)(equals - text));
		if (!from)
			return error_no_memory();
		options->source_maps[i] = (struct source_map){ from, equals + 1 };
	}
	return NULL;
}

static struct error *choose_format(struct options *options)
{
	const char *name = options->format_name;
	char names[FORMAT_LIST_SIZE];

	options->format = name ? output_format_named(name) : output_format_default();
	if (!options->format)
		return error_usage("--format takes %s, not '%s'", output_format_list("", names),
				   name);
	return NULL;
}

static struct error *check_outputs(const struct options *options)
{
	if (options->split_by && strcmp(options->split_by, "process") != 0)
		return error_usage("--split-by takes process, not '%s'", options->split_by);
	if (options->disasm_for && !*options->disasm_for)
		return error_usage("--disasm-for takes the path or file name of a binary");
	if (options->disasm_for && options->format != output_format_default())
		return error_usage("--disasm-for is for pprof: leave out --format %s",
				   options->format->name);
	if (options->output && options->out_dir)
		return error_usage("give -o or --out-dir, not both");
	if (options->split_by && is_standard_stream(options->output))
		return error_usage("--split-by writes several files: give --out-dir, not -o -");
	if (options->merge && options->skip_existing)
		return error_usage("--merge needs every input: leave out --skip-existing");
	if (options->report && options->output && !strcmp(options->report, options->output))
		return error_usage("--report and -o both name %s", options->output);
	return NULL;
}

// A compiler wants to know where each sample was, and at most what called that function.
static struct error *adapt_to_compiler(struct options *options)
{
	const char *name = options->format->name;

	if (!options->format->is_for_compiler)
		return options->binary ? error_usage("--binary needs --format autofdo") : NULL;
	if (options->binary && !*options->binary)
		return error_usage("--binary takes the path or file name of a binary");
	if (options->no_inline)
		return error_usage("--format %s needs inline frames: leave out --no-inline", name);
	if (options->column)
		return error_usage("--format %s has no columns: choose with --event, not --column",
				   name);
	options->max_stack = 2;
	options->no_kernel = false; // which would give the kernel's time to its callers
	options->selection.no_join = true;
	options->selection.labels = "none";
	options->selection.fields = NULL;
	return NULL;
}

static struct error *check_windows(struct options *options)
{
	struct stat status;

	if (!options->every)
		return NULL;
	TRY(duration_parse("--every", options->every, &options->window_length));
	if (options->merge)
		return error_usage("--every divides a recording and --merge joins them: give one");
	if (options->skip_existing)
		return error_usage(
			"--every numbers its files from 1 in each run, so one that exists "
			"may hold another time: leave out --skip-existing");
	if (is_standard_stream(options->report))
		return error_usage(
			"--every prints its paths on standard output: give --report a file");
	if (options->output && (is_standard_stream(options->output) ||
				(!stat(options->output, &status) && !S_ISREG(status.st_mode))))
		return error_usage("--every writes several files: give --out-dir, not -o %s",
				   options->output);
	return NULL;
}

static size_t count_standard_streams(const struct string_list *paths)
{
	size_t count = 0;

	for (size_t i = 0; i < paths->count; i++)
		count += is_standard_stream(paths->items[i]);
	return count;
}

static struct error *gather_inputs(struct options *options)
{
	struct string_list *inputs = &options->inputs;

	for (size_t i = 0; i < options->input_lists.count; i++)
		TRY(input_list_read(options->input_lists.items[i], &options->arena, inputs));
	if (!inputs->count && options->input_lists.count)
		return error_new("%s: the list names no inputs", options->input_lists.items[0]);
	if (!inputs->count && !ARRAY_PUSH(inputs, "perf.data"))
		return error_no_memory();

	size_t piped = count_standard_streams(inputs);
	if (piped + count_standard_streams(&options->input_lists) > 1)
		return error_usage("standard input (-) can be read only once");
	if (piped && isatty(STDIN_FILENO))
		return error_usage(
			"standard input is a terminal: pipe a recording in, or name one");
	if (inputs->count > 1 && options->output && !options->merge)
		return error_usage("-o names one profile, but there are %zu inputs: "
				   "add --merge, or use --out-dir",
				   inputs->count);
	return NULL;
}

static struct error *check_plugin_trial(const struct options *options)
{
	if (options->check_plugin && options->inputs.count > 1)
		return error_usage("--check-plugin takes a plugin and at most one binary");
	if (options->disassembly && (!options->check_plugin || !options->inputs.count))
		return error_usage("--disassembly needs --check-plugin with a plugin and a binary");
	if (options->mnemonics && !options->disassembly)
		return error_usage("--mnemonics needs --disassembly");
	if (is_standard_stream(options->mnemonics) && is_standard_stream(options->disassembly))
		return error_usage("standard input (-) can be read only once");
	return NULL;
}

struct error *options_read(int argc, char **argv, struct options *options)
{
	if (argc > 0) {
		options->is_stand_in = !strcmp(text_basename(argv[0]), "perf_to_profile");
		TRY(arguments_parse(argv + 1, options));
	}
	if (options->help || options->version)
		return NULL;
	TRY(check_paths(options));
	TRY(check_plugin_trial(options));
	if (options->check_plugin || options->list_plugins)
		return NULL;

	TRY(choose_format(options));
	TRY(check_outputs(options));
	TRY(adapt_to_compiler(options));
	TRY(check_windows(options));
	TRY(offer_chosen_binary(options));
	TRY(read_source_maps(options));
	return gather_inputs(options);
}

void options_release(struct options *options)
{
	string_list_release(&options->inputs);
	string_list_release(&options->input_lists);
	string_list_release(&options->debug_dirs);
	string_list_release(&options->plugin_dirs);
	string_list_release(&options->source_map_texts);
	arena_release(&options->arena);
}
