#include "loader/shared_object.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/mapped_file.h"
#include "base/shortage.h"
#include "base/text.h"

enum {
	MAX_CHECKED_SEGMENTS = 32 // linkers write about a dozen
};

// The dynamic linker maps segments unchecked, and dies of SIGBUS where the file ends early.
static bool is_cut_short(int fd)
{
	struct stat status;
	ElfW(Ehdr) header;
	ElfW(Phdr) segments[MAX_CHECKED_SEGMENTS];

	if (fstat(fd, &status) || pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof(*segments))
		return false; // dlopen will say what it is

	ssize_t got = pread(fd, segments, sizeof(segments), (off_t)header.e_phoff);
	size_t count = got < 0 ? 0 : (size_t)got / sizeof(*segments);
	uint64_t size = (uint64_t)status.st_size;

	for (size_t i = 0; i < MIN(count, header.e_phnum); i++)
		if (segments[i].p_type == PT_LOAD &&
		    (segments[i].p_offset > size ||
		     segments[i].p_filesz > size - segments[i].p_offset))
			return true;
	return false;
}

// The dynamic linker does not say why it could not map a file.
static bool lacked_address_space(const char *path, const char *reason)
{
	struct statvfs system;

	return (strstr(reason, "failed to map segment") || strstr(reason, "cannot map zero-fill") ||
		strstr(reason, "cannot change memory protections")) &&
	       !statvfs(path, &system) && !(system.f_flag & ST_NOEXEC);
}

struct error *shared_object_open(const char *path, void **ret)
{
	int fd;
	int result = file_open_regular(path, &fd);

	if (result)
		return error_new("%s", file_problem(result));

	bool cut = is_cut_short(fd);
	close(fd);
	if (cut)
		return error_new("the file is cut short");

	errno = 0;
	// Binding at once makes a missing symbol a refusal now, not a crash amid a conversion.
	*ret = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (*ret)
		return NULL;

	shortage_note(errno);
	const char *reason = dlerror();
	shortage_note(reason && lacked_address_space(path, reason) ? ENOMEM : errno);
	if (!reason)
		reason = "it cannot be loaded";
	else if (text_starts_with(reason, path) && text_starts_with(reason + strlen(path), ": "))
		reason += strlen(path) + 2;
	return error_new("%s", reason);
}

void shared_object_close(void *handle)
{
	dlclose(handle);
}
