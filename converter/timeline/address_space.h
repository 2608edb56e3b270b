// What a process, or the kernel, had mapped at one moment.
#pragma once

#include "timeline/range_tree.h"

// Whoever made it may free it once a collection has not found it in the timeline.
struct mapped_jitdump {
	struct jitdump *dump;	       // NULL if it is of no use
	struct mapped_jitdump *parent; // which describes the code that its process inherited
	bool is_in_timeline;
};

struct address_space {
	struct range *code;
	struct range *data;	       // only if the timeline keeps data mappings
	const struct mapping *program; // for the kernel, its image, which is not in `code`
	struct mapped_jitdump *jitdump;
	bool has_jit_code; // or once had
};

// An address within a loaded binary, in any of its segments.
struct image_address {
	const struct mapping *code; // a mapping of the binary's code
	struct binary *binary;
	struct elf_addr address;
};

// Finds the binary by its nearest code, since its data may be mapped anonymously or not be in the
// recording at all.
bool address_space_find_image(const struct address_space *space, struct binary_finder *finder,
			      struct vaddr address, struct image_address *ret);
