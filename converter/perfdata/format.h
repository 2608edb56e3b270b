// The numbers of the perf.data format. They are spelled out here because the host's kernel headers
// may be older than the recording.
//
// Those below RECORD_FIRST_FROM_PERF, and the bits of samples and attrs, are from Linux's
// include/uapi/linux/perf_event.h. perf's own records are in tools/lib/perf/include/perf/event.h,
// and its features in tools/perf/util/header.h. For simpleperf's, see simpleperf.h.
//
// Every integer is in the writer's byte order. A 32-bit writer uses the same layouts.
#pragma once

#include <stdint.h>

enum {
	RECORD_HEADER_SIZE = 8,
	RECORD_MAX_SIZE = 0xffff
};

enum record_type {
	RECORD_MMAP = 1,
	RECORD_LOST = 2,
	RECORD_COMM = 3,
	RECORD_EXIT = 4,
	RECORD_THROTTLE = 5,
	RECORD_UNTHROTTLE = 6,
	RECORD_FORK = 7,
	RECORD_SAMPLE = 9,
	RECORD_MMAP2 = 10,
	RECORD_LOST_SAMPLES = 13,
	RECORD_SWITCH = 14,
	RECORD_SWITCH_CPU_WIDE = 15,
	RECORD_KSYMBOL = 17,
	RECORD_CGROUP = 19,
	RECORD_CALLCHAIN_DEFERRED = 22,
	RECORD_LAST_FROM_KERNEL = 22,

	RECORD_FIRST_FROM_PERF = 64,
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE = 71,
	RECORD_THREAD_MAP = 73,
	RECORD_STAT_CONFIG = 75,
	RECORD_STAT = 76,
	RECORD_EVENT_UPDATE = 78,
	RECORD_TIME_CONV = 79,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
	RECORD_LAST_FROM_PERF = 86,

	// The others in this range are for debugging, or were given up in 2016.
	RECORD_FIRST_FROM_SIMPLEPERF = 32769,
	RECORD_SIMPLEPERF_KALLSYMS = 32769,
	RECORD_SIMPLEPERF_SPLIT = 32772,
	RECORD_SIMPLEPERF_SPLIT_END = 32773,
	RECORD_SIMPLEPERF_EVENT_ID = 32774,
	RECORD_SIMPLEPERF_CALLCHAIN = 32775,
	RECORD_SIMPLEPERF_TRACING_DATA = 32777,
	RECORD_LAST_FROM_SIMPLEPERF = 32778,
};

enum cpu_mode {
	MODE_UNKNOWN = 0,
	MODE_KERNEL = 1,
	MODE_USER = 2,
	MODE_HYPERVISOR = 3,
	MODE_GUEST_KERNEL = 4,
	MODE_GUEST_USER = 5,
};

// Bits of a record's `misc`. Their meaning depends on its type.
enum {
	MISC_MODE_MASK = 7,
	MISC_MMAP_TIMED_OUT = 0x1000,
	MISC_MMAP_DATA = 0x2000,
	MISC_COMM_EXEC = 0x2000,
	MISC_FORK_SYNTHESIZED = 0x2000,
	MISC_SWITCH_OUT = 0x2000,
	MISC_EXACT_IP = 0x4000,
	MISC_MMAP_BUILD_ID = 0x4000,
	MISC_BUILD_ID_SIZE = 0x8000,
	MISC_LOST_ON_PURPOSE = 0x8000,
};

// Bits of an attr's `sample_type`: the fields that its samples have.
enum {
	SAMPLE_IP = 1 << 0,
	SAMPLE_TID = 1 << 1,
	SAMPLE_TIME = 1 << 2,
	SAMPLE_ADDR = 1 << 3,
	SAMPLE_READ = 1 << 4,
	SAMPLE_CALLCHAIN = 1 << 5,
	SAMPLE_ID = 1 << 6,
	SAMPLE_CPU = 1 << 7,
	SAMPLE_PERIOD = 1 << 8,
	SAMPLE_STREAM_ID = 1 << 9,
	SAMPLE_RAW = 1 << 10,
	SAMPLE_BRANCH_STACK = 1 << 11,
	SAMPLE_REGS_USER = 1 << 12,
	SAMPLE_STACK_USER = 1 << 13,
	SAMPLE_WEIGHT = 1 << 14,
	SAMPLE_DATA_SRC = 1 << 15,
	SAMPLE_IDENTIFIER = 1 << 16,
	SAMPLE_TRANSACTION = 1 << 17,
	SAMPLE_REGS_INTR = 1 << 18,
	SAMPLE_PHYS_ADDR = 1 << 19,
	SAMPLE_AUX = 1 << 20,
	SAMPLE_CGROUP = 1 << 21,
	SAMPLE_DATA_PAGE_SIZE = 1 << 22,
	SAMPLE_CODE_PAGE_SIZE = 1 << 23,
	SAMPLE_WEIGHT_STRUCT = 1 << 24,
	SAMPLE_KNOWN_FIELDS = (1 << 25) - 1,
};

// Bits of an attr's `read_format`.
enum {
	READ_TIME_ENABLED = 1 << 0,
	READ_TIME_RUNNING = 1 << 1,
	READ_ID = 1 << 2,
	READ_GROUP = 1 << 3,
	READ_LOST = 1 << 4,
	READ_KNOWN_FIELDS = (1 << 5) - 1,
};

// Bits of an attr's `branch_sample_type`. Without CALL_STACK, a branch stack is a history of jumps
// and no call stack. An entry is three words: from, to and flags.
enum {
	BRANCH_ANY = 1 << 3,
	BRANCH_CALL_STACK = 1 << 11,
	BRANCH_HW_INDEX = 1 << 17,
	BRANCH_COUNTERS = 1 << 19,
	BRANCH_KNOWN_TYPES = (1 << 20) - 1,
	BRANCH_ENTRY_SIZE = 24,
};

// Bits of the word before a sample's registers.
enum {
	REGISTERS_32_BIT = 1,
	REGISTERS_64_BIT = 2,
	REGISTERS_WITH_VECTORS = 4,
};

enum event_type {
	EVENT_HARDWARE = 0,
	EVENT_SOFTWARE = 1,
	EVENT_TRACEPOINT = 2,
	EVENT_CACHE = 3,
	EVENT_RAW = 4,
	EVENT_BREAKPOINT = 5,
};

enum {
	HARDWARE_CYCLES = 0,
	HARDWARE_REF_CYCLES = 9,
	SOFTWARE_CPU_CLOCK = 0,
	SOFTWARE_TASK_CLOCK = 1,
	SOFTWARE_CONTEXT_SWITCHES = 3,
	SOFTWARE_DUMMY = 9,
	SOFTWARE_BPF_OUTPUT = 10,
};

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_PMU_MAPPINGS = 16,
	FEATURE_GROUP_DESC = 17,
	FEATURE_STAT = 19,
	FEATURE_SAMPLE_TIME = 21,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_CPU_PMU_CAPS = 28,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_PMU_CAPS = 31,
	FEATURE_E_MACHINE = 33,
	FEATURE_SIMPLEPERF_FILE = 128,
	FEATURE_SIMPLEPERF_META_INFO = 129,
	FEATURE_SIMPLEPERF_FILE2 = 132,
	FEATURE_BITS = 256,
};

// In a callchain, a value from here up says whose addresses follow.
#define CONTEXT_FIRST ((uint64_t)-4095)
#define CONTEXT_HYPERVISOR ((uint64_t)-32)
#define CONTEXT_KERNEL ((uint64_t)-128)
#define CONTEXT_USER ((uint64_t)-512)
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define CONTEXT_GUEST ((uint64_t)-2048)
#define CONTEXT_GUEST_KERNEL ((uint64_t)-2176)
#define CONTEXT_GUEST_USER ((uint64_t)-2560)

// Times from here up are made up by perf for its summed off-CPU samples.
#define TIME_FIRST_DUMMY UINT64_C(0xffffffff00000000)

// How perf's names for the kernel itself begin, as in "[kernel.kallsyms]_text".
#define KERNEL_IMAGE_PREFIX "[kernel.kallsyms"
