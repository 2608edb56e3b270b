// Names for procedure linkage stubs, which have no symbols of their own. Thread-safe.
//
//     address --(plugin)--> slot or index --> relocation --> dynamic symbol --> "f@plt"
//
// Only the first step needs to know the machine. A relocation's type is never looked at.
#pragma once

#include "binary/elf_symbols.h"
#include "symbolize/query.h"

// Names `frame` "f@plt" if the binary's plugin finds a stub at `address`.
bool stub_name(struct binary *bin, struct elf_addr address, struct arena *arena,
	       struct source_frame *frame);
// The dynamic symbol of a stub's relocation, which may be nameless. False if there is no such
// relocation.
bool stub_symbol(struct binary *bin, const struct p2p_stub *stub, struct elf_symbol *ret);
