// The names, lines and inline frames in Go's pclntab.
#pragma once

#include "binary/go_index.h"
#include "symbolize/query.h"

enum {
	// Sizes an array on the stack. A deeper chain counts as damage: only its function is kept.
	GO_MAX_INLINE_DEPTH = 256
};

struct go_outcome {
	bool answered, is_damaged;
};

// Answers the unanswered queries. `text` is the address at which the table's offsets are 0.
void go_table_answer(const struct go_table *table, struct elf_addr text, struct arena *arena,
		     struct symbol_query *queries, size_t count, struct go_outcome *outcome);
