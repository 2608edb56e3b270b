// Makes requests for memory or descriptors fail, in the converter and in its libraries.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

enum resource {
	RESOURCE_MEMORY,
	RESOURCE_DESCRIPTORS,
};

struct scarcity {
	enum resource resource;
	unsigned long first; // the request that fails, counting from 1; 0 for none
	bool lasts;	     // all later ones fail too

	_Atomic unsigned long requests;
	const void *caller; // of the first that failed
};

// NULL ends the scarcity.
void scarcity_set(struct scarcity *scarcity);
