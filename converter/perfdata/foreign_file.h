// Says what a file is that was handed over in place of a recording.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum {
	FOREIGN_MAGIC_REACH = 264 // tar's lies furthest in
};

RETURNS_ERROR struct error *foreign_file_error(struct span start);
