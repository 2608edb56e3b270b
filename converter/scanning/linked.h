// Which files a process can never unload: its program, and the libraries that this is linked with.
#pragma once

#include "timeline/address_space.h"

// False too where a missing file leaves it unknown.
bool linked_holds(const struct address_space *space, struct binary_finder *finder,
		  struct mapped_object *object);
