#include "binary/cfi_entry.h"

#include <dwarf.h>

#include "binary/unsupported.h"

enum {
	POINTER_FORMAT = 0x0f,
	POINTER_BASE = 0x70,
	LONGEST_AUGMENTATION = 16
};

void cfi_note_fault(const struct cfi_section *section, enum cfi_entry_kind kind)
{
	if (section->damage)
		*section->damage = kind == CFI_UNSUPPORTED
					   ? unsupported_fault(UNSUPPORTED_UNWIND_ENTRY)
					   : "an entry of an unwind table is unreadable";
}

static uint64_t read_pointer_value(struct cursor *in, uint8_t format, uint8_t word_size)
{
	switch (format) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_signed:
		return cursor_unsigned(in, word_size);
	case DW_EH_PE_uleb128:
		return cursor_uleb128(in);
	case DW_EH_PE_udata2:
		return cursor_u16(in);
	case DW_EH_PE_udata4:
		return cursor_u32(in);
	case DW_EH_PE_sleb128:
		return (uint64_t)cursor_sleb128(in);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)cursor_u16(in);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)cursor_u32(in);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(in);
	default:
		cursor_fail(in);
		return 0;
	}
}

// The low four bits of an encoding give the format, and the next three what it is relative to
// (Linux Standard Base, "DWARF Exception Header Encoding").
uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *in, uint8_t encoding)
{
	uint64_t here =
		section->address.value + ((uintptr_t)in->at - (uintptr_t)section->bytes.data);
	uint64_t value = read_pointer_value(in, encoding & POINTER_FORMAT, section->word_size);

	switch (encoding & POINTER_BASE) {
	case DW_EH_PE_absptr:
		break;
	case DW_EH_PE_pcrel:
		value += here;
		break;
	case DW_EH_PE_datarel: // only .eh_frame_hdr uses it
		value += section->address.value;
		break;
	default:
		cursor_fail(in);
	}
	return section->word_size == 4 ? (uint32_t)value : value;
}

struct entry_header {
	struct cursor body;
	bool is_cie, is_empty;
	uint64_t cie_offset, next_offset;
};

static bool read_header(const struct cfi_section *section, uint64_t offset,
			struct entry_header *ret)
{
	struct cursor in = cursor_at(section->bytes, offset, section->big_endian);
	uint64_t length = cursor_u32(&in);
	bool is_64_bit = length == UINT32_MAX;

	if (is_64_bit)
		length = cursor_u64(&in);

	uint64_t id_offset = section->bytes.size - in.left;
	ret->body = cursor_split(&in, length);
	ret->next_offset = id_offset + length;
	ret->is_empty = !length;
	if (in.overrun)
		return false;

	bool has_wide_id = is_64_bit && !section->is_eh_frame;
	uint64_t id = has_wide_id ? cursor_u64(&ret->body) : cursor_u32(&ret->body);
	ret->is_cie = id == (section->is_eh_frame ? 0 : has_wide_id ? UINT64_MAX : UINT32_MAX);
	ret->cie_offset = section->is_eh_frame ? id_offset - id : id;
	return true;
}

// A leading 'z' says that the letters' data has a length, so unknown letters do no harm. 'R' gives
// the encoding of addresses, and 'S' marks a signal frame. 'L' and 'P' serve exceptions.
// False for other letters without a 'z': then there is no telling where the instructions begin.
static bool read_augmentation(struct span letters, struct cursor *in, struct fde *fde)
{
	struct cursor data = { 0 };

	fde->has_augmentation_data = letters.size && letters.data[0] == 'z';
	if (fde->has_augmentation_data)
		data = cursor_split(in, cursor_uleb128(in));
	for (size_t i = fde->has_augmentation_data; i < letters.size; i++) {
		uint8_t letter = letters.data[i];
		if (letter == 'R')
			fde->pointer_encoding = cursor_u8(&data);
		else if (letter == 'S')
			fde->is_signal_frame = true;
		else if (letter == 'L')
			cursor_skip(&data, 1);
		else if (letter == 'P')
			read_pointer_value(&data, cursor_u8(&data) & POINTER_FORMAT,
					   fde->section->word_size);
		else if (!fde->has_augmentation_data)
			return false;
	}
	if (data.overrun)
		cursor_fail(in);
	return true;
}

// Returns what the entries that refer to it are, at best.
static enum cfi_entry_kind read_cie(const struct cfi_section *section, uint64_t offset,
				    struct fde *ret)
{
	struct entry_header header;
	if (!read_header(section, offset, &header) || !header.is_cie)
		return CFI_UNREADABLE;
	if (header.body.left > MAX_CIE_SIZE)
		return CFI_UNSUPPORTED;

	struct cursor *in = &header.body;
	uint8_t version = cursor_u8(in);
	struct span letters =
		span_until_nul((struct span){ in->at, MIN(in->left, LONGEST_AUGMENTATION) });

	*ret = (struct fde){ .section = section, .pointer_encoding = DW_EH_PE_absptr };
	cursor_skip(in, letters.size);
	if (cursor_u8(in) || version < 1 || version > 4)
		return CFI_UNREADABLE;
	if (version == 4) {
		ret->pointer_encoding = cursor_u8(in) == 4 ? DW_EH_PE_udata4 : DW_EH_PE_udata8;
		cursor_skip(in, 1); // segment selector size
	}
	ret->code_alignment = cursor_uleb128(in);
	ret->data_alignment = cursor_sleb128(in);
	ret->return_column = version == 1 ? cursor_u8(in) : cursor_uleb128(in);
	if (!read_augmentation(letters, in, ret))
		return CFI_UNSUPPORTED;
	ret->initial_instructions = cursor_span(in, in->left);
	return in->overrun ? CFI_UNREADABLE : CFI_FDE;
}

enum cfi_entry_kind cfi_read_entry(const struct cfi_section *section, uint64_t *offset,
				   struct fde *ret)
{
	struct entry_header header;
	struct cursor *in = &header.body;

	if (*offset == section->bytes.size)
		return CFI_END;
	if (!read_header(section, *offset, &header)) {
		*offset = section->bytes.size;
		return CFI_UNREADABLE;
	}
	if (header.is_empty && section->is_eh_frame)
		return CFI_END;
	*offset = header.next_offset;
	if (header.is_cie || header.is_empty)
		return CFI_OTHER;

	const enum cfi_entry_kind kind =
		in->overrun ? CFI_UNREADABLE : read_cie(section, header.cie_offset, ret);
	if (kind != CFI_FDE)
		return kind;
	if (in->left > MAX_FDE_SIZE)
		return CFI_UNSUPPORTED;

	ret->start.value = cfi_read_pointer(section, in, ret->pointer_encoding);
	ret->size = cfi_read_pointer(section, in, ret->pointer_encoding & POINTER_FORMAT);
	if (ret->has_augmentation_data)
		cursor_skip(in, cursor_uleb128(in));
	ret->instructions = cursor_span(in, in->left);
	return in->overrun ? CFI_UNREADABLE : CFI_FDE;
}
