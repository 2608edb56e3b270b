// Encodes samples as entries of Profile.sample.
//
// They are most of a profile and little but runs of integers, which protobuf-c would measure twice
// before writing them, several times slower. It still encodes their labels, once for each set.
#pragma once

#include "base/cursor.h"
#include "formats/numbering.h"

struct sample_encoder {
	const struct profile *profile;
	const struct numbering *numbering;
	struct span *label_fields; // by label set
	struct arena arena;
};

// Fills a zeroed struct; false when memory ran out. Release it either way.
MUST_USE bool sample_encoder_init(struct sample_encoder *encoder, const struct profile *profile,
				  const struct numbering *numbering);
void sample_encoder_release(struct sample_encoder *encoder);

// Whether the samples are sure to take more than `size` bytes. It is quicker than encoding them.
bool sample_encoder_exceeds(const struct sample_encoder *encoder, size_t size);

// Encodes `count` samples from position `first` in the order of writing. Thread-safe. Release the
// result with free(); it is NULL when memory ran out.
uint8_t *sample_encoder_run(const struct sample_encoder *encoder, size_t first, size_t count,
			    size_t *size);
