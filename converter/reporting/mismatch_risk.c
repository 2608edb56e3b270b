#include "reporting/mismatch_risk.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/arithmetic.h"
#include "binary/files.h"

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
