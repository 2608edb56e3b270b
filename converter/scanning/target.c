#include "scanning/target.h"

#include "perfdata/features.h"
#include "scanning/time_span.h"
#include "symbolize/jitdump.h"
#include "timeline/collect.h"

enum {
	MAX_BINARIES_CONSULTED = 64 // asked for the architecture, if the recording names none
};

void target_init(struct target *target)
{
	const struct scan_options *options = target->options;

	target->context = (struct sum_context){
		.selection = options->selection,
		.recording = target->recording,
		.timeline = target->timeline,
		.preloader = &target->preloader,
		.store = options->store,
		.unwind.max_depth = MIN(options->max_stack ?: MAX_STACK_DEPTH, MAX_STACK_DEPTH),
		.unwind.find_jit_table = jitdump_find_table,
		.unwind.omits_kernel = options->no_kernel,
		.labels = options->selection->labels,
		.wanted_depth = options->max_stack,
		.is_for_compiler = options->is_for_compiler,
	};
	if (options->needs_process_labels)
		target->context.labels |= 1 << LABEL_PROCESS | 1 << LABEL_PID;
	dispatcher_init(&target->dispatcher, &target->context, options->pool);
	preloader_init(&target->preloader, options->pool);
}

void target_release(struct target *target)
{
	dispatcher_release(&target->dispatcher);
	preloader_cancel(&target->preloader);
	kernel_symbols_free(target->kernel);
	binary_finder_free(target->finder);
	arena_release(&target->arena);
}

static struct recorded_machine machine_of(const struct target *target)
{
	const struct recording *recording = target->recording;

	return (struct recorded_machine){ recording->host_name, recording->kernel_release,
					  target->kernel_id.size ? target->kernel_id
								 : recording->kernel_id,
					  recording->modification_time };
}

static struct error *count_late_change(struct target *target)
{
	if (++target->late_changes > MAX_LATE_CHANGES)
		return error_limit(
			"its events or binaries are described anew more often than the limit "
			"of %d times",
			MAX_LATE_CHANGES);
	return NULL;
}

// Stops the workers, and makes them forget what they derived from the target as it was.
static struct error *begin_change(struct target *target)
{
	if (!target->has_begun)
		return NULL;
	TRY(count_late_change(target));
	TRY(dispatcher_dismiss_workers(&target->dispatcher));
	preloader_cancel(&target->preloader);
	return NULL;
}

static void adopt_machine(struct target *target, const char *machine)
{
	const struct plugin_set *plugins = target->options->plugins;
	struct unwind_setup *unwind = &target->context.unwind;

	unwind->arch_64_bit = unwind->arch_64_bit ?: plugin_set_for_machine(plugins, machine, 8);
	unwind->arch_32_bit = unwind->arch_32_bit ?: plugin_set_for_machine(plugins, machine, 4);
	unwind->kernel_arch = unwind->arch_64_bit ?: unwind->arch_32_bit;
	unwind->has_other_abis = plugin_set_count_for_machine(plugins, machine) >
				 (size_t) !!unwind->arch_64_bit + !!unwind->arch_32_bit;
}

static void adopt_arch(struct target *target, const struct p2p_arch *arch)
{
	struct unwind_setup *unwind = &target->context.unwind;

	if (arch->slot_size == arch->word_size)
		*(arch->word_size == 8 ? &unwind->arch_64_bit : &unwind->arch_32_bit) = arch;
	unwind->kernel_arch = unwind->arch_64_bit ?: unwind->arch_32_bit;
	if (arch->slot_size == 8)
		adopt_machine(target, arch->recorded_on[0]); // for its other tasks
}

static void choose_arch(struct target *target)
{
	const struct recording *recording = target->recording;
	const struct plugin_set *plugins = target->options->plugins;

	if (recording->machine)
		adopt_machine(target, recording->machine);
	if (target->context.unwind.kernel_arch || !recording->elf_machine)
		return;

	const struct p2p_arch *arch =
		plugin_set_for_elf(plugins, recording->elf_machine, 8, 0)
			?: plugin_set_for_elf(plugins, recording->elf_machine, 4, 0);
	if (arch)
		adopt_arch(target, arch);
}

struct error *target_consult_binary(struct target *target, struct mapped_object *object)
{
	const struct unwind_setup *unwind = &target->context.unwind;

	if (target->recording->machine || unwind->arch_64_bit || object->kind != OBJECT_FILE ||
	    object->match || target->binaries_consulted >= MAX_BINARIES_CONSULTED)
		return NULL;

	struct binary *bin = mapped_object_binary(object, target->finder);
	const struct p2p_arch *arch = bin ? binary_info(bin)->arch : NULL;
	target->binaries_consulted += bin != NULL;
	if (!arch || (arch->slot_size == 4 && unwind->arch_32_bit))
		return NULL;
	TRY(begin_change(target));
	adopt_arch(target, arch);
	return NULL;
}

// --call-graph dwarf turns the field on for any event (record_opts__parse_callchain() in
// tools/perf/builtin-record.c), but a timer leaves it 0.
static bool may_sample_addresses(const struct attr *attr)
{
	const bool is_timer = attr_is_software(attr, SOFTWARE_CPU_CLOCK) ||
			      attr_is_software(attr, SOFTWARE_TASK_CLOCK);

	return (attr->sample_type & SAMPLE_ADDR) && !attr_is_software(attr, SOFTWARE_DUMMY) &&
	       !(is_timer && (attr->sample_type & SAMPLE_STACK_USER));
}

struct error *target_update_basics(struct target *target)
{
	struct sum_context *context = &target->context;
	const struct recording *recording = target->recording;
	bool has_addresses = false;

	if (target->has_fresh_basics)
		return NULL;

	const struct recorded_machine machine = machine_of(target);
	TRY(begin_change(target));
	if (!target->finder)
		TRY(binary_finder_new(target->options->store, &machine, target->warnings,
				      &target->finder));
	context->unwind.finder = target->preloader.finder = target->finder;
	metadata_settle(target->recording);
	choose_arch(target);
	for (size_t i = 0; i < recording->events.count; i++) {
		const struct attr *attr = &recording->events.items[i]->attr;
		has_addresses |= may_sample_addresses(attr);
		context->trusts_times |= attr->sample_id_all && (attr->sample_type & SAMPLE_TIME);
		// It may be --off-cpu, which the catalog will tell at the first sample.
		target->timeline->keeps_exited_tasks |= attr_is_software(attr, SOFTWARE_BPF_OUTPUT);
	}
	target->timeline->keeps_data_mappings =
		has_addresses && (context->labels >> LABEL_DATA_SYMBOL & 1);
	target->has_fresh_basics = true;
	return NULL;
}

static struct error *build_filter(struct target *target)
{
	const struct selection *selection = target->options->selection;
	struct interval span = { 0 };

	if (selection->times_are_relative)
		TRY(time_span_find(target->path, target->recording, &span));
	return filter_init(&target->context.filter, selection, span, &target->arena)
		       ? NULL
		       : error_no_memory();
}

struct error *target_update_catalog(struct target *target)
{
	struct sum_context *context = &target->context;

	if (target->has_fresh_catalog)
		return NULL;
	TRY(target_update_basics(target));
	TRY(dispatcher_drain(&target->dispatcher));
	TRY(context->filter.selection ? count_late_change(target) : build_filter(target));

	const size_t value_size = tally_value_size(context);
	TRY(catalog_build(target->recording, context->selection, &target->arena, target->warnings,
			  &context->catalog));
	if (tally_value_size(context) != value_size)
		TRY(dispatcher_dismiss_workers(&target->dispatcher));
	// perf writes its sums for every task at the very end (off_cpu_write() in
	// tools/perf/util/bpf_off_cpu.c).
	target->timeline->keeps_exited_tasks = context->catalog.has_blocked_time;
	target->has_fresh_catalog = true;
	return NULL;
}

static const struct mapping *catch_all_mapping(struct target *target, enum object_kind kind,
					       const char *name, struct build_id id)
{
	return timeline_mapping(target->timeline, kind,
				&(struct binary_request){ .path = name, .build_id = id },
				(struct mapping){ .limit = { UINT64_MAX } });
}

// No address space holds these, so only a pin keeps them.
static void pin_catch_all_mappings(const struct target *target)
{
	mapping_pin(target->context.unwind.other_kernel);
	mapping_pin(target->context.unwind.guest);
}

static struct error *build_kernel(struct target *target)
{
	struct unwind_setup *unwind = &target->context.unwind;
	const struct symbol_context context = target_symbol_context(target, &target->arena);
	const struct kernel_description description = {
		.machine = machine_of(target),
		.kallsyms = target->options->kallsyms,
		.vmlinux = target->options->vmlinux,
		.kcore_folder = target->recording->kcore_folder,
		.reference_symbol = target->reference_symbol ?: "_text",
		.reference_address = target->reference_address.value,
	};

	kernel_symbols_free(TAKE(target->kernel));
	TRY(kernel_symbols_new(&context, &description, &target->kernel));
	target->preloader.kernel = target->kernel;
	unwind->kernel_image = kernel_symbols_image(target->kernel, &unwind->kernel_bias);
	unwind->other_kernel = catch_all_mapping(target, OBJECT_KERNEL, KERNEL_IMAGE_PREFIX "]",
						 description.machine.kernel_id);
	unwind->guest = catch_all_mapping(target, OBJECT_GUEST, "[guest]", (struct build_id){ 0 });
	pin_catch_all_mappings(target);
	return unwind->other_kernel && unwind->guest ? NULL : error_no_memory();
}

struct error *target_update_all(struct target *target)
{
	TRY(target_update_catalog(target));
	if (!target->has_fresh_kernel) {
		TRY(begin_change(target));
		TRY(build_kernel(target));
	}
	target->has_fresh_kernel = target->has_begun = true;
	return NULL;
}

struct error *target_take_metadata(struct target *target, const struct record *record,
				   struct record_count *damaged)
{
	TRY(dispatcher_drain(&target->dispatcher));
	if (record->type == RECORD_ATTR || record->type == RECORD_FEATURE)
		target->has_fresh_basics = false;
	if (record->type != RECORD_TIME_CONV && record->type != RECORD_STAT &&
	    record->type != RECORD_SIMPLEPERF_EVENT_ID)
		target->has_fresh_catalog = false;
	return metadata_apply(target->recording, record, target->warnings, damaged);
}

void target_peek_at_mapping(struct target *target, const struct record *record)
{
	struct recording *recording = target->recording;
	struct cursor in = cursor_over(record->body, recording->big_endian);
	const struct mmap_record mmap = mmap_record_parse(record, &in);

	if (!in.overrun && !recording->kernel_id.size &&
	    (record->misc & MISC_MODE_MASK) == MODE_KERNEL &&
	    span_starts_with(mmap.path, KERNEL_IMAGE_PREFIX))
		recording->kernel_id = mmap.build_id;
}

struct error *target_take_build_id(struct target *target, const struct record *record,
				   struct record_count *damaged)
{
	struct recording *recording = target->recording;
	struct cursor in = cursor_over(record->body, recording->big_endian);
	const struct build_id kernel_id = recording->kernel_id;

	TRY(dispatcher_drain(&target->dispatcher));
	const char *path = build_id_entry_apply(recording, record->misc, &in);
	if (in.overrun)
		record_count_add(damaged, record);
	if (memcmp(&kernel_id, &recording->kernel_id, sizeof(kernel_id)) != 0)
		target->has_fresh_kernel = false;
	if (path && timeline_identify(target->timeline, path, recording_build_ids(recording, path)))
		return begin_change(target);
	return NULL;
}

struct error *target_note_switch(struct target *target)
{
	target->has_fresh_catalog &= target->recording->has_switch_records ||
				     target->context.catalog.switches == SWITCHES_FROM_RECORDS;
	target->recording->has_switch_records = true;
	return target_update_catalog(target);
}

void target_place_kernel(struct target *target, const char *symbol, struct vaddr address,
			 struct build_id id)
{
	if (target->reference_symbol && address.value == target->reference_address.value)
		return;
	target->reference_symbol = symbol;
	target->reference_address = address;
	target->kernel_id = id;
	target->has_fresh_kernel = false;
}

struct error *target_end_window(struct target *target, bool is_live)
{
	target->late_changes = 0;
	preloader_cancel(&target->preloader);
	timeline_end_window(target->timeline, is_live);
	pin_catch_all_mappings(target);
	// Unwind rules are cached by the address of their binary, which another may now take.
	return target->finder && binary_finder_sweep(target->finder)
		       ? dispatcher_dismiss_workers(&target->dispatcher)
		       : NULL;
}
