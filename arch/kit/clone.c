#include <perf2pprof/kit/clone.h>

#include <string.h>

// Bytes from the system call to the last branch on its result.
enum {
	MAX_DISTANCE = 8
};

static bool is_in_clone(const struct p2p_site *site)
{
	struct p2p_symbol function;

	if (!site->image->function_at(site->image, p2p_site_inside(site), &function) ||
	    !function.size)
		return false;

	const char *name = function.name + strspn(function.name, "._");
	return !strcmp(name, "clone") || !strcmp(name, "clone3");
}

bool p2p_clone_is_caller(const struct p2p_site *site)
{
	return !(site->flags & P2P_SITE_INTERRUPTED) && is_in_clone(site);
}

bool p2p_clone_has_result(const struct p2p_site *site, const struct p2p_code *code, uint32_t opcode,
			  unsigned size)
{
	for (unsigned back = 0; back <= MAX_DISTANCE; back++)
		if (p2p_code_number(code, site->address - back - size, size) == opcode)
			return is_in_clone(site);
	return false;
}
