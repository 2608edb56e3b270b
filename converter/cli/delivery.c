#include "cli/delivery.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/output.h"
#include "cli/output_names.h"
#include "profile/split.h"
#include "profile/wall.h"

// In one write, so that a reader never sees half a path.
static struct error *announce(const char *path)
{
	AUTO(free) char *line = memory_format("%s\n", path);
	const int problem = line ? io_write(STDOUT_FILENO, line, strlen(line)) : ENOMEM;

	// Ctrl-C ends the reader of our output too, and the last windows are still worth having.
	if (problem == EPIPE && interrupt_is_draining()) {
		console_say("%s is written, but nobody reads standard output any more", path);
		return NULL;
	}
	return problem ? error_system(problem, "cannot write standard output") : NULL;
}

static struct error *note_output(const struct delivery *delivery, const char *path)
{
	if (!ARRAY_PUSH(&delivery->outcome->outputs, path))
		return error_no_memory();
	return delivery->window_number ? announce(path) : NULL;
}

// NAME.pb.gz becomes NAME.PART.pb.gz. NULL when memory ran out.
static const char *insert_part(const struct delivery *delivery, const char *path, const char *part)
{
	const char *suffix = delivery->rules->options->format->extension;
	const size_t kept = strlen(path) - (text_ends_with(path, suffix) ? strlen(suffix) : 0);

	return arena_format(&delivery->outcome->report.arena, "%.*s.%s%s", (int)kept, path, part,
			    suffix);
}

static struct error *check(const struct delivery *delivery, const char *path,
			   struct destination *ret)
{
	const struct options *options = delivery->rules->options;
	struct output_request request = { .path = path,
					  .type = { OUTPUT_PROFILE, options->format },
					  .is_named_by_recording =
						  options->split_by || delivery->window_number };

	return destination_check(delivery->rules, &request, ret);
}

static bool is_skipped(const struct delivery *delivery, const struct destination *destination)
{
	return delivery->rules->options->skip_existing && destination->holds_earlier_output;
}

struct error *delivery_prepare(struct delivery *delivery)
{
	const struct options *options = delivery->rules->options;
	const char *folder = options->out_dir ? options->out_dir : "";
	struct outcome *outcome = delivery->outcome;

	delivery->mark = shortage_mark();
	delivery->path = options->output;
	if (!delivery->path)
		delivery->path = arena_format(&outcome->report.arena, "%s%s%s%s", folder,
					      *folder && !text_ends_with(folder, "/") ? "/" : "",
					      delivery->stem, options->format->extension);
	if (delivery->path && delivery->window_number) {
		char number[sizeof("18446744073709551615")];
		snprintf(number, sizeof(number), "%06zu", delivery->window_number);
		delivery->path = insert_part(delivery, delivery->path, number);
	}
	if (!delivery->path)
		return error_no_memory();
	if (options->split_by)
		return NULL;

	TRY(check(delivery, delivery->path, &delivery->destination));
	outcome->is_skipped = is_skipped(delivery, &delivery->destination);
	return outcome->is_skipped ? note_output(delivery, delivery->path) : NULL;
}

static struct error *choose_column(struct profile *profile, const char *name)
{
	AUTO(free) char *known = NULL;

	for (uint32_t i = 0; i < profile->column_count; i++) {
		const char *column = profile_string(profile, profile->columns[i].name);
		if (!strcmp(column, name)) {
			profile->default_column = i;
			return NULL;
		}
		char *longer =
			memory_format("%s%s%s", known ? known : "", known ? ", " : "", column);
		free(known);
		known = longer;
		if (!known)
			return error_no_memory();
	}
	return error_usage("--column %s: no such column; the profile has %s", name,
			   known ? known : "none");
}

static struct error *write_file(const struct delivery *delivery,
				const struct destination *destination,
				const struct profile *profile)
{
	struct string_list *outputs = &delivery->outcome->outputs;
	SCOPED(output_close) struct output output = { 0 };

	if (!ARRAY_RESERVE(outputs, outputs->count + 1)) // nothing may fail once the file is there
		return error_no_memory();
	// Checked before as well as after, since a pipe cannot take back what it was given.
	TRY(shortage_check(delivery->mark));
	TRY(output_open(&output, destination));
	struct error *err = destination->type.format->write(
		profile, delivery->converter->scanning.pool, output.fd);
	if (!err)
		err = shortage_check(delivery->mark);
	return err ? error_wrap(err, "%s", destination->name) : output_commit(&output);
}

struct parts {
	struct delivery *delivery;
	struct output_names names;
};

static struct error *write_part(void *context, const char *process, int64_t pid,
				const struct profile *profile)
{
	struct parts *parts = context;
	struct delivery *delivery = parts->delivery;
	const char *part = output_names_claim_process(&parts->names, process, pid);
	const char *path = part ? insert_part(delivery, delivery->path, part) : NULL;
	if (!path)
		return error_no_memory();

	SCOPED(destination_release) struct destination destination = { 0 };
	TRY(check(delivery, path, &destination));
	if (!is_skipped(delivery, &destination))
		TRY(write_file(delivery, &destination, profile));
	return note_output(delivery, path);
}

static struct error *write_parts(struct delivery *delivery, const struct profile *profile)
{
	struct parts parts = { .delivery = delivery };
	struct split_request request = { .kept_labels =
						 delivery->converter->scanning.selection->labels,
					 .take = write_part,
					 .context = &parts };
	struct error *err = profile_split(profile, &request);

	output_names_release(&parts.names);
	return err;
}

struct error *delivery_write(struct delivery *delivery, struct profile *profile)
{
	const struct options *options = delivery->rules->options;
	AUTO(profile_free) struct profile *with_wall = NULL;

	if (!options->no_wall)
		TRY(profile_with_wall(profile, &with_wall));
	profile = with_wall ?: profile;
	profile_freeze(profile);
	if (options->column)
		TRY(choose_column(profile, options->column));
	if (options->split_by)
		return write_parts(delivery, profile);
	TRY(write_file(delivery, &delivery->destination, profile));
	return note_output(delivery, delivery->path);
}

void delivery_release(struct delivery *delivery)
{
	destination_release(&delivery->destination);
}
