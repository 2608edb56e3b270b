#include "naming/runtime.h"

#include "base/text.h"
#include "binary/go_module.h"

enum runtime runtime_of_path(const char *path)
{
	static const struct {
		const char *stem;
		enum runtime runtime;
	} files[] = {
		{ "java", RUNTIME_JVM },	  { "libjvm", RUNTIME_JVM },
		{ "node", RUNTIME_NODE },	  { "nodejs", RUNTIME_NODE },
		{ "libnode", RUNTIME_NODE },	  { "python", RUNTIME_PYTHON },
		{ "libpython", RUNTIME_PYTHON },  { "dotnet", RUNTIME_DOTNET },
		{ "libcoreclr", RUNTIME_DOTNET },
	};
	const char *name = text_basename(path);

	for (size_t i = 0; i < COUNT_OF(files); i++) {
		// A version or ".so" may follow. strchr() finds the end of the name too.
		if (text_starts_with(name, files[i].stem) &&
		    strchr("0123456789. ", name[strlen(files[i].stem)]))
			return files[i].runtime;
	}
	return RUNTIME_NATIVE;
}

enum runtime runtime_of_program(const struct mapping *program)
{
	if (!program)
		return RUNTIME_NATIVE;

	struct binary *bin = mapped_object_found(program->object);
	return bin && binary_has_go(bin) ? RUNTIME_GO
					 : runtime_of_path(program->object->request.path);
}
