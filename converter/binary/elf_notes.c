#include "binary/elf_notes.h"

#include <elf.h>

bool elf_note_next(struct cursor *in, struct elf_note *ret)
{
	uint32_t owner_size = cursor_u32(in), size = cursor_u32(in);

	ret->type = cursor_u32(in);
	ret->owner = cursor_span(in, owner_size);
	cursor_skip(in, -owner_size % 4);
	ret->contents = cursor_span(in, size);

	bool is_whole = !in->overrun; // the last may lack its padding
	cursor_skip(in, -size % 4);
	return is_whole;
}

bool elf_note_is_from(const struct elf_note *note, const char *owner)
{
	return note->owner.size > strlen(owner) &&
	       !memcmp(note->owner.data, owner, strlen(owner) + 1);
}

struct build_id elf_notes_build_id(struct span notes, bool big_endian)
{
	struct elf_note note;

	for (struct cursor in = cursor_over(notes, big_endian); elf_note_next(&in, &note);) {
		if (note.type == NT_GNU_BUILD_ID && elf_note_is_from(&note, ELF_NOTE_GNU))
			return build_id_from(note.contents);
	}
	return (struct build_id){ 0 };
}
