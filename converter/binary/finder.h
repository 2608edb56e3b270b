// Finds the files that one recording refers to, and holds them until it is done. Thread-safe.
#pragma once

#include "base/warnings.h"
#include "binary/host.h"
#include "binary/store.h"

struct binary_request {
	const char *path;	  // as recorded; "[vdso]" too
	struct build_id build_id; // as recorded, if it was
	uint32_t pid;		  // a process that mapped it, whose root may be a container's
	bool is_32_bit;		  // chooses the vDSO
	bool is_explicit;	  // the user named `path`: it is not under the symfs
};

enum binary_status {
	BINARY_VERIFIED,   // its build ID is the recorded one
	BINARY_UNVERIFIED, // no ID was recorded, so the file at the path is trusted
	BINARY_MISSING,
	BINARY_MISMATCH, // only files with another build ID were found
	BINARY_DAMAGED,
};

struct binary_match {
	struct binary *binary; // NULL unless verified or unverified
	enum binary_status status;
};

struct binary_finder;

// `machine` is not kept.
MUST_USE struct error *binary_finder_new(struct binary_store *store,
					 const struct recorded_machine *machine,
					 struct warnings *warnings, struct binary_finder **ret);
void binary_finder_free(struct binary_finder *finder);
// Whether the recorded processes may still be running here; never with a symfs.
bool binary_finder_is_host(const struct binary_finder *finder);

// Searches once per path, build ID and width. NULL when memory ran out. Missing, mismatched and
// unverified binaries are not warned of here: only the caller knows which of them were sampled.
const struct binary_match *binary_finder_find(struct binary_finder *finder,
					      const struct binary_request *request);

// "PATH: outcome" for each path tried so far, for debug files too; NULL past the last.
const char *binary_match_attempt(const struct binary_match *match, size_t index);

// An error if a file in use was cut or rewritten.
MUST_USE struct error *binary_finder_check(struct binary_finder *finder);

// Opens the .dwo file that a unit of `bin` names, trying each likely place until `accept` likes
// one; `folder` is where the unit was compiled. Warns if there is none. The caller frees the file.
struct elf_file *binary_finder_open_split(struct binary_finder *finder, const struct binary *bin,
					  const char *folder, const char *name,
					  bool (*accept)(struct elf_file *file, void *context),
					  void *context);

// Warns that a file in use is damaged.
void binary_finder_warn_damaged(struct binary_finder *finder, const char *path, const char *fault);
