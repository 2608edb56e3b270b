#include "symbolize/kernel_lists.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/mapped_file.h"
#include "base/memory.h"
#include "binary/id_tree.h"
#include "perfdata/byte_source.h"
#include "symbolize/stray_lines.h"

static const struct warning_kind missing_list = {
	.name = "missing_kallsyms",
	.cause = "kernel frames are unnamed, for want of the recorded kernel's kallsyms",
	.remedy = "pass --kallsyms a copy of that machine's /proc/kallsyms, or pass --vmlinux",
};

static const struct warning_kind hidden_list = {
	.name = "hidden_kallsyms",
	.cause = "kernel frames are unnamed, for all addresses are zero in kallsyms",
	.remedy = "read it as root, or after sysctl kernel.kptr_restrict=0 "
		  "kernel.perf_event_paranoid=1",
};

static const struct warning_kind damaged_list = {
	.name = "damaged_kallsyms",
	.cause = "some kernel names may be missing or wrong, for kallsyms is damaged",
};

const char *kernel_lists_note(struct kernel_lists *lists, const char *path, const char *outcome)
{
	AUTO(free)
	char *text = outcome ? memory_format("%s: %s", path, outcome) : memory_strdup(path);
	LOCK_SCOPE(&lists->mutex);

	return text ? interner_string(&lists->attempts, text) : NULL;
}

const char *kernel_lists_attempt(struct kernel_lists *lists, size_t index)
{
	LOCK_SCOPE(&lists->mutex);

	return index < lists->attempts.count ? lists->attempts.items[index]->key : NULL;
}

// Takes `path`, which is NULL when memory ran out.
static struct error *add_file(struct kernel_lists *lists, enum list_origin origin, char *path)
{
	struct binary_store *store =
		origin == LIST_KCORE ? NULL : lists->store; // it is one recording's
	lists->files[origin] = path ? kallsyms_file_open(store, path) : NULL;
	free(path);
	return lists->files[origin] ? NULL : error_no_memory();
}

// As from "<(ssh HOST cat /proc/kallsyms)". The store keeps its text for the other inputs.
static struct error *add_named_pipe(struct kernel_lists *lists, const char *path)
{
	int problem;

	TRY(add_file(lists, LIST_NAMED, memory_strdup(path)));

	const struct kallsyms *list = kallsyms_file_read_pipe(lists->files[LIST_NAMED], &problem);
	if (list && list->text.size)
		return NULL;
	return error_new("--kallsyms %s: %s", path,
			 list ? "nothing was written to the pipe" : file_problem(problem));
}

static struct error *add_named(struct kernel_lists *lists, const char *path)
{
	struct stat status;
	if (!stat(path, &status) && S_ISFIFO(status.st_mode))
		return add_named_pipe(lists, path);

	int fd, result = file_open_regular(path, &fd);
	if (result)
		return error_new("--kallsyms %s: %s", path, file_problem(result));
	close(fd);
	return add_file(lists, LIST_NAMED, memory_strdup(path));
}

// A symfs may be a running container's root, whose /proc is this kernel's.
static struct error *add_from_proc(struct kernel_lists *lists,
				   const struct recorded_machine *machine)
{
	const struct search_options *search = binary_store_search(lists->store);
	AUTO(free) char *path = memory_format("%s" KALLSYMS_RUNNING_PATH, search_root(search));
	struct statfs system;

	if (!path)
		return error_no_memory();
	if (search->symfs && (statfs(path, &system) || system.f_type != PROC_SUPER_MAGIC))
		return add_file(lists, LIST_SYMFS, TAKE(path));
	if (recorded_machine_is_host(machine))
		return add_file(lists, LIST_RUNNING, TAKE(path));

	bool is_identified =
		machine->kernel_id.size || (machine->host_name && machine->kernel_release);
	lists->unusable = kernel_lists_note(
		lists, path,
		is_identified ? "another kernel is running"
			      : "the recording does not say whether it is of this kernel");
	return NULL;
}

static struct error *add_cached(struct kernel_lists *lists, const struct build_id *kernel_id)
{
	const char *cache = binary_store_search(lists->store)->buildid_dir;
	char id[BUILD_ID_TEXT_SIZE];

	if (!cache || !kernel_id->size)
		return NULL;

	AUTO(free) char *entry = binary_store_cache_entry(lists->store, kernel_id);
	if (!entry) // a copy of the cache may have lost its links
		entry = memory_format("%s/[kernel.kallsyms]/%s", cache,
				      build_id_format(kernel_id, id));
	TRY(add_file(lists, LIST_CACHED, id_tree_cached_file(entry, "kallsyms")));
	kallsyms_file_allow_mapping(lists->files[LIST_CACHED]);
	return NULL;
}

struct error *kernel_lists_init(struct kernel_lists *lists, const struct symbol_context *context,
				const struct kernel_description *description)
{
	*lists = (struct kernel_lists){
		.store = context->store,
		.finder = context->finder,
		.reference_symbol = description->reference_symbol,
		.reference_address = { description->reference_address },
	};
	pthread_mutex_init(&lists->mutex, NULL);

	if (description->kallsyms)
		return add_named(lists, description->kallsyms);
	if (description->kcore_folder)
		TRY(add_file(lists, LIST_KCORE,
			     memory_format("%s/kallsyms", description->kcore_folder)));
	TRY(add_from_proc(lists, &description->machine));

	// "perf record -z" stores no build IDs, yet the cache may spare us the running kernel's
	// list.
	struct build_id id = description->machine.kernel_id;
	if (!id.size && lists->files[LIST_RUNNING] && lists->reference_address.value)
		id = host_kernel_id();
	return add_cached(lists, &id);
}

void kernel_lists_release(struct kernel_lists *lists)
{
	for (size_t i = 0; i < LIST_ORIGINS; i++)
		kallsyms_file_close(lists->files[i]);
	interner_release(&lists->attempts);
	pthread_mutex_destroy(&lists->mutex);
}

static bool refuse(struct kernel_lists *lists, const char *path, const char *reason, bool is_hidden)
{
	const char *attempt = kernel_lists_note(lists, path, reason);
	LOCK_SCOPE(&lists->mutex);

	if (is_hidden && !lists->hidden_path)
		lists->hidden_path = path;
	if (!lists->unusable)
		lists->unusable = attempt;
	return false;
}

static const char *why_without_symbols(struct span text)
{
	if (byte_source_is_packed(text))
		return "is compressed (unpack it)";
	return list_is_utf16(text) ? "is in UTF-16 (save it as UTF-8)" : "holds no symbols";
}

// kallsyms_show_value() in Linux decides whether a reader sees addresses or zeros, by its
// privileges, kptr_restrict and perf_event_paranoid.
bool kernel_lists_read(struct kernel_lists *lists, enum list_origin origin,
		       enum kallsyms_extent extent, struct placed_list *ret)
{
	struct kallsyms_file *file = lists->files[origin];
	if (!file)
		return false;

	// If the kernel hides its addresses, the first lines show it.
	const char *path = kallsyms_file_path(file);
	int problem;
	const struct kallsyms *list =
		kallsyms_file_read(file, origin == LIST_RUNNING ? KALLSYMS_HEAD : extent, &problem);
	if (list && list->has_addresses)
		list = kallsyms_file_read(file, extent, &problem);

	if (!list)
		return refuse(lists, path, file_problem(problem), false);
	if (!list->count)
		return refuse(lists, path, why_without_symbols(list->text), false);
	if (!list->has_addresses)
		return refuse(lists, path, "all addresses are zero", true);

	struct vaddr listed = lists->reference_address, text = { 0 }, stext = { 0 };
	if (!*lists->reference_symbol) {
		(void)kallsyms_address(list, "_text", &text);
		(void)kallsyms_address(list, "_stext", &stext);
	}
	// A list that the user named or perf copied is trusted without the symbol, and is not
	// shifted.
	if (listed.value &&
	    !kallsyms_address(list, kernel_lists_reference(lists, text.value, stext.value),
			      &listed) &&
	    origin > LIST_KCORE)
		return refuse(lists, path, "lacks the symbol that places the kernel", false);
	*ret = (struct placed_list){ list, path, origin,
				     lists->reference_address.value - listed.value };
	return true;
}

// The code of one build is the same in every boot, and perf's copy of the list is many times
// quicker to read than the kernel's. It must be whole, and begin as the kernel's does.
static bool read_copy_of_running(struct kernel_lists *lists, struct placed_list *ret)
{
	struct kallsyms_file *running = lists->files[LIST_RUNNING];
	struct vaddr end;
	int problem;

	if (!running || !lists->reference_address.value ||
	    !kernel_lists_read(lists, LIST_CACHED, KALLSYMS_ALL, ret) || ret->list->damaged_lines ||
	    !kallsyms_address(ret->list, "_etext", &end))
		return false;

	const struct kallsyms *head = kallsyms_file_read(running, KALLSYMS_HEAD, &problem);
	return head && kallsyms_begin_alike(head, ret->list);
}

bool kernel_lists_best(struct kernel_lists *lists, enum kallsyms_extent extent,
		       struct placed_list *ret)
{
	for (enum list_origin origin = 0; origin < LIST_ORIGINS; origin++)
		if ((origin == LIST_RUNNING && extent == KALLSYMS_TEXT &&
		     read_copy_of_running(lists, ret)) ||
		    kernel_lists_read(lists, origin, extent, ret))
			return true;
	return false;
}

void kernel_lists_accept(struct kernel_lists *lists, const struct placed_list *placed,
			 struct warnings *warnings)
{
	kernel_lists_note(lists, placed->path,
			  placed->shift ? "used, corrected for KASLR" : "used");
	if (placed->list->damaged_lines)
		warnings_add(warnings, &damaged_list,
			     "%s (lines that are not ADDRESS TYPE NAME: %zu)", placed->path,
			     placed->list->damaged_lines);
}

void kernel_lists_warn_of_cut(const struct placed_list *placed, struct warnings *warnings)
{
	warnings_add(warnings, &damaged_list, "%s (it ends before the kernel's code does)",
		     placed->path);
}

void kernel_lists_warn_of_lack(struct kernel_lists *lists, struct warnings *warnings)
{
	LOCK_SCOPE(&lists->mutex);

	if (lists->hidden_path)
		warnings_add(warnings, &hidden_list, "%s", lists->hidden_path);
	else if (lists->unusable)
		warnings_add(warnings, &missing_list, "%s", lists->unusable);
}

// perf takes _text if kallsyms has it, else _stext (ref_reloc_sym_names in
// tools/perf/util/machine.c). KASLR moves the kernel by a round number, which tells the two apart.
const char *kernel_lists_reference(const struct kernel_lists *lists, uint64_t text, uint64_t stext)
{
	if (*lists->reference_symbol)
		return lists->reference_symbol;

	const uint64_t by_text = lists->reference_address.value - text;
	const uint64_t by_stext = lists->reference_address.value - stext;
	const bool is_rounder = (by_stext ^ (by_stext - 1)) > (by_text ^ (by_text - 1));
	return stext && (!text || is_rounder) ? "_stext" : "_text";
}
