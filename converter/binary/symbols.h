// A binary's functions and variables by address, from all its symbol tables. Thread-safe.
//
// The tables are merged when they are first needed, into an array with one symbol for each address.
// Symbols may nest, so the nearest one below an address need not be the one that covers it:
//
//     outer  |------------------------------|
//     inner          |--------|     ^
//                                   the search finds inner, and `enclosing` leads to outer
//
// The binary's plugin sees each function first, and may move or discard it.
#pragma once

#include "binary/binary.h"

// From worst to best.
enum symbol_table_kind {
	SYMBOLS_DYNAMIC,
	SYMBOLS_MINIDEBUGINFO,
	SYMBOLS_STATIC,
};

struct symbol {
	const char *name; // may end in a version, as in "f@@V1"
	struct elf_addr address;
	uint64_t size;	    // without `has_size`, as far as bounds.c finds that it may reach
	uint32_t enclosing; // how many entries back a symbol lies that reaches past its start, or 0
	uint32_t mode;
	uint8_t type, binding, other;
	uint8_t table; // an enum symbol_table_kind
	bool has_size;
};

// Of several names for one address, these give the one that a programmer would use. NULL if none.
const struct symbol *binary_function_at(struct binary *bin, struct elf_addr address);
const struct symbol *binary_function_starting_at(struct binary *bin, struct elf_addr address);
const struct symbol *binary_variable_at(struct binary *bin, struct elf_addr address);

// The value of a symbol, such as the kernel's "_text".
bool binary_symbol_address(struct binary *bin, const char *name, struct elf_addr *ret);
