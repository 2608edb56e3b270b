// Small language helpers used everywhere.
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define CACHE_LINE_SIZE 64
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
// gcc drops a call of a function that only prefetches, unless it has been inlined first.
#define ALWAYS_INLINE __attribute__((always_inline)) inline
#define MUST_USE __attribute__((warn_unused_result))

// These evaluate their arguments twice.
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

// One step of a comparison by several keys.
#define RETURN_IF_ORDERED(comparison)      \
	do {                               \
		int order_ = (comparison); \
		if (order_)                \
			return order_;     \
	} while (0)

// AUTO(thing_free) releases a pointer at the end of its scope, given DEFINE_AUTO(thing_free, type).
#define AUTO(release) __attribute__((cleanup(release##_at_scope_end)))
#define DEFINE_AUTO(release, type)                                 \
	static inline void release##_at_scope_end(type **variable) \
	{                                                          \
		if (*variable)                                     \
			release(*variable);                        \
	}

// SCOPED(thing_release) does the same for a struct held by value.
#define SCOPED(release) __attribute__((cleanup(release), unused))

// Hands a pointer over to a new owner.
#define TAKE(variable)                                    \
	({                                                \
		__typeof__(variable) taken_ = (variable); \
		(variable) = NULL;                        \
		taken_;                                   \
	})

static inline void free_at_scope_end(void *variable)
{
	void *pointer;

	__builtin_memcpy(&pointer, variable, sizeof(pointer));
	free(pointer);
}
