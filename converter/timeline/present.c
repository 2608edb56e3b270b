#include "timeline/present.h"

#include "timeline/history.h"

struct address_space timeline_present_space(const struct timeline *timeline, uint32_t pid)
{
	const struct task_history *task = INTERNER_FIND(&timeline->tasks, pid);

	return task && task->spaces.count ? task->spaces.items[task->spaces.count - 1].space
					  : (struct address_space){ 0 };
}
