// The feature sections of a recording, and the records that carry the same facts in a pipe.
//
// The layouts are those of Linux's tools/perf/util/header.c. A string there is a u32 size and as
// many bytes, its NUL and padding among them. A feature that we do not know is passed over.
#pragma once

#include "perfdata/record.h"

// A damaged feature costs only itself, and a warning.
void feature_apply(struct recording *recording, uint64_t feature, struct span bytes,
		   struct warnings *warnings);
void feature_warn_damaged(uint64_t feature, struct warnings *warnings);

// Reads an entry of the build-ID feature, or the record that is the same; `in` stands after its
// header. Returns the path that it is for, or NULL if it is of no use or says nothing new.
const char *build_id_entry_apply(struct recording *recording, uint16_t misc, struct cursor *in);

// Whether the record is one for metadata_apply().
bool metadata_is_record(uint32_t type);
MUST_USE struct error *metadata_apply(struct recording *recording, const struct record *record,
				      struct warnings *warnings, struct record_count *damaged);
// Applies what came before the events that it is about.
void metadata_settle(struct recording *recording);
