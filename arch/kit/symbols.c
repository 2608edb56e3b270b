#include <perf2pprof/kit/symbols.h>

bool p2p_discard_marker_symbol(const struct p2p_image *image, struct p2p_symbol *symbol)
{
	const char *name = symbol->name;

	(void)image;
	return symbol->size || !(name[0] == '$' || (name[0] == '.' && name[1] == 'L'));
}
