// Asks a plugin about every place in a binary's code, and holds the answers against its CFI and its
// disassembly.
//
// Every aligned address is tried, even amid an instruction. A hook must survive that too: a bad
// stack leads to such addresses.
#pragma once

#include "binary/cfi_entry.h"
#include "plugin_check/findings.h"
#include "plugin_check/listing.h"
#include "unwind/site.h"

// What CFI has shown so far of the function that is being tried.
struct tried_function {
	uint64_t start, end;
	uint16_t frame_pointer; // or P2P_NONE
	bool is_unreadable, saves_link, makes_call;
};

struct trial {
	const struct lone_binary *lone;
	const struct listing *listing; // it may be empty
	const struct p2p_arch *arch;
	struct findings findings;

	const struct code_range *range;
	struct tried_function function;
	unsigned caller_searches;
	uint64_t trampoline_end;
	struct p2p_stub last_stub;
	struct interner stub_targets; // the names of the symbols that stubs have led to
	bool has_plt;
	struct site_cache sites;
	struct arena arena;
};

// The first four members are set, and the rest zeroed. Release it afterwards.
void trial_run(struct trial *trial);
void trial_release(struct trial *trial);

// For the files of this folder.

// An address that is being tried.
struct spot {
	struct p2p_site site;	     // as an interrupted one
	const struct listed *listed; // the instruction that starts there, or NULL
	bool has_mode;		     // a symbol gave it
	struct fde fde;		     // with P2P_SITE_HAS_CFI
	bool has_cfi_rule;	     // it has CFI, and that needs no expression
	struct p2p_rule cfi_rule;
};

void spot_describe(const struct trial *trial, uint64_t address, struct spot *ret);
// False if the hook has no answer, or a bad one.
bool trial_ask(struct trial *trial, bool (*hook)(const struct p2p_site *, struct p2p_rule *),
	       const struct p2p_site *site, struct p2p_rule *ret);

// trial_frames.c: the descriptor's registers and the plugin's rules, against CFI.
void trial_frames(struct trial *trial, const struct spot *spot);
// `spot` is in the call that returns to `site`.
void trial_return(struct trial *trial, const struct spot *spot, const struct p2p_site *site);
void trial_end_function(struct trial *trial);
// How a rule differs from that of a function which has just been called, or else FOUND_FUNCTION.
enum finding entry_difference(const struct p2p_arch *arch, const struct p2p_rule *rule);

void trial_calls(struct trial *trial, const struct spot *spot);
void trial_signals(struct trial *trial, const struct spot *spot);
void trial_stubs(struct trial *trial, const struct spot *spot);
// After the last address.
void trial_imports(struct trial *trial);
