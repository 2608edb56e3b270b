// The descriptor of an input that is read from start to end, and whose writer may be a running
// perf.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

#define WAIT_FOR_EVER INT64_MAX

struct feed {
	int fd; // borrowed
	bool is_pipe, is_at_end;
	uint64_t consumed;
	// Nanoseconds that reads may still spend waiting for the writer. Time when there is
	// something to read does not count, so a writer that keeps ahead of us never uses it up.
	int64_t patience;
	atomic_int *open_pipe;

	// For reading ahead.
	bool has_waited;
	struct piece *first, *last;
	size_t piece_count;
	int stop_fd; // -1 unless the thread runs
	pthread_t thread;
};

void feed_init(struct feed *feed, int fd);
void feed_release(struct feed *feed);
// If it is a pipe, keeps its descriptor in `open_pipe`, which may be NULL, until it ends; then -1.
void feed_announce(struct feed *feed, atomic_int *open_pipe);

// Gives what has come, and waits only if nothing has. So `*got` is 0 only at the end, or once the
// patience is used up. Returns 0 or an errno value.
int feed_read(struct feed *feed, uint8_t *buffer, size_t size, size_t *got);

// Between these two the feed must not be read, and a thread keeps the pipe empty: while perf waits
// to write, its ring buffers overflow and samples are lost.
void feed_begin_reading_ahead(struct feed *feed);
void feed_end_reading_ahead(struct feed *feed);
