// The callers of recent callchains. Most samples differ from some recent one only in their leaf.
//
// A memo has one place, chosen by hash, and a newcomer replaces what is there. A version of a range
// tree never changes, so its pointer stands for all the mappings in it until the timeline frees it.
#pragma once

#include "base/arithmetic.h"
#include "perfdata/sample.h"
#include "unwind/stack.h"

enum {
	MEMO_SIZE = 1024,
	MEMO_MAX_CALLERS = 32
};

// Everything but the callers' addresses that their frames, and the stack's end, depend on.
struct memo_key {
	const struct range *user_code, *kernel_code;
	const struct mapping *kernel_image;
	const struct event *event;
	size_t mode, leaf_role, size;
};

struct caller_memo {
	struct memo_key key;
	uint32_t end, depth;
	uint32_t words[3 * MEMO_MAX_CALLERS]; // the addresses as recorded, then the frames
};

// The one place in `memos` for these callers, which hold at most MEMO_MAX_CALLERS addresses.
static inline struct caller_memo *caller_memo_for(struct caller_memo *memos, struct span callers)
{
	uint64_t hash = 0;

	for (size_t at = 0; at < callers.size; at += sizeof(uint64_t))
		hash = scatter(hash + load_u64(callers.data + at, HOST_IS_BIG_ENDIAN));
	return &memos[(hash >> 40) % MEMO_SIZE];
}

static inline bool caller_memo_holds(const struct caller_memo *memo, const struct memo_key *key,
				     struct span callers)
{
	return memo->key.size == key->size && memo->key.mode == key->mode &&
	       memo->key.leaf_role == key->leaf_role && memo->key.event == key->event &&
	       memo->key.user_code == key->user_code && memo->key.kernel_code == key->kernel_code &&
	       memo->key.kernel_image == key->kernel_image &&
	       !memcmp(memo->words, callers.data, callers.size);
}

static inline uint32_t *caller_memo_frames(struct caller_memo *memo)
{
	return memo->words + memo->key.size / sizeof(uint32_t);
}
