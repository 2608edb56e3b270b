// The three kinds of address, as types that the compiler keeps apart.
#pragma once

#include <stdint.h>

// In the profiled process; what the user sees.
struct vaddr {
	uint64_t value;
};

// In the file on disk.
struct file_off {
	uint64_t value;
};

// As the binary's symbols, DWARF and unwind tables state it.
struct elf_addr {
	uint64_t value;
};
