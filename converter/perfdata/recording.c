#include "perfdata/recording.h"

#include "base/memory.h"

void recording_init(struct recording *recording)
{
	*recording = (struct recording){ 0 };
}

void recording_release(struct recording *recording)
{
	free(recording->events.items);
	interner_release(&recording->event_ids.table);
	interner_release(&recording->build_ids.table);
	interner_release(&recording->pmu_names.table);
	stored_files_release(&recording->simpleperf.files);
	buffer_release(&recording->simpleperf.pieces);
	arena_release(&recording->arena);
}

struct span recording_keep(struct recording *recording, struct span bytes)
{
	const uint8_t *copy = arena_copy(&recording->arena, bytes.data, bytes.size);

	return (struct span){ copy, copy ? bytes.size : 0 };
}

struct error *recording_add_event(struct recording *recording, struct span attr, struct span ids)
{
	if (recording->events.count >= MAX_EVENTS)
		return error_limit("it has more events than the limit of %d", MAX_EVENTS);

	struct event *event = arena_new(&recording->arena, 1, sizeof(*event));
	if (!event)
		return error_no_memory();
	event->attr = attr_parse(attr, recording->big_endian);
	event->index = (uint32_t)recording->events.count;
	if (!ARRAY_PUSH(&recording->events, event))
		return error_no_memory();

	for (struct cursor in = cursor_over(ids, recording->big_endian);
	     in.left >= sizeof(uint64_t);) {
		uint64_t id = cursor_u64(&in);
		struct event **owner = INTERNER_ADD(&recording->event_ids, id, NULL);
		if (!owner)
			return error_no_memory();
		*owner = event;
	}
	return NULL;
}

struct event *recording_event_by_id(const struct recording *recording, uint64_t id)
{
	struct event **owner = INTERNER_FIND(&recording->event_ids, id);

	return owner ? *owner : NULL;
}

// perf lists IDs by path alone, and one path may stand for several files, as in containers. So all
// are kept, the latest first, for the search to choose from.
const char *recording_add_build_id(struct recording *recording, struct span path,
				   const struct build_id *id)
{
	struct interned *entry =
		INTERNER_ADD_ENTRY(&recording->build_ids, path.data, path.size, NULL);
	const struct listed_id **latest = INTERNER_VALUE(&recording->build_ids, entry);
	if (!latest || !id->size)
		return NULL;

	const struct build_id plain = build_id_without_padding(*id); // perf inject gives both forms
	struct listed_id added = { *id, 1, *latest };
	for (const struct listed_id *known = *latest; known; known = known->earlier) {
		const struct build_id other = build_id_without_padding(known->id);
		if (!memcmp(&other, &plain, sizeof(plain)) || ++added.count > MAX_BUILDS_PER_PATH)
			return NULL;
	}

	const struct listed_id *copy = arena_copy(&recording->arena, &added, sizeof(added));
	if (copy)
		*latest = copy;
	return copy ? entry->key : NULL;
}

const struct listed_id *recording_build_ids(const struct recording *recording, const char *path)
{
	const struct listed_id **latest =
		INTERNER_FIND_BYTES(&recording->build_ids, path, strlen(path));

	return latest ? *latest : NULL;
}

const char *recording_pmu_name(const struct recording *recording, uint32_t type)
{
	const char **name = INTERNER_FIND(&recording->pmu_names, type);

	return name ? *name : NULL;
}

bool recording_asks_for_build_ids(const struct recording *recording)
{
	for (size_t i = 0; i < recording->events.count; i++) {
		if (recording->events.items[i]->attr.asks_for_build_ids)
			return true;
	}
	return false;
}
