#include "symbolize/jit_names.h"

#include <ctype.h>
#include <limits.h>

#include "base/text.h"
#include "symbolize/names.h"

static const char digits[] = "0123456789";

// What a name says. Its function is called `prefix`, then `head`, then `tail`.
struct reading {
	const char *prefix;
	struct span head;
	const char *tail;
	struct span script;
	uint32_t line; // on which the function starts
};

static struct span span_between(const char *start, const char *end)
{
	return (struct span){ (const uint8_t *)start, (size_t)(end - start) };
}

// What follows the first of `prefixes` that `text` starts with, or NULL. They end with NULL.
static const char *after_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++) {
		if (text_starts_with(text, *prefixes))
			return text + strlen(*prefixes);
	}
	return NULL;
}

static bool drop_any_suffix(const char *name, const char *const *suffixes, struct reading *ret)
{
	for (; *suffixes; suffixes++) {
		if (text_ends_with(name, *suffixes)) {
			ret->head.size -= strlen(*suffixes);
			return true;
		}
	}
	return false;
}

static uint32_t line_after(const char *colon)
{
	const unsigned long line = strtoul(colon + 1, NULL, 10);

	return line <= INT32_MAX ? (uint32_t)line : 0;
}

// Both a function's name and its script's may hold spaces. NULL if there is none.
static const char *space_before_script(const char *function, const char *end)
{
	static const char *const starts[] = { " /", " file://", NULL };
	const char *last = NULL;

	for (const char *at = function; at < end; at++) {
		if (*at == ' ' && after_any(at, starts))
			return at;
		if (*at == ' ')
			last = at;
	}
	return last;
}

// "TAG:TIER NAME SCRIPT:LINE:COLUMN", with no space after the tier, which is from
// CodeKindToMarker() in V8's src/objects/code-kind.cc. Newer versions put an "o" before it for code
// that is entered from a running loop. The tag too changes as a function is compiled again.
//
// All get the spelling of optimized code, under which stored profiles have most of their samples.
static bool read_v8(const char *name, struct reading *ret)
{
	static const char *const tags[] = {
		"JS:", "Function:", "LazyCompile:", "InterpretedFunction:", "Eval:", "Script:", NULL
	};
	static const char *const tiers[] = { "~",   "^",  "+'",	 "+",  "*'", "*",
					     "o+'", "o+", "o*'", "o*", NULL };
	static const char *const wasm_tiers[] = { "-liftoff", "-turbofan", NULL };
	const char *tier = after_any(name, tags);
	if (!tier)
		return false;

	const char *function = after_any(tier, tiers) ?: tier, *end = strchr(function, '\0');
	const char *column = text_number_before(function, end, ':');
	if (!column && function == tier)
		return drop_any_suffix(name, wasm_tiers, ret);

	*ret = (struct reading){ "JS:*", span_between(function, end), .tail = "" };

	// Old versions give no column.
	const char *line = column ? text_number_before(function, column, ':') ?: column : NULL;
	const char *space = line ? space_before_script(function, line) : NULL;
	if (space) {
		ret->script = span_between(space + 1, line);
		ret->line = line_after(line);
	}
	return true;
}

// "py::NAME:FILE". A file in angle brackets, such as "<frozen site>", is none.
static bool read_python(const char *name, struct reading *ret)
{
	const char *colon = text_starts_with(name, "py::") ? strchr(name + 4, ':') : NULL;

	if (colon && colon[1] != '<')
		ret->script = span_between(colon + 1, strchr(colon, '\0'));
	return colon;
}

// YJIT's "[JIT] NAME@FILE:LINE". The methods -@ and +@ have that sign in their names.
static bool read_ruby(const char *name, struct reading *ret)
{
	const char *sign = text_starts_with(name, "[JIT] ") ? strchr(name, '@') : NULL;
	const char *line = sign ? text_number_before(sign, strchr(sign, '\0'), ':') : NULL;

	if (line) {
		ret->script = span_between(sign + 1 + (sign[1] == '@'), line);
		ret->line = line_after(line);
	}
	return line;
}

// The tiers are those of GetJitOptimizationTierStr() in .NET's src/coreclr/vm/prestub.cpp. Before
// version 10 it numbers its stubs as it makes them: "stub<3769> NAME".
static bool read_dotnet(const char *name, struct reading *ret)
{
	static const char *const tiers[] = { "[PreJIT]",
					     "[Unknown]",
					     "[MinOptJitted]",
					     "[Optimized]",
					     "[QuickJitted]",
					     "[OptimizedTier1]",
					     "[OptimizedTier1OSR]",
					     "[InstrumentedTier]",
					     "[InstrumentedTierOptimized]",
					     NULL };
	static const char stub[] = "stub<";

	if (!text_starts_with(name, stub))
		return strstr(name, "::") && drop_any_suffix(name, tiers, ret);

	const char *end = name + strlen(stub) + strspn(name + strlen(stub), digits);
	if (*end == '>')
		*ret = (struct reading){ "stub", .tail = end + 1 };
	return true;
}

// "App$$Lambda$1/0x00007f1f04000a08.apply" has the address of its class. Where there is no number
// before that, as from Java 21 on, nothing else tells a class's lambdas apart.
static bool read_jvm(const char *name, struct reading *ret)
{
	static const char lambda[] = "$$Lambda$";
	const char *found = strstr(name, lambda);
	if (!found)
		return false;

	const char *end = found + strlen(lambda) + strspn(found + strlen(lambda), digits);
	if (text_starts_with(end, "/0x")) {
		ret->head = span_between(name, end);
		ret->tail = end + 3 + strspn(end + 3, "0123456789abcdef");
	}
	return true;
}

// The first instructions of a function are named apart.
static bool read_erlang(const char *name, struct reading *ret)
{
	static const char *const parts[] = { "-CodeInfoPrologue", NULL };

	return drop_any_suffix(name, parts, ret);
}

// "TRACE-NUMBER$NAME$LINE" is a path through the function that, compiled whole, is "JIT$NAME".
static bool read_php(const char *name, struct reading *ret)
{
	const char *start = text_starts_with(name, "TRACE-") ? strchr(name, '$') : NULL;
	const char *end = start ? text_number_before(start + 1, strchr(start, '\0'), '$') : NULL;

	if (end)
		*ret = (struct reading){ "JIT", span_between(start, end), .tail = "" };
	return end;
}

// "julia_NAME_NUMBER", which counts what has been compiled so far.
static bool read_julia(const char *name, struct reading *ret)
{
	static const char *const kinds[] = { "julia_", "japi1_", "jfptr_", NULL };
	const char *start = after_any(name, kinds);
	const char *end = start ? text_number_before(start, strchr(start, '\0'), '_') : NULL;

	if (end)
		ret->head = span_between(name, end);
	return end;
}

static struct reading read_name(const char *name)
{
	// Each says whether the name is its runtime's, and changes nothing if it is not.
	static bool (*const readers[])(const char *, struct reading *) = {
		read_v8,  read_python, read_ruby, read_dotnet,
		read_jvm, read_erlang, read_php,  read_julia,
	};
	struct reading reading = { "", span_between(name, strchr(name, '\0')), .tail = "" };

	for (size_t i = 0; i < COUNT_OF(readers) && !readers[i](name, &reading); i++)
		continue;
	return reading;
}

// Node gives the scripts of ES modules as URLs.
const char *jit_script_path(struct arena *arena, struct span script)
{
	const size_t skipped = span_starts_with(script, "file:///") ? strlen("file://") : 0;
	if (!script.size)
		return "";

	char *path = arena_copy(arena, script.data + skipped, MIN(script.size - skipped, PATH_MAX));
	if (!path || !skipped)
		return path;

	char *to = path;
	for (const char *from = path; *from; to++) {
		const bool is_escape = *from == '%' && isxdigit((unsigned char)from[1]) &&
				       isxdigit((unsigned char)from[2]);

		if (is_escape)
			*to = (char)strtoul((char[]){ from[1], from[2], '\0' }, NULL, 16);
		else
			*to = *from;
		from += is_escape ? 3 : 1;
	}
	*to = '\0';
	return path;
}

// Without a line table, all of a function's samples are shown on its first line.
static bool respell(struct source_frame *frame, struct arena *arena)
{
	const char *written = frame->name;
	const struct reading reading = read_name(written);

	if (*reading.prefix || reading.head.size != strlen(written)) {
		const char *name =
			arena_format(arena, "%s%.*s%s", reading.prefix, (int)reading.head.size,
				     (const char *)reading.head.data ?: "", reading.tail);
		if (!name)
			return false;
		frame_set_names(frame, name, written);
	}
	if (reading.script.size && !*frame->file) {
		frame->file = jit_script_path(arena, reading.script);
		frame->line = frame->start_line = reading.line;
	}
	return frame->file;
}

struct source_frame *jit_frame_new(struct arena *arena, struct span name)
{
	static const char unnamed[] = "[unnamed]";

	if (!name.size)
		name = (struct span){ (const uint8_t *)unnamed, strlen(unnamed) };

	struct source_frame *frame = frame_new_verbatim(
		arena, (struct span){ name.data, MIN(name.size, MAX_NAME_SIZE) });
	return frame && respell(frame, arena) ? frame : NULL;
}

// See jit_repipe_code_load() in tools/perf/util/jitdump.c.
bool jit_is_injected_file(const char *path)
{
	const char *name = text_basename(path);

	return text_starts_with(name, "jitted-") && text_ends_with(name, ".so");
}

void jit_names_respell(struct arena *arena, struct symbol_query *queries, size_t count)
{
	for (struct symbol_query *query = queries; query < queries + count; query++) {
		struct source_frame *frame =
			query->frame_count == 1 ? arena_copy(arena, query->frames, sizeof(*frame))
						: NULL;

		if (frame && respell(frame, arena))
			query->frames = frame;
	}
}
