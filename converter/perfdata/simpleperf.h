// What Android's simpleperf adds to the format: see record.h and record_file_format.h in its
// source.
//
// It writes the file layout only, in order of time and without rounds. It unwinds stack dumps as it
// records, unless told not to, and stores the result as an ordinary callchain.
#pragma once

#include "perfdata/record.h"

// These two leave alone what is not simpleperf's. Damage overruns `in`.
void simpleperf_apply_feature(struct recording *recording, uint64_t feature, struct cursor *in);
void simpleperf_apply_record(struct recording *recording, uint32_t type, struct cursor *in);

// A callchain record comes just before its sample, and has that sample's user frames as simpleperf
// unwound and joined them. If `sample` is that one and has fewer, `ret` gets a whole record in its
// place. Returns whether it did.
bool simpleperf_join_callchain(const struct recording *recording, const struct record *callchain,
			       const struct record *sample, struct buffer *ret);
