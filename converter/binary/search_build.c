// Which build a mapping is of, when the recording lists IDs only by path.
//
// A path leads to one file on the host and to others in containers. perf lists an ID for each that
// was sampled, without saying which is which.
#include "base/arithmetic.h"
#include "binary/search.h"
#include "binary/segments.h"

// A process that still maps the file leaves no doubt. If its ID is not listed, no sample fell in
// it.
static bool choose_by_process(struct search *search, const struct binary_request *request)
{
	if (!request->pid || !request->inode)
		return false;

	const char *path =
		SEARCH_PATH(search, PROCESS_ROOT_FORMAT "%s", request->pid, request->path);
	AUTO(elf_file_free) struct elf_file *file = NULL;
	if (!path || elf_file_open(path, &file) || file->mapping.status.st_ino != request->inode ||
	    !host_process_maps(request->pid, request->path))
		return false;

	for (const struct listed_id *listed = request->listed; listed; listed = listed->earlier) {
		if (build_id_matches(&listed->id, &file->build_id)) {
			search->id = listed->id;
			return true;
		}
	}
	if (nanoseconds_of(file->mapping.status.st_ctim) >= search->end_time)
		return false; // it may have been overwritten in place
	search->id = (struct build_id){ 0 };
	return true;
}

// From worst to best.
enum evidence {
	HAS_OTHER_SEGMENTS,
	IS_NOT_FOUND,
	HAS_SUCH_SEGMENTS,
	HAS_THE_INODE,
};

// Searches for one listed build, and says how well it fits the mapping. An inode number means
// something only on the recorded machine.
static enum evidence weigh(const struct search *search, const struct binary_request *request,
			   const struct build_id *id)
{
	struct search trial = *search;
	enum evidence evidence = IS_NOT_FOUND;

	trial.id = *id;
	search_for_code(&trial, request);
	if (!trial.files.in_role[ROLE_CODE])
		search_for_debug_files(&trial);

	const struct elf_file *file = trial.files.in_role[ROLE_CODE];
	if (file && search->is_host && request->inode &&
	    file->mapping.status.st_ino == request->inode) {
		evidence = HAS_THE_INODE;
	} else if (file && load_segments_explain(file, (struct file_off){ request->mapped_offset },
						 request->mapped_size)) {
		evidence = HAS_SUCH_SEGMENTS;
	} else if (file) {
		search_note(&trial, file->path, "has no segment of the size that was mapped");
		evidence = HAS_OTHER_SEGMENTS;
	}
	binary_files_release(&trial.files);
	return evidence;
}

static enum build_choice choose_by_evidence(struct search *search,
					    const struct binary_request *request)
{
	size_t counts[HAS_THE_INODE + 1] = { 0 };
	enum evidence best = HAS_OTHER_SEGMENTS;

	for (const struct listed_id *listed = request->listed; listed; listed = listed->earlier) {
		enum evidence evidence = weigh(search, request, &listed->id);
		counts[evidence]++;
		if (evidence > best) {
			best = evidence;
			search->id = listed->id;
		}
	}
	if (best == IS_NOT_FOUND)
		return BUILD_NOT_FOUND;
	if (best == HAS_OTHER_SEGMENTS || counts[best] > 1)
		return BUILD_AMBIGUOUS;
	return best == HAS_SUCH_SEGMENTS && counts[IS_NOT_FOUND] ? BUILD_LIKELY : BUILD_CERTAIN;
}

enum build_choice search_choose_build(struct search *search, const struct binary_request *request)
{
	search->id = request->build_id;
	if (search->id.size && !request->listed)
		return BUILD_CERTAIN;
	if (choose_by_process(search, request))
		return BUILD_CERTAIN;
	if (!request->listed || request->listed->count == 1)
		return BUILD_LIKELY;
	return request->listed->count < MAX_BUILDS_PER_PATH ? choose_by_evidence(search, request)
							    : BUILD_AMBIGUOUS;
}
