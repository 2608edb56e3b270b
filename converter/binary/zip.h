// Libraries that are mapped straight out of a zip archive, as Android's are from an APK.
//
// The kernel reports the archive and an offset in it. simpleperf makes that "ARCHIVE!/MEMBER" and
// an offset in the member, and so do we. Only a member that is stored as it is can have been
// mapped.
#pragma once

#include "binary/elf_file.h"

#define ZIP_SEPARATOR "!/"

struct zip_member {
	struct span name; // borrowed from the archive, as is `bytes`
	struct span bytes;
};

// The stored member whose bytes hold `offset`. False if there is none, or this is no archive.
bool zip_member_at(struct span archive, uint64_t offset, struct zip_member *ret);

// As elf_file_open(), for a path that names a member.
int zip_open_elf(const char *path, struct elf_file **ret);
