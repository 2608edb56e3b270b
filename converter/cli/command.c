#include "cli/command.h"

#include <errno.h>
#include <stdio.h>

#include "cli/batch.h"
#include "cli/console.h"
#include "cli/help.h"
#include "cli/interrupt.h"
#include "cli/resources.h"
#include "plugin_check/plugin_check.h"

// For binaries that no conversion is using, kept in case a later input or window needs them.
enum {
	IDLE_BINARY_BUDGET = 512 << 20,
	IDLE_BINARY_BUDGET_OF_ONE_INPUT = 128 << 20,
};

static struct error *load_plugins(const struct options *options, struct plugin_set **ret)
{
	return plugin_set_load(options->plugin_dirs.items, options->plugin_dirs.count, ret);
}

static void warn_of_refusals(const struct options *options, const struct plugin_set *plugins,
			     enum exit_status *status)
{
	for (size_t i = 0; plugin_set_refusal(plugins, i); i++) {
		if (!options->quiet)
			console_say("warning: plugin refused: %s", plugin_set_refusal(plugins, i));
		if (options->strict)
			*status = STATUS_STRICT;
	}
}

static struct error *convert_inputs(const struct options *options, enum exit_status *status)
{
	AUTO(selection_free) struct selection *selection = NULL;
	AUTO(plugin_set_free) struct plugin_set *plugins = NULL;
	AUTO(binary_store_free) struct binary_store *store = NULL;
	AUTO(pool_free) struct pool *pool = NULL;
	struct search_options search = { .symfs = options->symfs,
					 .buildid_dir = options->buildid_dir,
					 .debug_dirs = options->debug_dirs.items,
					 .debug_dir_count = options->debug_dirs.count,
					 .debuginfod = options->debuginfod };
	unsigned threads = options->threads ? options->threads : resources_cpu_count();
	const bool is_alone = options->inputs.count == 1;

	TRY(selection_parse(&options->selection, &selection));
	TRY(load_plugins(options, &plugins));
	warn_of_refusals(options, plugins, status);
	TRY(binary_store_new(&search, plugins,
			     is_alone ? IDLE_BINARY_BUDGET_OF_ONE_INPUT : IDLE_BINARY_BUDGET,
			     &store));
	TRY(pool_new(MIN(threads, MAX_THREADS), &pool));

	const struct converter converter = {
		.scanning = { .pool = pool,
			      .plugins = plugins,
			      .store = store,
			      .selection = selection,
			      .kallsyms = options->kallsyms,
			      .vmlinux = options->vmlinux,
			      .max_stack = options->max_stack,
			      .no_kernel = options->no_kernel,
			      .is_for_compiler = options->format->is_for_compiler,
			      .needs_process_labels = options->split_by,
			      .window_length = options->window_length,
			      .open_pipe = is_alone ? &interrupt_open_pipe : NULL },
		.naming = { options->source_maps,
			    options->source_map_texts.count,
			    options->no_inline,
			    options->merge_unnamed,
			    { .binary = options->disasm_for,
			      .is_possible = options->format == output_format_default(),
			      .is_per_window = options->window_length },
			    { options->format->is_for_compiler, options->merge, options->binary } },
	};
	return batch_run(options, &converter, status);
}

static struct error *check_plugin(const struct options *options)
{
	const struct plugin_check check = {
		.plugin = options->check_plugin,
		.binary = options->inputs.count ? options->inputs.items[0] : NULL,
		.disassembly = options->disassembly,
		.mnemonics = options->mnemonics,
		.lists_differences = options->verbose,
	};

	return plugin_check_run(&check, stdout);
}

static struct error *list_plugins(const struct options *options)
{
	AUTO(plugin_set_free) struct plugin_set *plugins = NULL;

	TRY(load_plugins(options, &plugins));
	plugin_list_print(plugins, stdout);
	return NULL;
}

static struct error *obey(const struct options *options, enum exit_status *status)
{
	if (options->help)
		help_print(stdout);
	else if (options->version)
		puts("perf2pprof " PROGRAM_VERSION);
	else if (options->check_plugin)
		TRY(check_plugin(options));
	else if (options->list_plugins)
		TRY(list_plugins(options));
	else
		return convert_inputs(options, status);

	if (fflush(stdout) || ferror(stdout))
		return error_system(errno, "cannot write standard output");
	return NULL;
}

int command_run(int argc, char **argv)
{
	SCOPED(options_release) struct options options = { 0 };
	AUTO(error_free) struct error *err = options_read(argc, argv, &options);
	enum exit_status status = STATUS_OK;

	if (!err)
		err = obey(&options, &status);
	if (!err)
		return (int)status;
	fflush(stdout); // so that what led to the error comes first
	console_error(err);
	return (int)status_worse(status, status_of_error(err));
}
