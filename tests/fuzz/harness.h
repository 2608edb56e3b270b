// What the fuzz targets share. Each file in targets/ defines fuzz_one().
#pragma once

#include "base/cursor.h"
#include "loader/plugins.h"
#include "symbolize/query.h"

// The first bytes of an input make the target's choices, and the rest is what it parses.
void fuzz_one(struct cursor *in);

// The entry point that libFuzzer and replay.c call.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size); // NOLINT(*-identifier-naming)

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition))
__attribute__((noreturn)) void fuzz_fail(const char *promise);
void require_success(struct error *err);

// Both last for the whole run. The pool has no threads, so that findings repeat.
const struct plugin_set *fuzz_plugins(void);
struct pool *fuzz_pool(void);
const struct p2p_arch *fuzz_choose_arch(struct cursor *in);

// A file in memory, which is made once and then refilled.
struct scratch_file {
	int fd;
	char path[32];
};

void scratch_file_fill(struct scratch_file *file, struct span bytes);

enum {
	QUERY_COUNT = 128
};

// Unanswered queries in equal steps from `start`, which is lowered if they would wrap.
void queries_spread(struct symbol_query *queries, uint64_t start, uint64_t step);
// Reads every answer to its end.
void queries_check(const struct symbol_query *queries);
// `text` may be NULL.
void text_check(const char *text);
