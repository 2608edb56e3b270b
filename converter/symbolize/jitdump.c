#include "symbolize/jitdump.h"

#include <ctype.h>

#include "base/memory.h"
#include "base/text.h"
#include "symbolize/jit_files.h"
#include "symbolize/jitdump_lines.h"
#include "symbolize/jitdump_parser.h"

enum {
	MAX_ANCESTORS = 16 // each may be searched for a frame, and stays in memory
};

static const struct warning_kind unusable_dump = {
	.name = "missing_jitdump",
	.cause = "JIT code is unnamed, for a jitdump cannot be used",
	.remedy = "keep the file at its recorded path, or under --symfs",
};

struct jitdump {
	struct parsed_jitdump parsed;
	uint32_t pid;
	const struct jitdump *parent;
	unsigned ancestor_count;
	uint64_t parted_at;
};

bool jitdump_is_path(const char *recorded_path)
{
	const char *name = text_basename(recorded_path);

	return text_starts_with(name, "jit-") && isdigit((unsigned char)name[4]) &&
	       text_ends_with(name, ".dump");
}

bool jitdump_file_open(const struct symbol_context *context, const char *recorded_path,
		       uint32_t pid, struct mapped_file *ret)
{
	int result = jit_file_open(context, pid, recorded_path, ret);

	if (result)
		warnings_add(context->warnings, &unusable_dump, "%s (%s)", recorded_path,
			     file_problem(result));
	return !result;
}

struct jitdump *jitdump_read(struct mapped_file *file, const char *path,
			     const struct jit_clock *clock, bool may_grow,
			     struct warnings *warnings)
{
	AUTO(jitdump_free) struct jitdump *dump = memory_new(1, sizeof(*dump));
	if (!dump)
		return NULL;

	dump->parsed =
		(struct parsed_jitdump){ *file, memory_strdup(path), *clock, .may_grow = may_grow };
	*file = (struct mapped_file){ 0 };
	return dump->parsed.path && jitdump_parse(&dump->parsed, warnings) ? TAKE(dump) : NULL;
}

void jitdump_free(struct jitdump *dump)
{
	if (!dump)
		return;
	parsed_jitdump_release(&dump->parsed);
	free(dump);
}

const struct mapped_file *jitdump_file(const struct jitdump *dump)
{
	return &dump->parsed.file;
}

void jitdump_follow(struct jitdump *dump, struct warnings *warnings)
{
	struct parsed_jitdump *parsed = &dump->parsed;
	SCOPED(mapped_file_close) struct mapped_file grown = { 0 };

	if (parsed->is_spoiled || mapped_log_changed(&parsed->file) ||
	    mapped_file_open(parsed->file.path, &grown) ||
	    grown.status.st_ino != parsed->file.status.st_ino ||
	    grown.bytes.size < parsed->file.bytes.size)
		return;
	jitdump_replace_file(parsed, &grown);
	parsed->is_spoiled |= !jitdump_parse(parsed, warnings);
}

bool jitdump_inherit(struct jitdump *dump, uint32_t pid, const struct jitdump *parent,
		     uint64_t time)
{
	dump->pid = pid;
	if (!parent || parent->pid == pid || parent->ancestor_count == MAX_ANCESTORS)
		return false;
	dump->parent = parent;
	dump->ancestor_count = parent->ancestor_count + 1;
	dump->parted_at = time;
	return true;
}

const struct jitdump *jitdump_for(const struct jitdump *dump, uint32_t mapped_by,
				  struct vaddr address, uint64_t *time)
{
	while (dump->parent && dump->pid != mapped_by && !jitdump_find(dump, address, *time)) {
		*time = MIN(*time, dump->parted_at);
		dump = dump->parent;
	}
	return dump;
}

const struct jit_code *jitdump_find(const struct jitdump *dump, struct vaddr address, uint64_t time)
{
	const struct jit_function *function =
		jit_history_find(&dump->parsed.history, address.value, time);

	return function ? &function->code : NULL;
}

bool jitdump_find_table(const struct jitdump *dump, uint32_t mapped_by, struct vaddr address,
			uint64_t time, struct jit_table *ret)
{
	dump = jitdump_for(dump, mapped_by, address, &time);

	const struct jit_function *function =
		dump->parsed.has_tables
			? jit_history_find(&dump->parsed.history, address.value, time)
			: NULL;
	if (!function || !function->unwinding.size)
		return false;

	struct vaddr table_address;
	const struct span eh_frame = jitdump_eh_frame(&dump->parsed, function, &table_address);

	*ret = (struct jit_table){
		.eh_frame = eh_frame,
		.big_endian = dump->parsed.big_endian,
		.is_from_v8 = dump->parsed.is_from_v8,
		.address = table_address,
		.made_at = { function->loaded_at },
		.code_start = { function->code.start },
		.code_size = function->code.size,
		.dump = dump,
		.function = function->code.number,
	};
	return eh_frame.size;
}

struct extent jitdump_extent(const struct jitdump *dump, struct extent within)
{
	struct extent hull = { 0 };

	for (size_t i = 0; i < dump->parsed.history.count; i++) {
		const struct jit_code *code = &dump->parsed.history.items[i].code;
		const struct extent taken = { code->start, code->start + code->size };

		hull = extent_hull(hull, extent_overlap(taken, within));
	}
	return hull;
}

bool jitdump_may_lag(const struct jitdump *dump)
{
	return dump->parsed.may_grow && !dump->parsed.is_spoiled;
}

void jitdump_answer(const struct symbol_context *context, const struct jitdump *dump,
		    uint32_t number, struct symbol_query *queries, size_t count)
{
	const struct jit_function *function = jit_history_numbered(&dump->parsed.history, number);

	if (function)
		jit_function_answer(function, dump->parsed.big_endian, dump->parsed.line_bias,
				    context->arena, queries, count);
	if (!jitdump_check_unchanged(&dump->parsed, context->warnings))
		symbol_queries_forget(queries, count);
}
