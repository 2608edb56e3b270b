// Binary search, written once.
#pragma once

#include <stddef.h>

// How many of the indexes below `count` satisfy `condition`, given that all those come first.
// `index` names the variable that `condition` is written in.
#define BISECT(index, count, condition)                           \
	({                                                        \
		size_t low_ = 0, high_ = (count);                 \
		while (low_ < high_) {                            \
			size_t index = low_ + (high_ - low_) / 2; \
			if (condition)                            \
				low_ = (index) + 1;               \
			else                                      \
				high_ = (index);                  \
		}                                                 \
		low_;                                             \
	})
