#include "scanning/simpleperf_mappings.h"

#include "base/arithmetic.h"

enum {
	PROTECTION_EXECUTE = 4,
	PROTECTION_JIT_METHOD = 0x4000, // PROT_JIT_SYMFILE_MAP in simpleperf's thread_tree.h
};

static struct span path_of(const struct stored_file *file)
{
	return (struct span){ (const uint8_t *)file->path, strlen(file->path) };
}

enum object_kind simpleperf_interpret_mmap(const struct stored_files *files,
					   struct mmap_record *mmap)
{
	const char *path = (const char *)mmap->path.data;
	const struct stored_file *file = stored_file_at(files, path);
	const bool is_method = mmap->protection & PROTECTION_JIT_METHOD;

	// Those that it makes from /proc do not mark data as such, and their inode is never set.
	mmap->inode = mmap->inode_generation = 0;
	if (mmap->protection)
		mmap->is_executable = is_method || (mmap->protection & PROTECTION_EXECUTE);
	if (is_method)
		return OBJECT_JIT;
	// The frame of an interpreted method has the address of its bytecode. A file of which
	// simpleperf could read nothing may hold some, too.
	if (file && (file->kind == STORED_DEX || !file->symbol_count))
		mmap->is_executable = true;
	if (file && file->kind == STORED_DEX && file->symbol_count)
		return OBJECT_MEMORY;

	const enum object_kind kind = object_kind_of(path, mmap->is_executable, false);
	const struct stored_file *map = stored_symbol_map(files, mmap->pid);
	if (kind == OBJECT_JIT && map)
		mmap->path = path_of(map);
	return kind;
}

bool simpleperf_mmap_of_symbol_map(const struct stored_files *files, uint32_t pid,
				   struct mmap_record *ret)
{
	const struct stored_file *map = stored_symbol_map(files, pid);
	if (!map || !map->symbol_count)
		return false;

	const struct stored_symbol *first = map->symbols, *last = first + map->symbol_count - 1;
	*ret = (struct mmap_record){
		.pid = pid,
		.start = first->address,
		.size = saturating_add(last->address, last->size) - first->address,
		.path = path_of(map),
		.is_executable = true,
	};
	return true;
}
