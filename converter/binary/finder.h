// Finds the files that one recording refers to, and holds them while it needs them. Thread-safe.
#pragma once

#include "base/warnings.h"
#include "binary/host.h"
#include "binary/store.h"

#define DELETED_SUFFIX " (deleted)" // on the path of a file that was unlinked

struct binary_request {
	const char *path;	  // as recorded; "[vdso]" too
	struct build_id build_id; // if the recording gives just one
	bool is_32_bit;		  // chooses the vDSO
	bool is_explicit;	  // the user named `path`: it is not under the symfs

	// Of one mapping of it, or 0. The process's root may be a container's.
	uint32_t pid;
	uint64_t inode, mapped_offset, mapped_size;
	// The IDs for the path, if the mapping had none of its own. They may be of other files.
	const struct listed_id *listed;
};

// Takes the IDs, which may be NULL, for a mapping that has none of its own.
void binary_request_identify(struct binary_request *request, const struct listed_id *listed);

enum binary_status {
	BINARY_VERIFIED,   // its build ID is the recorded one
	BINARY_UNVERIFIED, // no ID was recorded, so the file at the path is trusted
	BINARY_MISSING,
	BINARY_MISMATCH, // only files with another build ID were found
	BINARY_DAMAGED,
	BINARY_AMBIGUOUS, // several builds that are listed for the path could be it
};

struct binary_match {
	struct binary *binary; // NULL unless verified or unverified
	const char *path;      // by which this search found it
	enum binary_status status;
	bool is_singled_out; // from all other files that the path may have led to
	bool is_superseded;  // another build is at the recorded path
};

struct binary_finder;

// `machine` is not kept.
MUST_USE struct error *binary_finder_new(struct binary_store *store,
					 const struct recorded_machine *machine,
					 struct warnings *warnings, struct binary_finder **ret);
void binary_finder_free(struct binary_finder *finder);
// Whether the recording is of this machine; never with a symfs.
bool binary_finder_is_host(const struct binary_finder *finder);
// Whether, besides, the recorded process with this number may still be running.
bool binary_finder_may_be_running(const struct binary_finder *finder, uint32_t pid);

// Searches once for equal requests. NULL when memory ran out. Missing, mismatched and
// unverified binaries are not warned of here: only the caller knows which of them were sampled.
const struct binary_match *binary_finder_find(struct binary_finder *finder,
					      const struct binary_request *request);

// "PATH: outcome" for each path tried so far, for debug files too; NULL past the last.
const char *binary_match_attempt(const struct binary_match *match, size_t index);

// Between windows, with no other thread running: the sweep lets go of each file of a mapping that
// has not been kept since the last one, and returns whether there were any. A file that has been
// rewritten in place cannot be kept.
bool binary_match_keep(const struct binary_match *match);
bool binary_finder_sweep(struct binary_finder *finder);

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
