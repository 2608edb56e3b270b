// Runs an entry's call frame instructions up to an address.
//
// libdw can do this only for machines that it has a back end for, which would shut out plugins.
#pragma once

#include "unwind/cfi_entry.h"
#include "unwind/rule.h"

enum {
	MAX_REMEMBERED_ROWS = 32
};

// `row_start` is the first address that the rule holds for. False if the instructions are bad.
bool cfi_row(const struct fde *fde, const struct p2p_arch *arch, struct elf_addr address,
	     struct rule *ret, struct elf_addr *row_start);
