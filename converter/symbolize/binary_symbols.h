// Names, lines and inline frames from a binary and its debug files. Thread-safe.
#pragma once

#include "symbolize/query.h"

// Does the slow work that needs no addresses, so that it can overlap with unwinding. Optional.
void binary_symbols_prepare(struct binary *bin, struct pool *pool);

// Answers queries for ELF addresses. Returns the best source that had an answer, as reports name
// it: "dwarf", "gopclntab", "symtab", "minidebuginfo", "dynsym" or "none".
const char *binary_symbols_answer(const struct symbol_context *context, struct binary *bin,
				  struct symbol_query *queries, size_t count);

// The demangled name of the variable that covers `address`, or NULL. It lives as long as `arena`
// and the binary.
const char *binary_symbols_variable(struct binary *bin, struct elf_addr address,
				    struct arena *arena);
