// Writing and sizing constant tables.
#pragma once

#define P2P_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

// Eight entries of a register table, from `n` on, that perf and DWARF number alike.
// clang-format off
#define P2P_SAME_8(n) \
	{ (n), (n) }, { (n) + 1, (n) + 1 }, { (n) + 2, (n) + 2 }, { (n) + 3, (n) + 3 }, \
	{ (n) + 4, (n) + 4 }, { (n) + 5, (n) + 5 }, { (n) + 6, (n) + 6 }, { (n) + 7, (n) + 7 }
// clang-format on
