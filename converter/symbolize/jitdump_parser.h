// Reads the records of a jitdump into a history of its code.
#pragma once

#include "symbolize/jitdump_history.h"

// Set the first four members, and zero the rest.
struct parsed_jitdump {
	struct mapped_file file;
	char *path; // as recorded; owned
	struct jit_clock clock;
	bool may_grow;

	// From the header.
	bool big_endian, has_cycle_stamps, has_times, is_from_v8;

	struct jit_history history; // it points into the file
	uint64_t line_bias;
	bool has_tables;

	// Where reading has got to.
	size_t parsed_size;			// 0 until there is a header
	bool is_spoiled;			// nothing more is read
	INTERNER_OF(struct span) waiting_lines; // by code address: lines precede their load
	struct span waiting_unwinding;		// for the next load, whatever its address
	uint64_t lowest_line_offset;
	bool has_lines_past_code;
};

// Reads on from where it stopped. False if the dump is of no use.
bool jitdump_parse(struct parsed_jitdump *dump, struct warnings *warnings);
// Takes over a longer mapping of the same file.
void jitdump_replace_file(struct parsed_jitdump *dump, struct mapped_file *grown);
void parsed_jitdump_release(struct parsed_jitdump *dump);

// The function's .eh_frame, which may be empty, and the address from which its pointers count.
struct span jitdump_eh_frame(const struct parsed_jitdump *dump, const struct jit_function *function,
			     struct vaddr *address);
// False, with a warning, if the file has been rewritten since it was read.
bool jitdump_check_unchanged(const struct parsed_jitdump *dump, struct warnings *warnings);
