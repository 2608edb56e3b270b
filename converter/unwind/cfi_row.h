// Runs an entry's call frame instructions up to an address.
//
// libdw can do this only for machines that it has a back end for, which would shut out plugins.
//
// The instructions (DWARF 5, 6.4.2) build a table, with a row wherever the frame's shape changes:
//
//     address  CFA      fp         return address
//     f        sp + 8   unchanged  at CFA - 8
//     f + 1    sp + 16  at CFA-16  at CFA - 8       after pushing fp
//     f + 4    fp + 16  at CFA-16  at CFA - 8       after setting fp
//
// Only the current row is kept, and only the columns of the registers that the plugin lists.
#pragma once

#include "binary/cfi_entry.h"
#include "unwind/rule.h"

enum {
	// Nested DW_CFA_remember_state, kept on the stack. Past it, an address has no CFI rule.
	MAX_REMEMBERED_ROWS = 32
};

// `row_start` is the first address that the rule holds for. False if the instructions are bad.
bool cfi_row(const struct fde *fde, const struct p2p_arch *arch, struct elf_addr address,
	     struct rule *ret, struct elf_addr *row_start);
