// plugin-probe BINARY: answers each "QUESTION HEX-ADDRESS" on standard input with one line.
//
//	pc, return	the plugin's own rule at a sampled address, or at a return address
//	cfi, libdw	the rule in the binary's CFI, as the core reads it and as libdw does
//	stub		"slot ADDRESS", "index N" or "shared"
//	symbol		"NAME ADDRESS MODE"
//
// A rule reads "cfa=7+16 ra=[cfa-8] 6=[cfa-16]". No answer is "-".
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "binary/cfi_index.h"
#include "libdw_rule.h"
#include "plugin_check/lone_binary.h"
#include "unwind/cfi_row.h"

struct probe {
	struct binary *binary;
	const struct p2p_arch *arch;
	Dwarf_CFI *eh_frame, *debug_frame;
};

static void print_value(struct p2p_value value)
{
	if (value.how == P2P_UNDEFINED) {
		printf("lost");
		return;
	}
	printf("%s", value.how == P2P_AT ? "[" : "");
	if (value.base == P2P_CFA)
		printf("cfa");
	else
		printf("%u", value.base);
	printf("%+d%s", value.offset, value.how == P2P_AT ? "]" : "");
}

static void print_rule(enum answer answer, const struct p2p_rule *rule)
{
	if (answer != ANSWER_RULE) {
		puts(answer == ANSWER_NONE ? "-" : "expression");
		return;
	}
	printf("cfa=");
	print_value(rule->cfa);
	printf(" ra=");
	print_value(rule->return_address);
	for (uint32_t i = 0; i < rule->saved_count; i++) {
		const struct p2p_saved *saved = &rule->saved[i];

		if (saved->value.how != P2P_IS || saved->value.base != saved->dwarf) {
			printf(" %u=", saved->dwarf);
			print_value(saved->value);
		}
	}
	puts(rule->flags & P2P_RULE_SIGNAL ? " signal" : "");
}

static enum answer read_cfi(const struct probe *probe, uint64_t address, struct p2p_rule *ret)
{
	struct fde fde;
	struct rule rule;
	struct elf_addr row_start;

	if (!cfi_find(probe->binary, (struct elf_addr){ address }, &fde) ||
	    !cfi_row(&fde, probe->arch, (struct elf_addr){ address }, &rule, &row_start))
		return ANSWER_NONE;
	return rule_for_plugin(probe->arch, &rule, ret) ? ANSWER_RULE : ANSWER_EXPRESSION;
}

static void answer_rule(const struct probe *probe, const char *question, struct p2p_site *site)
{
	struct p2p_rule rule = { 0 };
	enum answer answer;

	if (strcmp(question, "libdw") == 0) {
		answer = libdw_rule(probe->eh_frame, probe->arch, site->address, &rule);
		if (answer == ANSWER_NONE)
			answer = libdw_rule(probe->debug_frame, probe->arch, site->address, &rule);
	} else if (strcmp(question, "cfi") == 0) {
		answer = read_cfi(probe, site->address, &rule);
	} else {
		site->flags = strcmp(question, "pc") == 0 ? P2P_SITE_INTERRUPTED : 0;
		answer = probe->arch->override_rule(site, &rule) ||
					 probe->arch->fallback_rule(site, &rule)
				 ? ANSWER_RULE
				 : ANSWER_NONE;
	}
	print_rule(answer, &rule);
}

static void answer_stub(const struct probe *probe, const struct p2p_site *site)
{
	struct p2p_stub stub = { 0 };

	if (!probe->arch->find_stub(site->image, site->address, &stub))
		puts("-");
	else if (!stub.kind)
		puts("shared");
	else
		printf("%s %" PRIx64 "\n", stub.kind == P2P_STUB_SLOT ? "slot" : "index",
		       stub.target);
}

static void answer(const struct probe *probe, const char *question, uint64_t address)
{
	struct p2p_symbol symbol;
	struct p2p_site site = {
		.size = sizeof(site),
		.image = binary_image(probe->binary),
		.address = address & ~(uint64_t)probe->arch->mode_mask,
		.mode = (uint32_t)(address & probe->arch->mode_mask),
	};

	if (strcmp(question, "stub") == 0) {
		answer_stub(probe, &site);
	} else if (strcmp(question, "symbol") != 0) {
		answer_rule(probe, question, &site);
	} else if (site.image->function_at(site.image, address, &symbol)) {
		printf("%s %" PRIx64 " %u\n", symbol.name, symbol.address, symbol.mode);
	} else {
		puts("-");
	}
}

static struct error *probe_file(const char *path)
{
	AUTO(plugin_set_free) struct plugin_set *plugins = NULL;
	SCOPED(lone_binary_release) struct lone_binary lone = { 0 };

	TRY(plugin_set_load(NULL, 0, &plugins));
	TRY(lone_binary_open(path, plugins, &lone));
	elf_version(EV_CURRENT);

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	struct probe probe = { lone.binary, binary_info(lone.binary)->arch, dwarf_getcfi_elf(elf),
			       dwarf_getcfi(dwarf) };

	for (char line[64]; fgets(line, sizeof(line), stdin);) {
		char *address = line;
		const char *question = strsep(&address, " ");

		answer(&probe, question, address ? strtoull(address, NULL, 16) : 0);
	}
	dwarf_cfi_end(probe.eh_frame);
	dwarf_end(dwarf);
	elf_end(elf);
	close(fd);
	return NULL;
}

int main(int argc, char **argv)
{
	AUTO(error_free)
	struct error *err =
		argc == 2 ? probe_file(argv[1]) : error_new("usage: plugin-probe BINARY");

	if (err)
		fprintf(stderr, "%s\n", error_message(err));
	return err != NULL;
}
