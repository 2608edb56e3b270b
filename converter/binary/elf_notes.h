// Runs of ELF notes, as in a PT_NOTE segment.
//
//     | u32 owner's size | u32 contents' size | u32 type | owner | contents |
//
// The last two are each padded to 4 bytes. A type means something only with its owner.
#pragma once

#include "base/build_id.h"
#include "base/cursor.h"

struct elf_note {
	uint32_t type;
	struct span owner, contents;
};

// False after the last whole note.
bool elf_note_next(struct cursor *in, struct elf_note *ret);
bool elf_note_is_from(const struct elf_note *note, const char *owner);

// Its size is 0 if there is none.
struct build_id elf_notes_build_id(struct span notes, bool big_endian);
