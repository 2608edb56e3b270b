#include "perfdata/recording.h"

#include "base/memory.h"

void recording_init(struct recording *recording)
{
	*recording = (struct recording){
		.event_ids.value_size = sizeof(struct event *),
		.build_ids.value_size = sizeof(const struct listed_id *),
		.pmu_names.value_size = sizeof(const char *),
	};
}

void recording_release(struct recording *recording)
{
	free(recording->events.items);
	interner_release(&recording->event_ids);
	interner_release(&recording->build_ids);
	interner_release(&recording->pmu_names);
	arena_release(&recording->arena);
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
		struct event **owner =
			interned_value(interner_add(&recording->event_ids, &id, sizeof(id), NULL));
		if (!owner)
			return error_no_memory();
		*owner = event;
	}
	return NULL;
}

struct event *recording_event_by_id(const struct recording *recording, uint64_t id)
{
	struct event **owner =
		interned_value(interner_find(&recording->event_ids, &id, sizeof(id)));

	return owner ? *owner : NULL;
}

const char *recording_add_build_id(struct recording *recording, struct span path,
				   const struct build_id *id)
{
	struct interned *entry = interner_add(&recording->build_ids, path.data, path.size, NULL);
	const struct listed_id **latest = interned_value(entry);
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
		interned_value(interner_find(&recording->build_ids, path, strlen(path)));

	return latest ? *latest : NULL;
}

const char *recording_pmu_name(const struct recording *recording, uint32_t type)
{
	const char **name =
		interned_value(interner_find(&recording->pmu_names, &type, sizeof(type)));

	return name ? *name : NULL;
}
