// Not getopt_long(): it takes abbreviations, which each new flag could break in someone's script,
// and it reads -output, as pprof's users would type it, as "-o utput".
#include "cli/arguments.h"

#include <string.h>

#include "base/memory.h"
#include "cli/flags.h"

struct parser {
	char *const *next;
	struct options *options;
};

static struct error *set_number(const struct flag *flag, const char *text, uint32_t *number)
{
	unsigned long value = strtoul(text, NULL, 10);

	if (text[strspn(text, "0123456789")] || value < 1 || value > flag->limit)
		return error_usage("--%s takes a number from 1 to %u, not '%s'", flag->name,
				   flag->limit, text);
	*number = (uint32_t)value;
	return NULL;
}

// `value` is what was attached to the flag, or NULL.
static struct error *apply(struct parser *parser, const struct flag *flag, const char *value)
{
	void *member = (char *)parser->options + flag->member;
	const char **text = member;

	if (flag->kind == FLAG_SWITCH) {
		*(bool *)member = true;
		return value ? error_usage("--%s takes no value", flag->name) : NULL;
	}
	if (!value && *parser->next)
		value = *parser->next++;
	if (!value || !*value)
		return error_usage("--%s needs a value: %s", flag->name, flag->argument);

	if (flag->kind == FLAG_NUMBER)
		return set_number(flag, value, member);
	if (flag->kind == FLAG_LIST)
		return ARRAY_PUSH((struct string_list *)member, value) ? NULL : error_no_memory();
	if (flag->kind == FLAG_JOINED && *text)
		value = arena_format(&parser->options->arena, "%s,%s", *text, value);
	*text = value;
	return value ? NULL : error_no_memory();
}

static struct error *refuse_unknown(const char *word)
{
	const char *name = word + strspn(word, "-");
	const struct flag *meant = flag_resembling(name, strcspn(name, "="));
	int length = (int)strcspn(word, "=");

	if (meant)
		return error_usage("unknown option %.*s: did you mean --%s?", length, word,
				   meant->name);
	return error_usage("unknown option %.*s: see perf2pprof --help", length, word);
}

static struct error *parse_long(struct parser *parser, const char *word)
{
	const char *name = word + 2;
	size_t length = strcspn(name, "=");
	const struct flag *flag = flag_named(name, length);

	if (!flag)
		return refuse_unknown(word);
	return apply(parser, flag, name[length] ? name + length + 1 : NULL);
}

static struct error *parse_letters(struct parser *parser, const char *word)
{
	if (flag_named(word + 1, strcspn(word + 1, "=")))
		return refuse_unknown(word);

	for (const char *at = word + 1; *at; at++) {
		// To perf_to_profile, -j allows unaligned JIT mappings, as we always do.
		if (*at == 'j' && parser->options->is_stand_in)
			continue;

		const struct flag *flag = flag_lettered(*at);
		if (!flag)
			return refuse_unknown(word);
		if (flag->kind != FLAG_SWITCH)
			return apply(parser, flag, at[1] ? at + 1 + (at[1] == '=') : NULL);
		TRY(apply(parser, flag, NULL));
	}
	return NULL;
}

struct error *arguments_parse(char *const *words, struct options *options)
{
	struct parser parser = { words, options };

	for (bool flags_ended = false; *parser.next;) {
		const char *word = *parser.next++;
		if (flags_ended || word[0] != '-' || !word[1])
			TRY(apply(&parser, flag_lettered('i'), word));
		else if (!strcmp(word, "--"))
			flags_ended = true;
		else
			TRY(word[1] == '-' ? parse_long(&parser, word)
					   : parse_letters(&parser, word));
	}
	return NULL;
}
