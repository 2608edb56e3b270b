#include "loader/shared_object.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "base/mapped_file.h"
#include "base/text.h"

// The dynamic linker maps segments unchecked, and dies of SIGBUS where the file ends early.
static bool is_cut_short(int fd)
{
	struct stat status;
	ElfW(Ehdr) header;
	ElfW(Phdr) segments[32];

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

	*ret = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (*ret)
		return NULL;

	const char *reason = dlerror();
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
