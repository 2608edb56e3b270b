// The frames of a callchain that the kernel has walked.
#pragma once

#include "unwind/job.h"

enum {
	REPAIR_ROOM = 4, // as the plugin header promises
	CALLCHAIN_CAPACITY = RECORD_MAX_SIZE / sizeof(uint64_t) + REPAIR_ROOM, // of `addresses`
};

// The sample's chain and then the deferred one, with no more than `user_limit` user addresses each.
void callchain_push(struct job *job, struct span deferred, uint32_t user_limit);
