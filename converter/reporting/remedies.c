// Following these never leads back to a command that has been tried. Each either changes the
// program, or changes the way of recording in the one direction that its runtime allows:
//
//     Go                    dwarf -> -g
//     all others            -g -> dwarf
#include "reporting/remedies.h"

enum {
	// Runtimes break a few stacks whatever is done, as in their stubs and in libc.
	USUAL_BROKEN_PERCENT = 5,
};

// By the place where stacks broke.
struct remedies {
	const char *chain_in_jit, *chain_in_file, *dump_in_jit, *dump_in_file;
};

static const char keep_java_pointers[] = "run java with -XX:+PreserveFramePointer";
static const char use_dumps[] = "record with --call-graph dwarf";
static const char use_python_tables[] =
	"record with -k mono --call-graph dwarf, and run Python 3.13 or later with -X perf_jit";
static const char keep_jit_pointers[] = "have the runtime keep frame pointers in its JIT code";

static const struct remedies by_runtime[RUNTIME_COUNT] = {
	[RUNTIME_NATIVE] = {
		.chain_in_jit = keep_jit_pointers,
		.chain_in_file = "build with -fno-omit-frame-pointer, or record with "
				 "--call-graph dwarf",
		.dump_in_jit = keep_jit_pointers,
		.dump_in_file = "build that code with -fasynchronous-unwind-tables",
	},
	[RUNTIME_JVM] = {
		.chain_in_jit = keep_java_pointers,
		.chain_in_file = "record with --call-graph dwarf, and run java with "
				 "-XX:+PreserveFramePointer",
		.dump_in_jit = keep_java_pointers,
	},
	[RUNTIME_NODE] = { .chain_in_file = use_dumps },
	[RUNTIME_PYTHON] = {
		.chain_in_jit = use_python_tables,
		.chain_in_file = use_python_tables,
		.dump_in_jit = use_python_tables,
	},
	[RUNTIME_GO] = {
		.chain_in_file = "build C code with CGO_CFLAGS='-O2 -g -fno-omit-frame-pointer', "
				 "as well as the C libraries that it calls",
		.dump_in_file = "record Go with -g, since its unwind tables do not cover "
				"its changes of stack",
	},
};

static uint64_t broken(const struct runtime_counts *counts)
{
	return counts->broken_in_file + counts->broken_in_jit;
}

// A program of any name may embed a runtime, as an application server does the JVM.
static enum runtime embedded_runtime(const struct statistics *statistics)
{
	uint64_t samples[RUNTIME_COUNT] = { 0 };
	enum runtime best = RUNTIME_NATIVE;

	for (size_t i = 0; i < statistics->binaries.count; i++) {
		const struct binary_statistics *binary = INTERNER_AT(&statistics->binaries, i);
		const enum runtime runtime = runtime_of_path(binary->report.path);

		if (runtime != RUNTIME_NATIVE)
			samples[runtime] += binary->report.stack_samples;
	}
	for (enum runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++) {
		if (samples[runtime] > samples[best])
			best = runtime;
	}
	return best;
}

enum runtime remedy_jit_runtime(const struct statistics *statistics)
{
	const struct runtime_counts *counts = statistics->stacks.runtimes;
	enum runtime best = RUNTIME_NATIVE;

	for (enum runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++) {
		if (counts[runtime].with_jit > counts[best].with_jit)
			best = runtime;
	}
	return best == RUNTIME_NATIVE ? embedded_runtime(statistics) : best;
}

bool remedy_can_use_chains(const struct statistics *statistics, const struct p2p_arch *kernel_arch)
{
	const struct binary_statistics *busiest = NULL;

	for (size_t i = 0; i < statistics->binaries.count; i++) {
		const struct binary_statistics *binary = INTERNER_AT(&statistics->binaries, i);

		if (binary->kind == OBJECT_FILE && binary->arch &&
		    (!busiest || binary->report.stack_samples > busiest->report.stack_samples))
			busiest = binary;
	}

	const struct p2p_arch *arch = busiest ? busiest->arch : kernel_arch;
	return arch && (arch->flags & P2P_ARCH_USER_CHAINS);
}

const char *remedy_for_broken_stacks(const struct statistics *statistics, enum unwind_end commonest,
				     bool has_dumps, bool can_use_chains)
{
	const struct runtime_counts *all = statistics->stacks.runtimes;
	enum runtime worst = RUNTIME_NATIVE;

	for (enum runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++) {
		if (broken(&all[runtime]) > broken(&all[worst]))
			worst = runtime;
	}

	const struct runtime_counts *counts = &all[worst];
	const bool is_in_jit = counts->broken_in_jit > counts->broken_in_file;
	if (!broken(counts) || ((worst != RUNTIME_NATIVE || is_in_jit) &&
				broken(counts) * 100 < counts->samples * USUAL_BROKEN_PERCENT))
		return NULL;
	if (worst == RUNTIME_NATIVE && is_in_jit)
		worst = embedded_runtime(statistics);
	if (worst == RUNTIME_PYTHON && has_dumps && counts->has_jitdump)
		return NULL;
	// Tables that are there, but wrong.
	if (worst == RUNTIME_NATIVE && has_dumps && !is_in_jit && commonest != UNWIND_NO_RULE)
		return NULL;

	if (!can_use_chains && (!has_dumps || worst == RUNTIME_GO))
		return has_dumps ? NULL : use_dumps;

	const struct remedies *remedies = &by_runtime[worst];
	if (has_dumps)
		return is_in_jit ? remedies->dump_in_jit : remedies->dump_in_file;
	return is_in_jit ? remedies->chain_in_jit : remedies->chain_in_file;
}
