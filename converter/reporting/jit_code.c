#include "reporting/jit_code.h"

#include "base/text.h"

#define MISSING_MAP(how)                                                                        \
	{                                                                                       \
		.name = "missing_jit_map",                                                      \
		.cause = "JIT code without names, as there is no /tmp/perf-PID.map or jitdump", \
		.remedy = (how)                                                                 \
	}

static const char write_dotnet_dump[] =
	"record with -k mono, and set DOTNET_PerfMapEnabled=1 and DOTNET_PerfMapStubGranularity=2";

static const struct warning_kind missing_map = MISSING_MAP("have the runtime write one");
static const struct warning_kind missing_maps[RUNTIME_COUNT] = {
	[RUNTIME_JVM] =
		MISSING_MAP("run java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"),
	[RUNTIME_NODE] = MISSING_MAP("run node with --perf-basic-prof"),
	[RUNTIME_DOTNET] = MISSING_MAP(write_dotnet_dump),
};

static const struct warning_kind unrelated_map = {
	.name = "unrelated_jit_map",
	.cause =
		"JIT code without names, as its perf map or jitdump names none of what was sampled",
	.remedy = "check that the file is from this run, and that the runtime has written it out",
};

static const struct warning_kind partial_map = {
	.name = "partial_jit_map",
	.cause = "JIT code of which its perf map or jitdump names less than half",
	.remedy = "have the runtime write the file from its start, or dump it after the recording",
	.is_advice = true,
};

static const struct warning_kind lagging_jitdump = {
	.name = "lagging_jitdump",
	.cause = "JIT code without names, as its runtime had not yet written it to the jitdump",
	.remedy = "have it write a perf map instead, as node --perf-basic-prof does",
};

// PerfMap::LogPreCompiledMethod() in .NET's src/coreclr/vm/perfmap.cpp writes to no perf map.
static const struct warning_kind unnamed_assembly = {
	.name = "unnamed_assembly",
	.cause = "precompiled .NET code without names, which only a jitdump gives",
	.remedy = write_dotnet_dump,
};

static const struct warning_kind unlisted_assembly_code = {
	.name = "unlisted_assembly_code",
	.cause = "precompiled .NET code that its jitdump leaves out, as it does stubs",
	.is_advice = true,
};

static bool is_unnamed_assembly(const struct binary_statistics *binary, enum runtime runtime)
{
	return runtime == RUNTIME_DOTNET && !binary->was_found && !binary->named_addresses &&
	       text_ends_with(binary->report.path, ".dll");
}

const struct warning_kind *jit_code_warning(const struct binary_statistics *binary,
					    enum runtime runtime)
{
	if (is_unnamed_assembly(binary, runtime))
		return binary->has_jitdump ? &unlisted_assembly_code : &unnamed_assembly;
	if (binary->kind != OBJECT_JIT)
		return NULL;
	if (binary->is_ahead_of_jitdump)
		return &lagging_jitdump;
	if (binary->named_addresses)
		return 2 * binary->named_addresses < binary->addresses ? &partial_map : NULL;
	if (binary->has_jitdump || strcmp(binary->report.symbol_source, "none") != 0)
		return &unrelated_map;
	return missing_maps[runtime].name ? &missing_maps[runtime] : &missing_map;
}
