// The files behind a binary, for the code that finds them and the code that reads their symbols.
#pragma once

#include "binary/binary.h"
#include "binary/elf_file.h"
#include "loader/plugins.h"

enum binary_role {
	ROLE_CODE,	 // always there; it is a debug file if nothing better was found
	ROLE_DEBUG,	 // a detached debug file
	ROLE_SUPPLEMENT, // what dwz moved out of the debug information
	ROLE_PACKAGE,	 // the split DWARF of all units, as a .dwp
	ROLE_COUNT,
};

struct binary_files {
	struct elf_file *in_role[ROLE_COUNT];
	bool is_vdso;
};

void binary_files_release(struct binary_files *files);
// The one that has .debug_info, or NULL.
struct elf_file *binary_files_dwarf(const struct binary_files *files);

// Takes over the files, unless memory ran out.
struct binary *binary_new(struct binary_files *files, const struct plugin_set *plugins);
void binary_free(struct binary *bin);
const struct binary_files *binary_files(const struct binary *bin);
// The path of one that was cut or rewritten since it was opened, or NULL.
const char *binary_changed_file(const struct binary *bin);

// An estimate of the memory that it holds, to which attachments add their own.
size_t binary_memory(const struct binary *bin);
void binary_add_memory(struct binary *bin, size_t size);

// Like binary_image(), but it finds no function: for use while symbols are being read.
const struct p2p_image *binary_image_without_symbols(const struct binary *bin);
