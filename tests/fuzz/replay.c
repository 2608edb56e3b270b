// Stands in for libFuzzer: gives a target each file in the folders that are named.
#include <dirent.h>
#include <stdio.h>

#include "base/mapped_file.h"
#include "base/memory.h"
#include "harness.h"

static void replay(const char *path)
{
	SCOPED(mapped_file_close) struct mapped_file file = { 0 };

	fprintf(stderr, "%s\n", path);
	REQUIRE(!mapped_file_open(path, &file));
	LLVMFuzzerTestOneInput(file.bytes.data, file.bytes.size);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		struct dirent **entries;
		int count = scandir(argv[i], &entries, NULL, alphasort);

		REQUIRE(count > 2); // more than "." and ".."
		for (int at = 0; at < count; at++) {
			AUTO(free)
			char *path = memory_format("%s/%s", argv[i], entries[at]->d_name);

			if (entries[at]->d_name[0] != '.')
				replay(path);
			free(entries[at]);
		}
		free(entries);
	}
	return 0;
}
