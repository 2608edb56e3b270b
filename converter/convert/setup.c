#include "convert/setup.h"

#include "convert/time_span.h"
#include "perfdata/features.h"

enum {
	MAX_BINARIES_CONSULTED = 64
};

static struct recorded_machine machine_of(const struct setup *setup)
{
	const struct recording *recording = conversion_recording(setup->conversion);

	return (struct recorded_machine){ recording->host_name, recording->kernel_release,
					  setup->kernel_id.size ? setup->kernel_id
								: recording->kernel_id,
					  recording->modification_time };
}

static struct error *count_late_change(struct setup *setup)
{
	if (++setup->late_changes > MAX_LATE_CHANGES)
		return error_limit(
			"its events or binaries are described anew more often than the limit "
			"of %d times",
			MAX_LATE_CHANGES);
	return NULL;
}

// Stops the workers, and makes them forget what they derived from the old setup.
static struct error *begin_change(struct setup *setup)
{
	if (!setup->has_begun)
		return NULL;
	TRY(count_late_change(setup));
	TRY(dispatcher_drain(setup->dispatcher));
	task_group_wait(&setup->conversion->preparations, 0);
	dispatcher_retire_tallies(setup->dispatcher);
	return NULL;
}

static void adopt_machine(struct setup *setup, const char *machine)
{
	const struct plugin_set *plugins = setup->conversion->converter->plugins;
	struct unwind_setup *unwind = &setup->conversion->unwind;

	unwind->arch_64_bit = unwind->arch_64_bit ?: plugin_set_for_machine(plugins, machine, 8);
	unwind->arch_32_bit = unwind->arch_32_bit ?: plugin_set_for_machine(plugins, machine, 4);
	unwind->kernel_arch = unwind->arch_64_bit ?: unwind->arch_32_bit;
}

static void adopt_arch(struct setup *setup, const struct p2p_arch *arch)
{
	struct unwind_setup *unwind = &setup->conversion->unwind;

	*(arch->word_size == 8 ? &unwind->arch_64_bit : &unwind->arch_32_bit) = arch;
	unwind->kernel_arch = unwind->arch_64_bit ?: unwind->arch_32_bit;
	if (arch->word_size == 8)
		adopt_machine(setup, arch->recorded_on[0]); // for its 32-bit tasks
}

static void choose_arch(struct setup *setup)
{
	const struct recording *recording = conversion_recording(setup->conversion);
	const struct plugin_set *plugins = setup->conversion->converter->plugins;

	if (recording->machine)
		adopt_machine(setup, recording->machine);
	if (setup->conversion->unwind.kernel_arch || !recording->elf_machine)
		return;

	const struct p2p_arch *arch =
		plugin_set_for_elf(plugins, recording->elf_machine, 8)
			?: plugin_set_for_elf(plugins, recording->elf_machine, 4);
	if (arch)
		adopt_arch(setup, arch);
}

struct error *setup_consult_binary(struct setup *setup, struct mapped_object *object)
{
	struct conversion *conversion = setup->conversion;

	if (conversion_recording(conversion)->machine || conversion->unwind.arch_64_bit ||
	    object->kind != OBJECT_FILE || object->match ||
	    setup->binaries_consulted >= MAX_BINARIES_CONSULTED)
		return NULL;

	struct binary *bin = mapped_object_binary(object, conversion->finder);
	const struct p2p_arch *arch = bin ? binary_info(bin)->arch : NULL;
	setup->binaries_consulted += bin != NULL;
	if (!arch || (arch->word_size == 4 && conversion->unwind.arch_32_bit))
		return NULL;
	TRY(begin_change(setup));
	adopt_arch(setup, arch);
	return NULL;
}

struct error *setup_basics(struct setup *setup)
{
	struct conversion *conversion = setup->conversion;
	const struct recording *recording = conversion_recording(conversion);
	struct recorded_machine machine = machine_of(setup);
	uint64_t fields = 0;

	if (setup->has_fresh_basics)
		return NULL;
	TRY(begin_change(setup));
	if (!conversion->finder)
		TRY(binary_finder_new(conversion->converter->store, &machine, &conversion->warnings,
				      &conversion->finder));
	conversion->unwind.finder = conversion->finder;
	metadata_settle(&conversion->reader.recording);
	choose_arch(setup);
	for (size_t i = 0; i < recording->events.count; i++) {
		const struct attr *attr = &recording->events.items[i]->attr;
		fields |= attr->sample_type;
		conversion->trusts_times |=
			attr->sample_id_all && (attr->sample_type & SAMPLE_TIME);
	}
	conversion->timeline.keeps_data_mappings =
		(fields & SAMPLE_ADDR) && (conversion->labels >> LABEL_DATA_SYMBOL & 1);
	setup->has_fresh_basics = true;
	return NULL;
}

static struct error *build_filter(struct conversion *conversion)
{
	const struct selection *selection = conversion->converter->selection;
	struct interval span = { 0 };

	if (selection->times_are_relative)
		TRY(time_span_find(conversion->path, conversion_recording(conversion), &span));
	return filter_init(&conversion->filter, selection, span, &conversion->arena)
		       ? NULL
		       : error_no_memory();
}

struct error *setup_catalog(struct setup *setup)
{
	struct conversion *conversion = setup->conversion;

	if (setup->has_fresh_catalog)
		return NULL;
	TRY(setup_basics(setup));
	TRY(dispatcher_drain(setup->dispatcher));
	if (conversion->filter.selection)
		TRY(count_late_change(setup));
	else
		TRY(build_filter(conversion));
	TRY(catalog_build(conversion_recording(conversion), conversion->converter->selection,
			  &conversion->arena, &conversion->warnings, &conversion->catalog));
	setup->has_fresh_catalog = true;
	return NULL;
}

static const struct mapping *catch_all_mapping(struct setup *setup, enum object_kind kind,
					       const char *name, struct build_id id)
{
	struct timeline *timeline = &setup->conversion->timeline;
	struct binary_request request = { .path = name, .build_id = id };
	struct mapping mapping = { timeline_object(timeline, kind, &request),
				   .limit = { UINT64_MAX } };

	return mapping.object ? timeline_mapping(timeline, &mapping) : NULL;
}

static struct error *build_kernel(struct setup *setup)
{
	struct conversion *conversion = setup->conversion;
	struct unwind_setup *unwind = &conversion->unwind;
	struct symbol_context context = conversion_symbol_context(conversion, &conversion->arena);
	struct kernel_description description = {
		.machine = machine_of(setup),
		.kallsyms = conversion->converter->kallsyms,
		.vmlinux = conversion->converter->vmlinux,
		.kcore_folder = conversion_recording(conversion)->kcore_folder,
		.reference_symbol = setup->reference_symbol ?: "_text",
		.reference_address = setup->reference_address,
	};

	if (conversion->kernel)
		kernel_symbols_free(TAKE(conversion->kernel));
	TRY(kernel_symbols_new(&context, &description, &conversion->kernel));
	unwind->kernel_image = kernel_symbols_image(conversion->kernel, &unwind->kernel_bias);
	unwind->other_kernel = catch_all_mapping(setup, OBJECT_KERNEL, KERNEL_IMAGE_PREFIX "]",
						 description.machine.kernel_id);
	unwind->guest = catch_all_mapping(setup, OBJECT_GUEST, "[guest]", (struct build_id){ 0 });
	return unwind->other_kernel && unwind->guest ? NULL : error_no_memory();
}

struct error *setup_workers(struct setup *setup)
{
	TRY(setup_catalog(setup));
	if (!setup->has_fresh_kernel) {
		TRY(begin_change(setup));
		TRY(build_kernel(setup));
	}
	setup->has_fresh_kernel = setup->has_begun = true;
	return NULL;
}

struct error *setup_take_metadata(struct setup *setup, const struct record *record)
{
	struct conversion *conversion = setup->conversion;

	TRY(dispatcher_drain(setup->dispatcher));
	if (record->type == RECORD_ATTR || record->type == RECORD_FEATURE)
		setup->has_fresh_basics = false;
	if (record->type != RECORD_TIME_CONV && record->type != RECORD_STAT)
		setup->has_fresh_catalog = false;
	return metadata_apply(&conversion->reader.recording, record, &conversion->warnings,
			      &conversion->counts.damaged);
}

struct error *setup_take_build_id(struct setup *setup, const struct record *record)
{
	struct conversion *conversion = setup->conversion;
	struct recording *recording = &conversion->reader.recording;
	struct cursor in = cursor_over(record->body, recording->big_endian);
	const struct build_id kernel_id = recording->kernel_id;

	TRY(dispatcher_drain(setup->dispatcher));
	const char *path = build_id_entry_apply(recording, record->misc, &in);
	if (in.overrun)
		record_count_add(&conversion->counts.damaged, record);
	if (memcmp(&kernel_id, &recording->kernel_id, sizeof(kernel_id)) != 0)
		setup->has_fresh_kernel = false;
	if (path &&
	    timeline_identify(&conversion->timeline, path, recording_build_ids(recording, path)))
		return begin_change(setup);
	return NULL;
}
