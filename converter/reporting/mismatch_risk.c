#include "reporting/mismatch_risk.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/arithmetic.h"
#include "base/text.h"
#include "binary/files.h"

#define WARNINGS_BY_RISK(how)                                                                      \
	{                                                                                          \
		[RISK_UNVERIFIED] = { "unverified_binary",                                         \
				      "binaries used unverified, as no build ID was recorded",     \
				      how, .is_advice = true },                                    \
		[RISK_SEVERAL_FILES] = { "replaced_binary",                                        \
					 "binaries that may be misnamed, as their path led to "    \
					 "several files during the recording",                     \
					 how, .is_advice = true },                                 \
		[RISK_CHANGED] = { "changed_binary",                                               \
				   "binaries that may be misnamed, as the file has changed since " \
				   "it was mapped",                                                \
				   how ", and keep a copy of the build for --debug-dir",           \
				   .is_advice = false },                                           \
	}

// With --buildid-mmap, the default since Linux commit 53b00ff358dc, only the kernel gives IDs. It
// has none for the vDSO, or for a file whose note is in no PT_NOTE segment, as Go's is. Without
// that flag, perf reads them itself when it ends.
static const struct warning_kind for_lack_of_flag[] =
	WARNINGS_BY_RISK("record with --buildid-mmap");
static const struct warning_kind despite_flag[] =
	WARNINGS_BY_RISK("record with --no-buildid-mmap, to a file and without -z");
static const struct warning_kind for_lack_of_note[] =
	WARNINGS_BY_RISK("link with --build-id (for Go, use 1.24 or later and --no-buildid-mmap)");

const struct warning_kind *mismatch_risk_warning(enum mismatch_risk risk,
						 const struct binary_report *binary,
						 const struct recording *recording)
{
	if (!*binary->build_id)
		return &for_lack_of_note[risk];
	if (recording_asks_for_build_ids(recording) || text_starts_with(binary->path, "[vdso"))
		return &despite_flag[risk];
	return &for_lack_of_flag[risk];
}

// Whether the file in use is on the machine that recorded, where the process saw it.
static bool is_in_place(const struct binary_finder *finder, const struct mapped_object *object,
			struct stat *status)
{
	const struct binary_match *match = object->match;
	struct stat there;

	if (!object->request.inode || !binary_finder_is_host(finder) || stat(match->path, status))
		return false;
	return match->is_singled_out ||
	       (!stat(object->request.path, &there) && there.st_dev == status->st_dev &&
		there.st_ino == status->st_ino);
}

// When the file took its place. An overlay may show another inode than was recorded for the same
// file, and perf's cache links to it, so there only its being written says anything.
static int64_t time_of_arrival(const char *path, const struct stat *status)
{
	struct statfs system;
	bool is_overlay = !statfs(path, &system) && system.f_type == OVERLAYFS_SUPER_MAGIC;

	return nanoseconds_of(is_overlay ? status->st_mtim : status->st_ctim);
}

// perf reads the IDs that it lists when it ends, so they vouch for a file only from then on. A file
// that arrived before the recording's own did is in no doubt, as when both were copied here.
static bool has_changed(const struct recording *recording, const struct mapped_object *object,
			const struct stat *status, int64_t duration)
{
	const bool has_id = object->match->status == BINARY_VERIFIED;
	const int64_t end = recording->modification_time;

	if (status->st_ino == object->request.inode)
		return !has_id && nanoseconds_of(status->st_mtim) > end;

	const int64_t arrival = time_of_arrival(object->request.path, status);
	if (arrival > end)
		return !has_id;
	return arrival > recording->creation_time &&
	       end - arrival - NANOSECONDS_PER_SECOND <= duration;
}

enum mismatch_risk mismatch_risk_of(const struct mapped_object *object,
				    const struct recording *recording,
				    const struct binary_finder *finder, int64_t duration)
{
	const int64_t end = recording->modification_time;
	const struct binary_match *match = object->match;
	const struct listed_id *listed = object->request.listed;
	struct stat status;

	if (!match || !match->binary)
		return RISK_NONE;
	if (binary_changed_file(match->binary))
		return RISK_CHANGED;

	// Ours is used only under the recorded kernel, whose build ID then vouches for it.
	if (binary_files(match->binary)->is_vdso && recording->kernel_id.size &&
	    binary_finder_is_host(finder))
		return RISK_NONE;

	const bool is_known = end && is_in_place(finder, object, &status);
	if (!match->is_singled_out && is_known && has_changed(recording, object, &status, duration))
		return RISK_CHANGED;
	if (!match->is_singled_out &&
	    (object->place->is_several_files || (listed && listed->count > 1)))
		return RISK_SEVERAL_FILES;

	// perf lists IDs only for the binaries that samples fell in, so an ordinary recording lacks
	// those of mere callers. They are in no doubt while the very file that was mapped is here.
	const bool is_untouched_caller = is_known && recording->build_ids.count &&
					 status.st_ino == object->request.inode &&
					 nanoseconds_of(status.st_mtim) < end;
	return match->status == BINARY_VERIFIED || is_untouched_caller ? RISK_NONE
								       : RISK_UNVERIFIED;
}
