#include "cli/flags.h"

#include <ctype.h>
#include <string.h>

#include "cli/options.h"

#define FLAG(long_name, short_name, action, option, argument_name, ...)                  \
	{                                                                                \
		.name = (long_name), .letter = (short_name), .kind = FLAG_##action,      \
		.member = offsetof(struct options, option), .argument = (argument_name), \
		.help = __VA_ARGS__                                                      \
	}

const struct flag flags[] = {
	FLAG("input", 'i', LIST, inputs, "FILE", "a recording; - is standard input",
	     .section = "Input and output"),
	FLAG("output", 'o', TEXT, output, "FILE", "where to write; - is standard output"),
	FLAG("force", 'f', SWITCH, force, NULL, "replace a file that is not an earlier output"),
	FLAG("format", 0, TEXT, format_name, "FORMAT", NULL, .lists_formats = true),
	FLAG("column", 0, TEXT, column, "NAME", "the column to fold, or for pprof to show first"),
	FLAG("disasm-for", 0, TEXT, disasm_for, "BINARY",
	     "make pprof's -disasm and -weblist work for BINARY"),
	FLAG("binary", 0, TEXT, binary, "BINARY",
	     "for autofdo: describe BINARY, not the main program"),

	FLAG("files-from", 0, LIST, input_lists, "FILE",
	     "take inputs from a list; - is standard input", .section = "Batches"),
	FLAG("out-dir", 0, TEXT, out_dir, "DIR", "write DIR/NAME.pb.gz for each NAME.data"),
	FLAG("skip-existing", 0, SWITCH, skip_existing, NULL, "skip inputs whose profile is there"),
	FLAG("merge", 0, SWITCH, merge, NULL, "sum all inputs into one profile"),
	FLAG("fold-aslr", 0, SWITCH, fold_aslr, NULL, "share a binary's mapping among processes"),
	FLAG("split-by", 0, TEXT, split_by, "process", "write a profile for each process"),
	FLAG("every", 0, TEXT, every, "DURATION",
	     "write a profile for each 500ms, 10s, 1m... of\nsample time, and print its path"),
	FLAG("jobs", 'j', NUMBER, threads, "N", "threads to use (default: one per usable CPU)",
	     .limit = MAX_THREADS),

	FLAG("pid", 'p', JOINED, selection.pids, "LIST", "keep these processes",
	     .section = "Filters"),
	FLAG("tid", 't', JOINED, selection.tids, "LIST", "keep these threads"),
	FLAG("comms", 'c', JOINED, selection.comms, "LIST", "keep threads with these names"),
	FLAG("cpu", 'C', JOINED, selection.cpus, "LIST", "keep these CPUs, such as 0,2-3"),
	FLAG("time", 0, TEXT, selection.time, "START,STOP",
	     "keep this time span, as perf spells it"),
	FLAG("event", 'e', JOINED, selection.events, "LIST", "keep these events"),
	FLAG("no-join", 0, SWITCH, selection.no_join, NULL,
	     "do not complete cut stacks from other samples"),
	FLAG("no-kernel", 0, SWITCH, no_kernel, NULL, "leave out kernel frames"),
	FLAG("max-stack", 0, NUMBER, max_stack, "N", "keep the innermost N frames of each stack",
	     .limit = MAX_STACK_DEPTH),
	FLAG("no-inline", 0, SWITCH, no_inline, NULL, "leave out inline frames"),
	FLAG("merge-unnamed", 0, SWITCH, merge_unnamed, NULL,
	     "show all stripped functions of a file as one"),

	FLAG("labels", 0, JOINED, selection.labels, "LIST",
	     "among process, thread, pid, tid, cpu, cgroup,\ndata_symbol, mem_level, pmu, guest, "
	     "stack; "
	     "or none",
	     .section = "Labels and columns"),
	FLAG("fields", 0, JOINED, selection.fields, "LIST",
	     "make labels of these tracepoint fields"),
	FLAG("sum", 0, JOINED, selection.sums, "FIELD",
	     "add a column that totals a tracepoint field"),
	FLAG("no-wall", 0, SWITCH, no_wall, NULL, "do not add the column wall, cpu plus off_cpu"),

	FLAG("symfs", 0, TEXT, symfs, "DIR", "seek every recorded path under DIR",
	     .section = "Symbols"),
	FLAG("buildid-dir", 0, TEXT, buildid_dir, "DIR",
	     "perf's build-ID cache (default: ~/.debug)"),
	FLAG("debug-dir", 0, LIST, debug_dirs, "DIR", "also seek binaries and debug files in DIR"),
	FLAG("debuginfod", 0, SWITCH, debuginfod, NULL, "fetch missing files from DEBUGINFOD_URLS"),
	FLAG("kallsyms", 0, TEXT, kallsyms, "FILE", "the recorded kernel's symbols"),
	FLAG("vmlinux", 'k', TEXT, vmlinux, "FILE", "the recorded kernel, for lines and inlines"),
	FLAG("source-map", 0, LIST, source_map_texts, "OLD=NEW",
	     "rewrite the start of source paths"),

	FLAG("plugin-dir", 0, LIST, plugin_dirs, "DIR", "seek architecture plugins in DIR first",
	     .section = "Plugins"),
	FLAG("list-plugins", 0, SWITCH, list_plugins, NULL, "list the plugins found"),
	FLAG("check-plugin", 0, TEXT, check_plugin, "FILE",
	     "validate a plugin, and try it on BINARY"),
	FLAG("disassembly", 0, TEXT, disassembly, "FILE", "also compare it with objdump -d BINARY"),
	FLAG("mnemonics", 0, TEXT, mnemonics, "FILE", "how objdump spells a new machine's calls"),

	FLAG("report", 0, TEXT, report, "FILE", "describe each conversion in JSON",
	     .section = "Diagnostics"),
	FLAG("strict", 0, SWITCH, strict, NULL, "status 3 after any warning that is not advice"),
	FLAG("quiet", 'q', SWITCH, quiet, NULL, "print only errors"),
	FLAG("verbose", 'v', SWITCH, verbose, NULL,
	     "list the paths tried, or a plugin's differences"),
	FLAG("help", 'h', SWITCH, help, NULL, "print this help"),
	FLAG("version", 'V', SWITCH, version, NULL, "print the version"),
};

const size_t flag_count = COUNT_OF(flags);

const struct flag *flag_named(const char *name, size_t length)
{
	for (size_t i = 0; i < flag_count; i++)
		if (strlen(flags[i].name) == length && !memcmp(flags[i].name, name, length))
			return &flags[i];
	return NULL;
}

const struct flag *flag_lettered(char letter)
{
	for (size_t i = 0; i < flag_count; i++)
		if (flags[i].letter == letter)
			return &flags[i];
	return NULL;
}

enum {
	LONGEST_COMPARED = 32
};

// The insertions, deletions, replacements and swaps that turn `typed` into `name`.
static size_t edit_distance(const char *typed, size_t length, const char *name)
{
	size_t name_length = MIN(strlen(name), LONGEST_COMPARED);
	size_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = { 0 };

	for (size_t i = 0; i <= length; i++) {
		for (size_t j = 0; j <= name_length; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			bool differs = tolower((unsigned char)typed[i - 1]) != name[j - 1];
			size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
			best = MIN(best, cost[i - 1][j - 1] + differs);
			if (i > 1 && j > 1 && typed[i - 1] == name[j - 2] &&
			    typed[i - 2] == name[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[length][name_length];
}

const struct flag *flag_resembling(const char *name, size_t length)
{
	const struct flag *closest = NULL;
	size_t least = MAX(length / 3, 1) + 1;

	if (length > LONGEST_COMPARED)
		return NULL;
	for (size_t i = 0; i < flag_count; i++) {
		bool is_prefix = length > 2 && !strncmp(flags[i].name, name, length);
		size_t distance = edit_distance(name, length, flags[i].name);
		if (is_prefix)
			distance = MIN(distance, 1);
		if (distance < least) {
			least = distance;
			closest = &flags[i];
		}
	}
	return closest;
}
