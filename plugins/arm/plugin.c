#include "arm.h"

const struct p2p_arch *p2p_plugin_v1(uint32_t index)
{
	return index == 0 ? &aarch64_arch : index == 1 ? &arm_arch : NULL;
}
