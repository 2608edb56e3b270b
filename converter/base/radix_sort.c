#include "base/radix_sort.h"

#include <string.h>

#include "base/memory.h"

enum {
	DIGIT_BITS = 11,
	DIGITS = 1 << DIGIT_BITS,
	FEW = 96
};

static void insertion_sort(struct keyed *items, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct keyed item = items[i];
		size_t at = i;
		for (; at && items[at - 1].key > item.key; at--)
			items[at] = items[at - 1];
		items[at] = item;
	}
}

static void sort_by_digit(const struct keyed *from, struct keyed *to, size_t count, unsigned shift)
{
	size_t starts[DIGITS + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		starts[(from[i].key >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		starts[digit] += starts[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
}

bool radix_sort(struct keyed *items, size_t count)
{
	if (count <= FEW) {
		insertion_sort(items, count);
		return true;
	}

	AUTO(free) struct keyed *spare = memory_new_raw(count, sizeof(*spare));
	struct keyed *sorted = items, *other = spare;
	uint64_t varying = 0;

	if (!spare)
		return false;
	for (size_t i = 1; i < count; i++)
		varying |= items[i].key ^ items[0].key;
	for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
		if (!((varying >> shift) % DIGITS))
			continue;
		sort_by_digit(sorted, other, count, shift);
		struct keyed *spent = sorted;
		sorted = other;
		other = spent;
	}
	if (sorted != items)
		memcpy(items, sorted, count * sizeof(*items));
	return true;
}
