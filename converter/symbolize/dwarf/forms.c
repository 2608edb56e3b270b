#include "symbolize/dwarf/forms.h"

int form_size(uint64_t form, struct encoding encoding)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
		return 2;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sup8:
	case DW_FORM_ref_sig8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_strx1 ... DW_FORM_strx4:
		return (int)form - DW_FORM_strx1 + 1;
	case DW_FORM_addrx1 ... DW_FORM_addrx4:
		return (int)form - DW_FORM_addrx1 + 1;
	case DW_FORM_addr:
		return encoding.address_size;
	// DWARF 2 made it as wide as an address, and later versions as an offset.
	case DW_FORM_ref_addr:
		return encoding.version == 2 ? encoding.address_size : encoding.offset_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return encoding.offset_size;
	default:
		return FORM_VARIES;
	}
}

bool form_is_foreign(uint64_t form)
{
	switch (form) {
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
	case FORM_LLVM_ADDRX_OFFSET:
		return false;
	default:
		return form >= 0x1f00 && form < 0x2100;
	}
}

static void read_varying(struct cursor *in, struct attribute *ret)
{
	switch (ret->form) {
	case DW_FORM_string:
		ret->text = cursor_string(in);
		break;
	case DW_FORM_sdata:
		ret->number = (uint64_t)cursor_sleb128(in);
		break;
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		ret->number = cursor_uleb128(in);
		break;
	case FORM_LLVM_ADDRX_OFFSET:
		ret->number = (uint32_t)cursor_uleb128(in);
		ret->number |= (uint64_t)cursor_u32(in) << 32;
		break;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		cursor_skip(in, cursor_uleb128(in));
		break;
	case DW_FORM_block1:
		cursor_skip(in, cursor_u8(in));
		break;
	case DW_FORM_block2:
		cursor_skip(in, cursor_u16(in));
		break;
	case DW_FORM_block4:
		cursor_skip(in, cursor_u32(in));
		break;
	default:
		cursor_fail(in);
	}
}

struct attribute form_read(struct cursor *in, uint64_t form, struct encoding encoding)
{
	struct attribute value = { .form = form == DW_FORM_indirect ? cursor_uleb128(in) : form };
	int size = form_size(value.form, encoding);

	if (size == FORM_VARIES)
		read_varying(in, &value);
	else if (size == 4)
		value.number = cursor_u32(in);
	else if (size && size <= 8)
		value.number = cursor_unsigned(in, (size_t)size);
	else
		cursor_skip(in, (size_t)size);
	return value;
}
