// The parsers of text: perf maps, kallsyms, lists of inputs, mangled names, the values of flags and
// tracepoint formats.
#include "cli/input_list.h"
#include "events/selection.h"
#include "events/tracepoint_format.h"
#include "harness.h"
#include "symbolize/demangle.h"
#include "symbolize/kallsyms.h"
#include "symbolize/perf_map.h"

static void read_perf_map(struct span text, struct arena *arena)
{
	struct symbol_query queries[QUERY_COUNT];

	queries_spread(queries, text.size % 2 ? 0 : UINT64_MAX, 16);
	perf_map_search(text, NULL, arena, queries, QUERY_COUNT);
	queries_check(queries);
}

static void read_kallsyms(struct span text, struct arena *arena)
{
	SCOPED(kallsyms_release) struct kallsyms list = { 0 };
	struct symbol_query queries[QUERY_COUNT];
	struct vaddr start = { 0 };

	REQUIRE(kallsyms_parse(text, &list));
	kallsyms_address(&list, "_text", &start);
	kallsyms_begin_alike(&list, &list);

	const struct kallsyms_module *module = kallsyms_module(&list, "disk");
	const uint32_t modules[] = { 0, module ? module->id : 0, KALLSYMS_ANY_MODULE };
	for (size_t i = 0; i < COUNT_OF(modules); i++) {
		queries_spread(queries, start.value, 16);
		kallsyms_answer(&list, modules[i], i, arena, queries, QUERY_COUNT);
		queries_check(queries);
	}
}

static void read_input_list(struct span text, struct arena *arena)
{
	struct string_list paths = { 0 };
	AUTO(error_free) struct error *err = input_list_parse(text, arena, &paths);

	for (size_t i = 0; !err && i < paths.count; i++)
		REQUIRE(*paths.items[i]);
	free(paths.items);
}

// Outside any arena, so that ASan sees a read past its end.
static char *string_of(struct span text)
{
	return strndup(text.size ? (const char *)text.data : "", text.size);
}

static void read_name(struct span text, struct arena *arena)
{
	AUTO(free) char *name = string_of(text);

	text_check(demangle(name, arena));
}

// One line for each flag; an empty one is not given.
static void read_flags(struct span text, struct arena *arena)
{
	struct selection_flags flags = { 0 };
	const char **values[] = { &flags.time,	 &flags.pids,	&flags.tids,
				  &flags.comms,	 &flags.cpus,	&flags.events,
				  &flags.labels, &flags.fields, &flags.sums };
	AUTO(free) char *lines = string_of(text);
	AUTO(selection_free) struct selection *selection = NULL;
	char *rest = lines;

	(void)arena;
	for (size_t i = 0; rest && i < COUNT_OF(values); i++) {
		const char *line = strsep(&rest, "\n");
		*values[i] = *line ? line : NULL;
	}

	AUTO(error_free) struct error *err = selection_parse(&flags, &selection);
	REQUIRE(!err || error_code(err) == ERROR_USAGE);
}

static void read_tracepoint(struct span text, struct arena *arena)
{
	const struct tracepoint_format *format =
		text.size ? tracepoint_format_parse("system", text, arena) : NULL;

	for (size_t i = 0; format && i < format->field_count; i++)
		text_check(format->fields[i].name);
}

void fuzz_one(struct cursor *in)
{
	static void (*const readers[])(struct span, struct arena *) = {
		read_perf_map, read_kallsyms, read_input_list,
		read_name,     read_flags,    read_tracepoint,
	};
	SCOPED(arena_release) struct arena arena = { 0 };
	const size_t choice = cursor_u8(in) % COUNT_OF(readers);

	readers[choice](cursor_span(in, in->left), &arena);
}
