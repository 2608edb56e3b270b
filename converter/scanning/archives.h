// Tells which mappings are of a library within a zip archive; see binary/zip.h.
#pragma once

#include "base/interner.h"
#include "perfdata/record.h"

// What was found at the places that were mapped lately. A zeroed struct is empty.
struct archives {
	INTERNER_OF(struct archive_member) places;
	struct arena paths;
};

// If the mapping is of a member, makes it name that. The path lasts until the next call. `root` is
// what recorded paths are under.
void archives_resolve(struct archives *archives, const char *root, struct mmap_record *mmap);
void archives_release(struct archives *archives);
