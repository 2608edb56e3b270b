#include "plugin_check/mnemonics.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "loader/plugins.h"
#include "plugin_check/lines.h"

struct mnemonic_pattern {
	struct mnemonic meaning;
	regex_t *expression;
};

struct reading {
	struct mnemonics *table;
	unsigned elf_machine;
	bool has_calls;
};

static bool parse_meaning(char *text, struct mnemonic *ret)
{
	static const char *const names[] = {
		[MNEMONIC_CALL] = "call",
		[MNEMONIC_SKIP] = "skip",
		[MNEMONIC_SIGRETURN] = "sigreturn",
	};
	const char *name = strsep(&text, "+");

	if (text && (!isdigit((unsigned char)text[0]) || text[1]))
		return false;
	ret->followers = text ? (unsigned)(text[0] - '0') : 0;
	for (ret->kind = MNEMONIC_CALL; ret->kind < COUNT_OF(names); ret->kind++) {
		if (!strcmp(name, names[ret->kind]))
			return true;
	}
	return false;
}

static struct error *add_pattern(struct mnemonics *table, struct mnemonic meaning, const char *text)
{
	AUTO(free) char *anchored = memory_format("^(%s)( |$)", text);
	AUTO(free) regex_t *expression = memory_new(1, sizeof(*expression));
	char problem[128];

	if (!anchored || !expression || !ARRAY_RESERVE(table, table->count + 1))
		return error_no_memory();

	const int result = regcomp(expression, anchored, REG_EXTENDED | REG_NOSUB);
	if (result) {
		regerror(result, expression, problem, sizeof(problem));
		return result == REG_ESPACE ? error_no_memory() : error_new("%s", problem);
	}
	table->items[table->count++] = (struct mnemonic_pattern){ meaning, TAKE(expression) };
	return NULL;
}

static struct error *read_line(void *context, char *line)
{
	struct reading *reading = context;
	struct mnemonic meaning;
	char *end;

	line_collapse_blanks(line);
	if (!*line || *line == '#')
		return NULL;

	const char *machine = strsep(&line, " ");
	char *kind = strsep(&line, " ");
	const bool is_for_all = !strcmp(machine, "*");
	const unsigned long number = strtoul(machine, &end, 0);
	if (!line || (*end && !is_for_all) || !parse_meaning(kind, &meaning))
		return error_new(
			"expected an e_machine, then call, call+1, skip or sigreturn, then "
			"a pattern");
	if (!is_for_all && number != reading->elf_machine)
		return NULL;
	reading->has_calls |= meaning.kind == MNEMONIC_CALL;
	if (meaning.kind == MNEMONIC_CALL)
		reading->table->delay_slots = MAX(reading->table->delay_slots, meaning.followers);
	return add_pattern(reading->table, meaning, line);
}

struct error *mnemonics_load(const char *own_path, unsigned elf_machine, struct mnemonics *table)
{
	struct reading reading = { table, elf_machine, false };
	char folder[PATH_MAX];

	if (own_path)
		TRY(lines_visit(own_path, read_line, &reading));
	if (!plugin_own_folder(folder))
		return error_system(errno, "cannot tell where the program is");

	AUTO(free) char *installed = memory_format("%s/mnemonics.txt", folder);
	if (!installed)
		return error_no_memory();
	TRY(lines_visit(installed, read_line, &reading));
	if (!reading.has_calls)
		return error_new("%s does not say how objdump spells the calls of e_machine %u: "
				 "write such a file, and name it with --mnemonics",
				 installed, elf_machine);
	return NULL;
}

struct mnemonic mnemonics_match(const struct mnemonics *table, const char *text)
{
	for (size_t i = 0; i < table->count; i++) {
		const int result = regexec(table->items[i].expression, text, 0, NULL, 0);

		if (!result)
			return table->items[i].meaning;
		if (result == REG_ESPACE)
			memory_note_failure();
	}
	return (struct mnemonic){ MNEMONIC_OTHER, 0 };
}

void mnemonics_release(struct mnemonics *table)
{
	for (size_t i = 0; i < table->count; i++) {
		regfree(table->items[i].expression);
		free(table->items[i].expression);
	}
	free(table->items);
}
