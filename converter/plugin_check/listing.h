// A binary's instructions, as `objdump -d` of GNU or LLVM lists them:
//
//     0000000000001030 <puts@plt>:
//         1030:<TAB>ff 25 ca 2f 00 00 <TAB>jmp    *0x2fca(%rip)
#pragma once

#include "base/arena.h"
#include "plugin_check/lone_binary.h"
#include "plugin_check/mnemonics.h"

struct listed {
	uint64_t address;
	const char *text;
	const char *stub;	  // "f@plt" in the first bytes under such a label, or NULL
	const char *linker_label; // such as "1a.plt_call.f", at its first instruction; or NULL
	uint16_t size;
	uint16_t call_size; // of the call that returns to its end, or 0
	uint8_t followers;  // as in struct mnemonic
	uint8_t kind;	    // enum mnemonic_kind
	bool starts_stub;
};

// In order of address. A zeroed listing is empty.
struct listing {
	struct listed *items;
	size_t count, capacity;
	unsigned delay_slots; // as in struct mnemonics
	struct arena arena;
};

// Keeps what lies in the binary's `code`, and refuses a listing of other bytes. `ret` must be
// released even after an error.
MUST_USE struct error *listing_read(const char *path, const struct lone_binary *lone,
				    const struct mnemonics *mnemonics, struct listing *ret);
size_t listing_count_below(const struct listing *listing, uint64_t address);
// The instruction that starts at `address`, or NULL.
const struct listed *listing_at(const struct listing *listing, uint64_t address);
// How many bytes of the binary's code it leaves out, other than runs of zeros.
uint64_t listing_count_missing(const struct listing *listing, const struct lone_binary *lone);
void listing_release(struct listing *listing);
