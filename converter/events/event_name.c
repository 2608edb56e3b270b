#include "events/event_name.h"

#include <inttypes.h>

#include "base/text.h"

enum {
	LONGEST_NAME = 1024
};

static const char *pick(const char *const *names, size_t count, uint64_t index)
{
	return index < count ? names[index] : NULL;
}

// The config's three low bytes are the cache, the kind of access, and whether misses are counted.
static const char *cache_event_name(uint64_t config, struct arena *arena)
{
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					      "iTLB",	   "branch",	"node" };
	static const char *const accesses[] = { "loads", "stores", "prefetches" };
	static const char *const misses[] = { "load-misses", "store-misses", "prefetch-misses" };
	const char *cache = pick(caches, COUNT_OF(caches), config & 0xff);
	const char *outcome =
		pick(config >> 16 & 0xff ? misses : accesses, COUNT_OF(misses), config >> 8 & 0xff);

	return cache && outcome ? arena_format(arena, "%s-%s", cache, outcome) : NULL;
}

// The names are perf's, from Linux's tools/perf/util/evsel.c, in the order of their configs.
static const char *plain_name(const struct attr *attr, struct arena *arena)
{
	static const char *const hardware[] = {
		"cycles",
		"instructions",
		"cache-references",
		"cache-misses",
		"branches",
		"branch-misses",
		"bus-cycles",
		"stalled-cycles-frontend",
		"stalled-cycles-backend",
		"ref-cycles",
	};
	static const char *const software[] = {
		"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
		"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
		"emulation-faults", "dummy",	    "bpf-output",   "cgroup-switches",
	};

	switch (attr->type) {
	case EVENT_HARDWARE:
		return pick(hardware, COUNT_OF(hardware), (uint32_t)attr->config);
	case EVENT_SOFTWARE:
		return pick(software, COUNT_OF(software), attr->config);
	case EVENT_TRACEPOINT:
		return arena_format(arena, "tracepoint-%" PRIu64, attr->config);
	case EVENT_CACHE:
		return cache_event_name(attr->config, arena);
	case EVENT_RAW:
		return arena_format(arena, "raw 0x%" PRIx64, attr->config);
	case EVENT_BREAKPOINT:
		return arena_format(arena, "mem:0x%" PRIx64, attr->breakpoint_address);
	default:
		return NULL;
	}
}

// Also as evsel.c does, so that `perf report` shows the same name. Its rule for H and G is odd:
// they depend on whether any letter came before.
static void spell_modifiers(const struct attr *attr, char *letters)
{
	const char *first = letters;

	if (attr->exclude_kernel || attr->exclude_user || attr->exclude_hypervisor) {
		letters = stpcpy(letters, attr->exclude_kernel ? "" : "k");
		letters = stpcpy(letters, attr->exclude_user ? "" : "u");
		letters = stpcpy(letters, attr->exclude_hypervisor ? "" : "h");
	}
	for (unsigned i = 0; i < attr->precise_ip; i++)
		*letters++ = 'p';
	if (attr->exclude_host || attr->exclude_guest == (letters != first)) {
		letters = stpcpy(letters, attr->exclude_host ? "" : "H");
		letters = stpcpy(letters, attr->exclude_guest ? "" : "G");
	}
	*letters = '\0';
}

const char *event_name_from_attr(const struct attr *attr, struct arena *arena)
{
	char modifiers[sizeof("kuhpppHG")] = "";
	const char *name = plain_name(attr, arena);

	if (!name)
		name = arena_format(arena, "type-%" PRIu32 "-0x%" PRIx64, attr->type, attr->config);
	if (attr->type != EVENT_TRACEPOINT)
		spell_modifiers(attr, modifiers);
	return name && *modifiers ? arena_format(arena, "%s:%s", name, modifiers) : name;
}

// Cuts ":ppp" and the like off the end of `text`, and returns its letters. A tracepoint's first
// colon belongs to its name.
static const char *cut_modifiers(char *text, bool is_tracepoint)
{
	char *colon = strrchr(text, ':');

	if (!colon || colon == text || (is_tracepoint && colon == strchr(text, ':')) ||
	    colon[1 + strspn(colon + 1, "ukhIGHpPSDWebRX")])
		return "";
	*colon = '\0';
	return colon + 1;
}

// Such a term says how to sample, not what.
static bool is_sampling_term(const char *term)
{
	static const char *const terms[] = {
		"period",      "freq",	  "time",	"call-graph", "stack-size",
		"max-stack",   "inherit", "no-inherit", "overwrite",  "no-overwrite",
		"branch_type", "nr",	  "percore",	"aux-output", "aux-sample-size",
		"ldlat",       "name",	  "metric-id",	"aux-action",
	};
	size_t length = strcspn(term, "=");

	for (size_t i = 0; i < COUNT_OF(terms); i++) {
		if (strlen(terms[i]) == length && !strncmp(term, terms[i], length))
			return true;
	}
	return false;
}

// Such a PMU says only where an event was counted. Any other is part of what the event means.
static bool is_core_pmu(const char *name)
{
	return !strcmp(name, "cpu") || text_starts_with(name, "cpu_") ||
	       text_starts_with(name, "armv") || text_starts_with(name, "apple_");
}

// `head` and `terms` are the parts of "head/terms/".
static bool split_terms(const char *head, char *terms, struct arena *arena, struct event_name *ret)
{
	const char *kept = "";

	for (char *term; kept && (term = strsep(&terms, ","));) {
		const char *modifiers = cut_modifiers(term, false);
		if (*modifiers)
			ret->modifiers = modifiers;
		if (*term && !is_sampling_term(term))
			kept = arena_format(arena, "%s%s%s", kept, *kept ? "," : "", term);
	}
	if (!kept || !*kept)
		return kept;
	if (is_core_pmu(head)) {
		ret->pmu = strcmp(head, "cpu") != 0 ? head : "";
		ret->base = kept;
	} else {
		ret->base = arena_format(arena, "%s/%s", head, kept);
	}
	return ret->base;
}

bool event_name_split(const char *name, bool is_tracepoint, struct arena *arena,
		      struct event_name *ret)
{
	char *text = arena_copy(arena, name, strnlen(name, LONGEST_NAME));
	if (!text)
		return false;

	char *opening = strchr(text, '/'), *closing = strrchr(text, '/');
	*ret = (struct event_name){ .pmu = "", .base = text };
	if (opening == closing) {
		ret->modifiers = cut_modifiers(text, is_tracepoint);
		return true;
	}
	*opening = *closing = '\0';
	ret->modifiers = cut_modifiers(text, is_tracepoint);
	if (closing[1])
		ret->modifiers = closing + 1 + (closing[1] == ':');
	return split_terms(text, opening + 1, arena, ret);
}

static bool is_alphanumeric(char c)
{
	return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

const char *identifier_from(const char *text, struct arena *arena)
{
	char *identifier = arena_strdup(arena, text), *end = identifier;
	if (!identifier)
		return NULL;

	for (; *text; text++) {
		if (is_alphanumeric(*text))
			*end++ = *text;
		else if (end != identifier && is_alphanumeric(text[1]))
			*end++ = '_';
	}
	*end = '\0';
	return *identifier ? identifier : "event";
}
