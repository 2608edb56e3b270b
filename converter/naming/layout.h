// Where mappings and addresses appear in the profile, so that pprof can disassemble.
//
// pprof gives an instruction the samples of every node at its address, whatever their mapping, and
// each kind of pprof has its own way of getting from an address to the file. One layout needs no
// translation and so works in all: the mapping [0, 2^64-1) at offset 0, with link-time addresses.
// Only one binary can have that, which is what --disasm-for chooses:
//
//                       default            with a chosen binary
//     that binary       virtual addresses  link-time addresses; names the file that was verified
//     others            virtual addresses  the same, unless that is among the chosen one's;
//                                          under a name that pprof cannot open
//
// See nodesPerSymbol in pprof's internal/report/report.go, computeBase in its
// internal/binutils/binutils.go, and objTool.Open in Go's src/cmd/pprof/pprof.go.
#pragma once

#include "naming/chosen_binary.h"
#include "profile/profile.h"

// A zeroed struct is the default layout.
struct layout {
	bool has_choice; // though the binary may not be in this window
	struct chosen_binary chosen;
	const char *file;	// that pprof is to open
	uint64_t lowest, limit; // of its link-time addresses
};

// The sources must have been looked up.
MUST_USE struct error *layout_choose(const struct naming_context *context,
				     const struct source_set *set, struct layout *ret);

// Changes a mapping that has been filled in as it was recorded.
void layout_place_mapping(const struct layout *layout, const struct used_mapping *used,
			  struct profile *profile, struct profile_mapping *shown,
			  struct profile_mapping_facts *facts);

// What is added to a mapping of jit_mappings.h, and to the addresses in it.
uint64_t layout_shift_of_jit(const struct layout *layout, const struct profile_mapping *jit);

// `asked` is the address that its source was asked about.
uint64_t layout_place_address(const struct layout *layout, const struct used_mapping *used,
			      struct vaddr address, uint64_t asked);

// How many binaries of a profile, which may have been merged, are at their link-time addresses.
size_t layout_count_chosen(const struct profile *profile);
