// dlopen, for a file that may be anything.
#pragma once

#include "base/error.h"

// `path` must hold a slash, or the system's folders would be searched. Errors do not repeat it.
MUST_USE struct error *shared_object_open(const char *path, void **ret);
void shared_object_close(void *handle);
DEFINE_AUTO(shared_object_close, void)
