#include "symbolize/jitdump_history.h"

#include "base/bisect.h"
#include "base/memory.h"

static int compare_times(const void *left, const void *right)
{
	const struct jit_function *a = left, *b = right;

	return a->code.time != b->code.time ? COMPARE(a->code.time, b->code.time)
					    : COMPARE(a->code.number, b->code.number);
}

static int compare_bounds(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static size_t bounds_up_to(const struct jit_history *history, uint64_t address)
{
	return BISECT(i, history->leaf_count + 1, history->bounds[i] <= address);
}

static bool gather_bounds(struct jit_history *history)
{
	uint64_t *bounds = history->bounds = memory_new_raw(history->count, 2 * sizeof(*bounds));
	if (!bounds)
		return false;

	for (size_t i = 0; i < history->count; i++) {
		const struct jit_code *code = &history->items[i].code;
		bounds[2 * i] = code->start;
		bounds[2 * i + 1] = code->start + code->size;
	}
	array_sort(bounds, 2 * history->count, sizeof(*bounds), compare_bounds);
	for (size_t i = 1; i < 2 * history->count; i++)
		if (bounds[i] != bounds[history->leaf_count])
			bounds[++history->leaf_count] = bounds[i];
	return true;
}

static void list_at(struct jit_history *history, size_t node, uint32_t index)
{
	uint32_t position = history->list_ends[node]++;

	if (history->entries)
		history->entries[position] = index;
}

// Counts each node's entries or, once there is room for them, fills them in.
static void list_all(struct jit_history *history, bool has_times)
{
	size_t before_leaves = history->leaf_count - 1;

	for (uint32_t i = 0; i < history->count; i++) {
		const struct jit_code *code = &history->items[i].code;
		if (!has_times && !history->items[i].name.data)
			continue;

		size_t from = before_leaves + bounds_up_to(history, code->start);
		size_t to = before_leaves + bounds_up_to(history, code->start + code->size);
		for (; from < to; from /= 2, to /= 2) {
			if (from % 2)
				list_at(history, from++, i);
			if (to % 2)
				list_at(history, --to, i);
		}
	}
}

static bool is_same_function(const struct jit_function *a, const struct jit_function *b)
{
	return a->code.start == b->code.start && a->code.size == b->code.size &&
	       a->name.size == b->name.size && !memcmp(a->name.data, b->name.data, a->name.size);
}

static bool mark_mixed(struct jit_history *history)
{
	history->is_mixed = memory_new(2 * history->leaf_count, sizeof(bool));
	if (!history->is_mixed)
		return false;

	for (size_t node = 1; node < 2 * history->leaf_count; node++)
		for (size_t i = history->list_ends[node - 1] + 1;
		     i < history->list_ends[node] && !history->is_mixed[node]; i++)
			history->is_mixed[node] =
				!is_same_function(&history->items[history->entries[i - 1]],
						  &history->items[history->entries[i]]);
	return true;
}

static void forget_index(struct jit_history *history)
{
	free(TAKE(history->positions));
	free(TAKE(history->bounds));
	free(TAKE(history->list_ends));
	free(TAKE(history->entries));
	free(TAKE(history->is_mixed));
	history->leaf_count = 0;
}

static bool build_index(struct jit_history *history, bool has_times)
{
	array_sort(history->items, history->count, sizeof(*history->items), compare_times);
	history->positions = memory_new_raw(history->count, sizeof(uint32_t));
	if (!history->positions || !gather_bounds(history))
		return false;
	for (uint32_t i = 0; i < history->count; i++)
		history->positions[history->items[i].code.number] = i;
	history->list_ends = memory_new(2 * history->leaf_count, sizeof(uint32_t));
	if (!history->list_ends)
		return false;

	uint32_t total = 0;
	list_all(history, has_times);
	for (size_t node = 1; node < 2 * history->leaf_count; node++) {
		uint32_t size = history->list_ends[node];
		history->list_ends[node] = total;
		total += size;
	}
	history->entries = memory_new_raw(total, sizeof(uint32_t));
	if (!history->entries)
		return false;
	list_all(history, has_times);
	return has_times || mark_mixed(history);
}

bool jit_history_index(struct jit_history *history, bool has_times)
{
	forget_index(history);
	if (!history->count || build_index(history, has_times))
		return true;
	forget_index(history);
	return false;
}

void jit_history_release(struct jit_history *history)
{
	forget_index(history);
	free(history->items);
	*history = (struct jit_history){ 0 };
}

static const struct jit_function *latest_at(const struct jit_history *history, size_t node,
					    uint64_t time)
{
	size_t first = history->list_ends[node - 1], count = history->list_ends[node] - first;
	const uint32_t *entries = history->entries + first;
	size_t before = BISECT(i, count, history->items[entries[i]].code.time <= time);

	return before ? &history->items[entries[before - 1]] : NULL;
}

const struct jit_function *jit_history_find(const struct jit_history *history, uint64_t address,
					    uint64_t time)
{
	size_t leaf = history->leaf_count ? bounds_up_to(history, address) : 0;
	const struct jit_function *best = NULL;

	if (!leaf || leaf > history->leaf_count)
		return NULL;
	for (size_t node = history->leaf_count - 1 + leaf; node; node /= 2) {
		const struct jit_function *found =
			latest_at(history, node, history->is_mixed ? UINT64_MAX : time);
		if (!found)
			continue;
		if (history->is_mixed && (history->is_mixed[node] || best))
			return NULL;
		if (!best || found > best)
			best = found;
	}
	return best && best->name.data ? best : NULL;
}

const struct jit_function *jit_history_numbered(const struct jit_history *history, uint32_t number)
{
	return history->positions ? &history->items[history->positions[number]] : NULL;
}
