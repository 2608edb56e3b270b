#include "cli/help.h"

#include <string.h>

#include "cli/flags.h"
#include "formats/format.h"

static const char introduction[] =
	"Usage: perf2pprof [OPTIONS] [INPUT...]\n"
	"       perf2pprof --check-plugin FILE [BINARY [--disassembly FILE]]\n"
	"\n"
	"Converts Linux perf recordings to pprof profiles: NAME.data becomes ./NAME.pb.gz.\n"
	"With no input, it reads ./perf.data.\n"
	"\n"
	"Examples:\n"
	"  perf record --call-graph dwarf ./app && perf2pprof\n"
	"  pprof -http=: perf.pb.gz\n"
	"  perf record -g -o - ./app | perf2pprof - -o app.pb.gz\n"
	"  perf record -g -k mono -o - ./app | perf2pprof - --every 1m\n"
	"  perf2pprof --out-dir profiles --report report.json runs/*.data\n"
	"  perf2pprof --merge -o all.pb.gz runs/*.data\n"
	"  perf2pprof --format folded -o - | flamegraph.pl > flame.svg\n";

static const char conclusion[] =
	"\n"
	"Exit status: 0 written, perhaps with warnings; 1 an input failed; 2 usage;\n"
	"3 written, but --strict found something damaged, lost, missing or refused.\n"
	"See also: man perf2pprof\n";

static void print_flag(FILE *out, const struct flag *flag)
{
	enum {
		HELP_COLUMN = 28
	};
	char formats[FORMAT_LIST_SIZE];
	const char *help =
		flag->lists_formats ? output_format_list(" (the default)", formats) : flag->help;
	int column = flag->letter ? fprintf(out, "  -%c, ", flag->letter) : fprintf(out, "      ");

	column += fprintf(out, "--%s %s", flag->name, flag->argument ? flag->argument : "");
	for (const char *line = help; *line; column = 0) {
		int length = (int)strcspn(line, "\n");
		fprintf(out, "%*s%.*s\n", HELP_COLUMN - column, "", length, line);
		line += length + (line[length] != '\0');
	}
}

void help_print(FILE *out)
{
	fputs(introduction, out);
	for (size_t i = 0; i < flag_count; i++) {
		if (flags[i].section)
			fprintf(out, "\n%s:\n", flags[i].section);
		print_flag(out, &flags[i]);
	}
	fputs(conclusion, out);
}
