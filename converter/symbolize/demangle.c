#include "symbolize/demangle.h"

#include "symbolize/mangling/schemes.h"

static const char *keep(const struct name_buffer *out, struct arena *arena)
{
	return out->size && !out->has_overflowed ? arena_copy(arena, out->text, out->size) : NULL;
}

static const char *try_scheme(bool (*scheme)(const char *name, struct name_buffer *out),
			      const char *name, struct arena *arena)
{
	struct name_buffer out;

	name_buffer_clear(&out);
	return scheme(name, &out) ? keep(&out, arena) : NULL;
}

const char *demangle_linkage_name(const char *name, struct arena *arena, bool *is_recent)
{
	struct name_buffer out;

	*is_recent = false;
	if (*name != '_')
		return NULL;
	if (name[1] == 'D')
		return try_scheme(d_demangle, name, arena);

	// Rust goes first, since its older names are valid C++ too.
	name_buffer_clear(&out);
	return rust_demangle_name(name, &out) || cxx_demangle(name, &out, is_recent)
		       ? keep(&out, arena)
		       : NULL;
}

const char *demangle(const char *name, struct arena *arena)
{
	static bool (*const others[])(const char *name, struct name_buffer *out) = {
		ocaml_demangle, haskell_demangle, pascal_demangle, fortran_demangle
	};
	bool is_recent;
	const char *readable = demangle_linkage_name(name, arena, &is_recent);

	for (size_t i = 0; !readable && i < COUNT_OF(others); i++)
		readable = try_scheme(others[i], name, arena);
	return readable;
}

const char *demangle_ada(const char *name, struct arena *arena)
{
	return try_scheme(ada_demangle_name, name, arena);
}
