// gfortran's procedures in modules: "__physics_MOD_step" is "physics::step", as it is from DWARF.
#include <ctype.h>

#include "base/text.h"
#include "symbolize/mangling/schemes.h"

bool fortran_demangle(const char *name, struct name_buffer *out)
{
	const bool may_be = text_starts_with(name, "__") && islower((unsigned char)name[2]);
	const char *mark = may_be ? strstr(name, "_MOD_") : NULL;

	if (!mark || !(islower((unsigned char)mark[5]) || mark[5] == '_'))
		return false;
	name_buffer_add(out, name + 2, (size_t)(mark - name - 2));
	name_buffer_put(out, "::");
	name_buffer_put(out, mark + 5);
	return true;
}
