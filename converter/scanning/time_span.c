#include "scanning/time_span.h"

#include "base/io.h"
#include "perfdata/features.h"
#include "perfdata/reader.h"
#include "perfdata/sample.h"

static struct error *scan(struct reader *reader, struct interval *span)
{
	struct recording *recording = &reader->recording;
	struct record_count damaged = { 0 };
	struct record record;

	for (;;) {
		TRY(reader_next(reader, &record));
		if (!record.body.data)
			return NULL;
		if (record.type == RECORD_ATTR)
			TRY(metadata_apply(recording, &record, reader->warnings, &damaged));

		const struct event *event =
			record.type == RECORD_SAMPLE ? sample_event(recording, record.body) : NULL;
		uint64_t time = event ? sample_time(event, record.body, recording->big_endian) : 0;
		interval_include_time(span, time);
		reader_evict_behind(reader);
	}
}

struct error *time_span_find(const char *path, const struct recording *recording,
			     struct interval *ret)
{
	struct stat status;

	*ret = (struct interval){ recording->first_sample_time, recording->last_sample_time };
	if (ret->first && ret->first <= ret->last && ret->last < TIME_FIRST_DUMMY)
		return NULL;
	if (is_standard_stream(path) || stat(path, &status) ||
	    !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
		return error_usage(
			"--time: shares of a stream's length are not known until it ends: "
			"give times in seconds, or save it to a file");

	struct warnings repeated; // the conversion itself gives them
	struct reader reader;
	*ret = (struct interval){ 0 };
	warnings_init(&repeated);
	struct error *err = reader_open(&reader, path, &repeated);
	if (!err)
		err = scan(&reader, ret);
	reader_close(&reader);
	warnings_release(&repeated);
	return err;
}
