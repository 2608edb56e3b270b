// A whole recording: headers, features, records, the timeline, unwinding and the writers.
#include "conversion.h"

void fuzz_one(struct cursor *in)
{
	uint8_t choices = cursor_u8(in);

	fuzz_convert(cursor_span(in, in->left), choices);
}
