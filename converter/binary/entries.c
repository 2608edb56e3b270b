#include "binary/entries.h"

#include "base/memory.h"
#include "base/text.h"
#include "binary/elf_symbols.h"
#include "binary/go_module.h"
#include "binary/symbols.h"

// Bounds the work that a crafted file can cause.
enum {
	MAX_NAME_SEARCHED = 4096
};

// What a binary is. A name such as "start" means something only in the right one.
enum {
	IS_PROGRAM = 1 << 0,
	HAS_MAIN = 1 << 1,
	HAS_LIBC = 1 << 2, // or a part of one: the dynamic loader, or the library of threads
	HAS_MUSL = 1 << 3,
	HAS_GO = 1 << 4,
	STARTS_THREADS = 1 << 5,
};

static const struct {
	const char *name;
	unsigned if_defined, if_imported;
} telling_symbols[] = {
	{ "main", HAS_MAIN, 0 },
	{ "__libc_start_main", HAS_LIBC, 0 },
	{ "__libc_init", HAS_LIBC, 0 },	  // Bionic
	{ "__uClibc_main", HAS_LIBC, 0 }, // uClibc
	{ "_rtld_global", HAS_LIBC, 0 },  // glibc's loader
	{ "__init_tp", HAS_MUSL, 0 },
	{ "pthread_create", HAS_LIBC, STARTS_THREADS },
	{ "thrd_create", HAS_LIBC, STARTS_THREADS },
	{ "clone", 0, STARTS_THREADS },
};

static const struct known_function {
	const char *name;
	unsigned needs;
	enum entry_kind kind;
	bool is_returned_to; // a new stack is made to look as if it had called
} known_functions[] = {
	{ "main", IS_PROGRAM, ENTRY_ALWAYS, false },
	{ "_start", 0, ENTRY_ALWAYS, false },
	{ "_start_c", 0, ENTRY_ALWAYS, false },

	// glibc
	{ "__libc_start_main", 0, ENTRY_ALWAYS, false },
	{ "__libc_start_main_impl", 0, ENTRY_ALWAYS, false },
	{ "__libc_start_call_main", 0, ENTRY_ALWAYS, false },
	{ "__libc_csu_init", 0, ENTRY_ALWAYS, false },
	{ "generic_start_main", HAS_LIBC, ENTRY_ALWAYS, false },
	{ "start_thread", HAS_LIBC, ENTRY_ALWAYS, false },
	{ "__start_context", 0, ENTRY_ALWAYS, true },
	{ "__startcontext", 0, ENTRY_ALWAYS, true },
	{ "_dl_start_user", 0, ENTRY_ALWAYS, false },
	{ "_dl_start", 0, ENTRY_ALWAYS, false },
	{ "_dl_start_final", 0, ENTRY_ALWAYS, false },
	{ "_dl_sysdep_start", 0, ENTRY_ALWAYS, false },
	{ "dl_main", HAS_LIBC, ENTRY_ALWAYS, false },
	// The new thread and its parent both return from the system call.
	{ "clone", HAS_LIBC, ENTRY_IF_LAST, false },
	{ "clone3", HAS_LIBC, ENTRY_IF_LAST, false },
	{ "__clone", 0, ENTRY_IF_LAST, false },
	{ "__clone3", 0, ENTRY_IF_LAST, false },
	{ "thread_start", HAS_LIBC, ENTRY_IF_LAST, false },
	// These run constructors and exit handlers: before or after main, or else below it.
	{ "call_init", HAS_LIBC, ENTRY_IF_LAST, false },
	{ "_dl_init", HAS_LIBC, ENTRY_IF_LAST, false },
	{ "_dl_fini", HAS_LIBC, ENTRY_IF_LAST, false },
	{ "_dl_call_fini", HAS_LIBC, ENTRY_IF_LAST, false },
	{ "call_fini", HAS_LIBC, ENTRY_IF_LAST, false },
	{ "__libc_csu_fini", 0, ENTRY_IF_LAST, false },
	{ "__run_exit_handlers", HAS_LIBC, ENTRY_IF_LAST, false },
	{ "__cxa_finalize", HAS_LIBC, ENTRY_IF_LAST, false },
	{ "__call_tls_dtors", HAS_LIBC, ENTRY_IF_LAST, false },
	{ "__nptl_deallocate_tsd", HAS_LIBC, ENTRY_IF_LAST, false },
	{ "exit", HAS_LIBC, ENTRY_IF_LAST, false },

	// musl
	{ "libc_start_main_stage2", 0, ENTRY_ALWAYS, false },
	{ "libc_start_init", HAS_LIBC, ENTRY_ALWAYS, false },
	{ "__libc_start_init", 0, ENTRY_ALWAYS, false },
	{ "_dlstart", 0, ENTRY_ALWAYS, false },
	{ "_dlstart_c", 0, ENTRY_ALWAYS, false },
	{ "__dls2", 0, ENTRY_ALWAYS, false },
	{ "__dls2b", 0, ENTRY_ALWAYS, false },
	{ "__dls3", 0, ENTRY_ALWAYS, false },
	{ "start", HAS_MUSL, ENTRY_IF_LAST, false },
	{ "start_c11", HAS_MUSL, ENTRY_ALWAYS, false },
	{ "do_init_fini", HAS_MUSL, ENTRY_IF_LAST, false },
	{ "__funcs_on_exit", HAS_MUSL, ENTRY_IF_LAST, false },
	{ "libc_exit_fini", HAS_MUSL, ENTRY_IF_LAST, false },
	{ "__libc_exit_fini", HAS_MUSL, ENTRY_IF_LAST, false },
	{ "__pthread_tsd_run_dtors", HAS_MUSL, ENTRY_IF_LAST, false },

	// Bionic and uClibc
	{ "__libc_init", HAS_LIBC, ENTRY_ALWAYS, false },
	{ "__start_thread", HAS_LIBC, ENTRY_ALWAYS, false },
	{ "_ZL15__pthread_startPv", 0, ENTRY_ALWAYS, false },
	{ "__uClibc_main", 0, ENTRY_ALWAYS, false },

	// What libraries give to pthread_create(), and the roots of their coroutines
	{ "execute_native_thread_routine", 0, ENTRY_ALWAYS, false },
	{ "gomp_thread_start", 0, ENTRY_ALWAYS, false },
	{ "g_thread_proxy", 0, ENTRY_ALWAYS, false },
	{ "pythread_wrapper", 0, ENTRY_ALWAYS, false },
	{ "ThreadJavaMain", 0, ENTRY_ALWAYS, false },
	{ "_ZL19thread_native_entryP6Thread", 0, ENTRY_ALWAYS, false },
	{ "make_fcontext", 0, ENTRY_IF_LAST, true },

	// Go. Since 1.21, mcall and morestack begin a new chain on the scheduler's stack.
	{ "runtime.goexit", 0, ENTRY_ALWAYS, true },
	{ "runtime.main", 0, ENTRY_ALWAYS, false },
	{ "runtime.rt0_go", 0, ENTRY_ALWAYS, false },
	{ "runtime.mstart", 0, ENTRY_ALWAYS, false },
	{ "runtime.mstart0", 0, ENTRY_ALWAYS, false },
	{ "threadentry", HAS_GO, ENTRY_ALWAYS, false },
	{ "runtime.clone", 0, ENTRY_IF_LAST, false },
	{ "runtime.mcall", 0, ENTRY_IF_LAST, false },
	{ "runtime.morestack", 0, ENTRY_IF_LAST, false },
};

// Parts of mangled names, which also hold a hash or the arguments of a template.
static const struct {
	const char *start, *part;
} mangled_entries[] = {
	{ "_ZNSt6thread11_State_impl", "6_M_runEv" }, // libstdc++
	{ "_ZNSt3__114__thread_proxy", "" },	      // libc++
	{ "_ZN3std2rt", "lang_start" },		      // Rust, in both its manglings
	{ "_ZN3std3sys", "3new12thread_start" },
	{ "_R", "3std2rt19lang_start_internal" },
	{ "_R", "6Thread3new12thread_start" },
};

// A name may go on with a version, or with what a compiler adds for a part or a copy.
static bool is_named(const char *name, const char *wanted)
{
	static const char *const suffixes[] = { "@",	  ".abi0",	 ".cold",     ".part.",
						".isra.", ".constprop.", ".lto_priv." };

	// Inline, since every symbol meets every known name, and nearly all differ at once.
	for (; *wanted; name++, wanted++) {
		if (*name != *wanted)
			return false;
	}
	for (size_t i = 0; *name && i < COUNT_OF(suffixes); i++) {
		if (text_starts_with(name, suffixes[i]))
			return true;
	}
	return !*name;
}

static unsigned traits_from(struct elf_symbols table)
{
	unsigned traits = 0;

	for (size_t i = 0; i < table.count; i++) {
		const struct elf_symbol symbol = elf_symbols_get(&table, i);

		for (size_t j = 0; j < COUNT_OF(telling_symbols); j++) {
			if (is_named(symbol.name, telling_symbols[j].name))
				traits |= symbol.section == SHN_UNDEF
						  ? telling_symbols[j].if_imported
						  : telling_symbols[j].if_defined;
		}
	}
	return traits;
}

static void *traits_create(struct binary *bin)
{
	struct elf_file *const *files = binary_files(bin)->in_role;
	unsigned *traits = memory_new(1, sizeof(*traits));

	if (traits)
		*traits = traits_from(elf_symbols_dynamic(bin)) |
			  traits_from(elf_symbols_static(files[ROLE_CODE])) |
			  traits_from(elf_symbols_static(files[ROLE_DEBUG])) |
			  (binary_info(bin)->is_program ? IS_PROGRAM : 0) |
			  (binary_has_go(bin) ? HAS_GO : 0);
	return traits;
}

// This reads every symbol once, so it is asked only where a name leaves doubt.
static unsigned traits_of(struct binary *bin)
{
	static const struct binary_attachment kind = { traits_create, free };
	const unsigned *traits = binary_attach(bin, &kind);

	return traits ? *traits : 0;
}

static bool has_traits(struct binary *bin, unsigned needs)
{
	if (needs == IS_PROGRAM)
		return binary_info(bin)->is_program;
	return !needs || (traits_of(bin) & needs);
}

static bool is_stub(struct binary *bin, struct elf_addr address)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	struct binary_section section;

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (binary_section(bin, names[i], &section) &&
		    address.value - section.address.value < section.bytes.size)
			return true;
	}
	return false;
}

// Code without a name is still ordinary in a binary in which nothing can begin.
static enum entry_kind kind_of_nameless(struct binary *bin)
{
	const unsigned traits = traits_of(bin);
	const bool may_be_main = (traits & IS_PROGRAM) && !(traits & HAS_MAIN);

	return may_be_main || (traits & (HAS_LIBC | HAS_GO | STARTS_THREADS)) ? ENTRY_UNKNOWN
									      : ENTRY_NONE;
}

static bool is_mangled_entry(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(mangled_entries); i++) {
		const char *part = mangled_entries[i].part;

		if (text_starts_with(name, mangled_entries[i].start) &&
		    memmem(name, strnlen(name, MAX_NAME_SEARCHED), part, strlen(part)))
			return true;
	}
	return false;
}

enum entry_kind binary_entry_kind(struct binary *bin, struct elf_addr address, bool is_called)
{
	const struct binary_info *info = binary_info(bin);
	const struct symbol *symbol = binary_function_at(bin, address);

	// An exported label may only seem to reach over the nameless functions that follow it.
	if (!symbol || (!symbol->has_size && symbol->table == SYMBOLS_DYNAMIC))
		return is_stub(bin, address) ? ENTRY_NONE : kind_of_nameless(bin);

	// Such a word is a pointer to the function, as start-up code keeps one to main.
	const bool is_pointer = !is_called && address.value == symbol->address.value;
	// In Go, "main.cold" is a function of package main.
	const bool is_go_package = text_starts_with(symbol->name, "main.") && binary_has_go(bin);

	for (size_t i = 0; !is_go_package && i < COUNT_OF(known_functions); i++) {
		const struct known_function *known = &known_functions[i];

		if (is_named(symbol->name, known->name) && has_traits(bin, known->needs))
			return is_pointer && !known->is_returned_to ? ENTRY_NONE : known->kind;
	}
	if (is_pointer)
		return ENTRY_NONE;
	if (info->is_program && info->entry.value - symbol->address.value < symbol->size)
		return ENTRY_ALWAYS;
	return is_mangled_entry(symbol->name) ? ENTRY_ALWAYS : ENTRY_NONE;
}

bool binary_begins_go_stack(struct binary *bin, struct elf_addr address, bool is_interrupted)
{
	static const struct {
		const char *name;
		bool only_as_caller; // it starts on one stack, and calls out from another
	} roots[] = {
		{ "runtime.goexit", false },   { "runtime.rt0_go", false },
		{ "runtime.mstart", false },   { "runtime.mcall", true },
		{ "runtime.morestack", true }, { "runtime.clone", true },
	};
	const struct go_module *module = binary_go_module(bin);
	if (!module)
		return false;

	const struct span name = go_module_function_name(module, address);
	const struct symbol *symbol = module->is_usable ? NULL : binary_function_at(bin, address);
	for (size_t i = 0; i < COUNT_OF(roots); i++) {
		const size_t size = strlen(roots[i].name) + 1;

		if (symbol ? is_named(symbol->name, roots[i].name)
			   : name.size >= size && !memcmp(name.data, roots[i].name, size))
			return !is_interrupted || !roots[i].only_as_caller;
	}
	return false;
}
