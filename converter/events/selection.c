#include "events/selection.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

enum {
	NANOSECOND_DIGITS = 9,
	PERCENT_DIGITS = 7
};

static const char *const label_names[LABEL_FIRST_FIELD] = {
	"process",     "thread",    "pid", "tid",   "cpu",   "cgroup",
	"data_symbol", "mem_level", "pmu", "guest", "stack",
};

static const unsigned default_labels = 1 << LABEL_PROCESS | 1 << LABEL_THREAD | 1 << LABEL_PID |
				       1 << LABEL_TID | 1 << LABEL_DATA_SYMBOL | 1 << LABEL_PMU |
				       1 << LABEL_GUEST | 1 << LABEL_STACK;

const char *label_name(enum label_kind kind)
{
	return label_names[kind];
}

bool interval_list_holds(const struct interval_list *list, uint64_t value)
{
	for (size_t i = 0; i < list->count; i++) {
		if (value >= list->items[i].first && value <= list->items[i].last)
			return true;
	}
	return false;
}

// In an event such as cpu/event=1,umask=2/, a comma between the slashes separates nothing.
static size_t word_length(const char *text, const char *separators, bool is_event)
{
	size_t length = strcspn(text, separators);
	const char *slash = is_event ? memchr(text, '/', length) : NULL;
	const char *closing = slash ? strchr(slash + 1, '/') : NULL;

	if (!closing || memchr(text, ':', (size_t)(slash - text)))
		return length;
	return (size_t)(closing - text) + strcspn(closing, separators);
}

static struct error *split(struct arena *arena, const char *flag, const char *text,
			   const char *separators, struct string_list *ret)
{
	if (!text)
		return NULL;
	ret->items = arena_new(arena, strlen(text), sizeof(*ret->items));
	if (!ret->items)
		return error_no_memory();

	for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
		size_t length = word_length(text, separators, !strcmp(flag, "--event"));
		const char *word = arena_copy(arena, text, length);
		if (!word)
			return error_no_memory();
		if (!string_list_holds(ret, word))
			ret->items[ret->count++] = word;
		text += length;
	}
	return ret->count ? NULL : error_usage("%s: the list is empty", flag);
}

// Reads digits with up to `decimals` more after a point, and scales by ten to that power.
static bool read_number(const char **text, unsigned decimals, uint64_t *ret)
{
	bool is_fraction = false, has_digits = false, overflows = false;

	for (*ret = 0;; ++*text) {
		if (**text == '.' && decimals && !is_fraction) {
			is_fraction = true;
			continue;
		}
		if (!isdigit((unsigned char)**text))
			break;
		if (is_fraction && !decimals--)
			return false;
		has_digits = true;
		overflows |= __builtin_mul_overflow(*ret, 10, ret);
		overflows |= __builtin_add_overflow(*ret, **text - '0', ret);
	}
	while (decimals--)
		overflows |= __builtin_mul_overflow(*ret, 10, ret);
	return has_digits && !overflows;
}

static bool accept(const char **text, char character)
{
	bool is_there = **text == character;

	*text += is_there;
	return is_there;
}

static bool read_percent(const char **text, uint64_t *ret)
{
	return read_number(text, PERCENT_DIGITS, ret) && accept(text, '%') &&
	       *ret <= WHOLE_RECORDING;
}

// "7" or "4-7"
static bool parse_ids(const char *text, struct interval *ret)
{
	if (!read_number(&text, 0, &ret->first))
		return false;
	ret->last = ret->first;
	return (!accept(&text, '-') || read_number(&text, 0, &ret->last)) && !*text &&
	       ret->last <= UINT32_MAX;
}

// "START,STOP" in seconds, where either may be left out
static bool parse_seconds(const char *text, struct interval *ret)
{
	*ret = (struct interval){ 0, UINT64_MAX };
	if (*text != ',' && !read_number(&text, NANOSECOND_DIGITS, &ret->first))
		return false;
	if (accept(&text, ',') && *text && !read_number(&text, NANOSECOND_DIGITS, &ret->last))
		return false;
	if (!ret->last) // as in perf
		ret->last = UINT64_MAX;
	return !*text;
}

// "10%-20%", or "10%/2" for the same slice, or "10%" for the first
static bool parse_percent(const char *text, struct interval *ret)
{
	uint64_t share, slice = 1;

	if (!read_percent(&text, &share))
		return false;
	if (accept(&text, '-')) {
		ret->first = share;
		return read_percent(&text, &ret->last) && !*text;
	}
	if (accept(&text, '/') && !read_number(&text, 0, &slice))
		return false;
	if (*text || !slice || !share || slice > WHOLE_RECORDING / share)
		return false;
	*ret = (struct interval){ share * (slice - 1), share * slice };
	return true;
}

// One number and its unit, such as "1.5s".
static bool read_duration(const char **text, uint64_t *ret)
{
	enum {
		DECIMALS = 6
	};
	static const struct {
		const char *name;
		uint64_t milliseconds; // so a millionth of the unit is this many nanoseconds
	} units[] = { { "ms", 1 },	{ "s", 1000 },	  { "sec", 1000 },  { "m", 60000 },
		      { "min", 60000 }, { "h", 3600000 }, { "d", 86400000 } };

	if (!read_number(text, DECIMALS, ret))
		return false;
	*text += strspn(*text, " ");

	const size_t length = strcspn(*text, "0123456789. ");
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		if (strlen(units[i].name) != length ||
		    strncasecmp(*text, units[i].name, length) != 0)
			continue;
		*text += length + strspn(*text + length, " ");
		return !__builtin_mul_overflow(*ret, units[i].milliseconds, ret);
	}
	return false;
}

struct error *duration_parse(const char *flag, const char *text, uint64_t *ret)
{
	enum {
		SHORTEST = 1000000
	};
	uint64_t part;

	*ret = 0;
	for (const char *at = text; *at; *ret += part) {
		if (!read_duration(&at, &part) || part > INT64_MAX - *ret)
			return error_usage("%s takes a duration with its unit, such as 500ms, 10s, "
					   "1m or 1h, not '%s'",
					   flag, text);
	}
	return *ret < SHORTEST ? error_usage("%s: '%s' is under the limit of 1ms", flag, text)
			       : NULL;
}

struct interval_syntax {
	const char *separators;
	bool (*parse)(const char *text, struct interval *ret);
	const char *expected;
};

static const struct interval_syntax id_syntax = { ", ", parse_ids,
						  "a number, or a range such as 0-3" };
static const struct interval_syntax seconds_syntax = {
	" ", parse_seconds, "START,STOP in seconds, as perf script prints them"
};
static const struct interval_syntax percent_syntax = { ", ", parse_percent,
						       "a share such as 0%-10% or 10%/2" };

static struct error *parse_intervals(struct arena *arena, const char *flag, const char *text,
				     const struct interval_syntax *syntax,
				     struct interval_list *ret)
{
	struct string_list words = { 0 };

	TRY(split(arena, flag, text, syntax->separators, &words));
	ret->items = arena_new(arena, words.count, sizeof(*ret->items));
	if (!ret->items)
		return error_no_memory();
	for (; ret->count < words.count; ret->count++) {
		struct interval *interval = &ret->items[ret->count];
		const char *word = words.items[ret->count];
		if (!syntax->parse(word, interval))
			return error_usage("%s: '%s' is not %s", flag, word, syntax->expected);
		if (interval->first > interval->last)
			return error_usage("%s: '%s' ends before it begins", flag, word);
	}
	return NULL;
}

static unsigned label_bit(const char *name)
{
	for (unsigned kind = 0; kind < LABEL_FIRST_FIELD; kind++) {
		if (!strcmp(name, label_names[kind]))
			return 1u << kind;
	}
	return 0;
}

static struct error *parse_labels(struct selection *selection, const char *text)
{
	struct string_list words = { 0 };

	TRY(split(&selection->arena, "--labels", text, ", ", &words));
	selection->labels = text ? 0 : default_labels;
	for (size_t i = 0; i < words.count; i++) {
		unsigned bit = label_bit(words.items[i]);
		if (!bit && (words.count > 1 || strcmp(words.items[i], "none") != 0))
			return error_usage(
				"--labels: there is no label '%s': choose among process, "
				"thread, pid, tid, cpu, cgroup, data_symbol, mem_level, pmu, "
				"guest and stack, or say none",
				words.items[i]);
		selection->labels |= bit;
	}
	for (size_t i = 0; i < selection->fields.count; i++) // a key can mean only one thing
		selection->labels &= ~label_bit(selection->fields.items[i]);
	return NULL;
}

static struct error *parse_fields(struct arena *arena, const char *flag, const char *text,
				  struct string_list *ret)
{
	TRY(split(arena, flag, text, ", ", ret));
	if (ret->count > MAX_FIELDS)
		return error_usage("%s: more fields than the limit of %d", flag, MAX_FIELDS);
	return NULL;
}

struct error *selection_parse(const struct selection_flags *flags, struct selection **ret)
{
	AUTO(selection_free) struct selection *selection = memory_new(1, sizeof(*selection));
	if (!selection)
		return error_no_memory();

	struct arena *arena = &selection->arena;
	selection->times_are_relative = flags->time && strchr(flags->time, '%');
	selection->no_join = flags->no_join;
	TRY(parse_intervals(arena, "--pid", flags->pids, &id_syntax, &selection->pids));
	TRY(parse_intervals(arena, "--tid", flags->tids, &id_syntax, &selection->tids));
	TRY(parse_intervals(arena, "--cpu", flags->cpus, &id_syntax, &selection->cpus));
	TRY(parse_intervals(arena, "--time", flags->time,
			    selection->times_are_relative ? &percent_syntax : &seconds_syntax,
			    &selection->times));
	TRY(split(arena, "--comms", flags->comms, ",", &selection->comms));
	TRY(split(arena, "--event", flags->events, ",", &selection->events));
	TRY(parse_fields(arena, "--fields", flags->fields, &selection->fields));
	TRY(parse_fields(arena, "--sum", flags->sums, &selection->sums));
	TRY(parse_labels(selection, flags->labels));
	*ret = TAKE(selection);
	return NULL;
}

void selection_free(struct selection *selection)
{
	if (selection)
		arena_release(&selection->arena);
	free(selection);
}
