// A plugin that is another with one thing wrong. The environment names the other's file (ORIGINAL),
// its architecture (ARCH) and the MUTATION.
#include <dlfcn.h>
#include <perf2pprof/plugin.h>
#include <stdlib.h>
#include <string.h>

static const struct p2p_arch *original;
static struct p2p_arch mutant;
static const char *mutation;

static bool is(const char *name)
{
	return !strcmp(mutation, name);
}

static bool is_in(const struct p2p_site *site, const char *name)
{
	struct p2p_symbol function;

	return site->image->function_at(site->image, site->address - 1, &function) &&
	       !strcmp(function.name, name);
}

static uint32_t call_size(const struct p2p_site *site)
{
	const uint32_t size = original->call_size(site), unit = original->insn_align;
	struct p2p_site later = *site;

	later.address += unit;
	if (is("call-without-slot"))
		return original->call_size(&later) ? unit : 0;
	if (is("longer-calls") && size)
		return size + unit;
	if (is("shorter-calls") && size)
		return size - unit;
	if (is("no-indirect-calls") && is_in(site, "indirect_caller"))
		return 0;
	if (is("calls-in-a-leaf") && is_in(site, "frameless_leaf"))
		return unit < 4 ? 2 : 4;
	return size;
}

static bool fallback_rule(const struct p2p_site *site, struct p2p_rule *ret)
{
	struct p2p_stub stub = { 0 };

	if (is("no-stub-rule") && original->find_stub(site->image, site->address, &stub))
		return false;
	if (!original->fallback_rule(site, ret))
		return false;
	if (is("larger-frames"))
		ret->cfa.offset += 16;
	if (is("other-record") && (site->image->flags & P2P_IMAGE_NO_FILE))
		ret->cfa.offset += 16;
	return true;
}

static bool enlarge_frame(const struct p2p_site *site, struct p2p_rule *rule)
{
	(void)site;
	rule->cfa.offset += 16;
	return true;
}

static bool override_rule(const struct p2p_site *site, struct p2p_rule *ret)
{
	if (is("no-signal-rule") || !original->override_rule(site, ret))
		return false;
	if (is("no-signal-flag"))
		ret->flags = 0;
	if (is("signal-without-registers"))
		ret->saved_count = 0;
	if (is("other-signal-pc"))
		ret->return_address.offset -= 8;
	return true;
}

static bool find_stub(const struct p2p_image *image, uint64_t address, struct p2p_stub *ret)
{
	if (is("no-stubs") || !original->find_stub(image, address, ret))
		return false;
	if (is("next-stub"))
		ret->target += ret->kind == P2P_STUB_SLOT ? original->word_size : 1;
	return true;
}

static uint16_t ordinary_register(void)
{
	for (const struct p2p_register *each = original->registers;; each++) {
		if (each->dwarf != original->dwarf_sp && each->dwarf != original->dwarf_fp &&
		    each->dwarf != original->dwarf_ra)
			return each->dwarf;
	}
}

const struct p2p_arch *p2p_plugin_v1(uint32_t index)
{
	const char *path = getenv("ORIGINAL"), *name = getenv("ARCH");
	void *file = path ? dlopen(path, RTLD_NOW) : NULL;
	__typeof__(p2p_plugin_v1) *describe = file ? dlsym(file, "p2p_plugin_v1") : NULL;

	mutation = getenv("MUTATION");
	if (index || !describe || !name || !mutation)
		return NULL;
	while ((original = describe(index++)) && strcmp(original->name, name) != 0)
		continue;
	if (!original)
		return NULL;

	mutant = *original;
	mutant.call_size = call_size;
	mutant.fallback_rule = fallback_rule;
	mutant.override_rule = override_rule;
	mutant.find_stub = find_stub;
	if (is("other-frame-pointer"))
		mutant.dwarf_fp = ordinary_register();
	if (is("false-corrections"))
		mutant.correct_cfi = enlarge_frame;
	if (is("other-link"))
		mutant.dwarf_ra = ordinary_register();
	if (is("other-usual-size"))
		mutant.usual_call_size = original->usual_call_size > 4 ? 4 : 12;
	if (is("long-usual-size"))
		mutant.usual_call_size = 12;
	return &mutant;
}
