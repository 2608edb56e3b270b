#include "base/random.h"

#include <sys/random.h>
#include <time.h>

#include "base/arithmetic.h"

uint64_t random_secret[RANDOM_SECRET_WORDS];

__attribute__((constructor)) static void draw_secret(void)
{
	if (getrandom(random_secret, sizeof(random_secret), GRND_NONBLOCK) == sizeof(random_secret))
		return;

	uint64_t state =
		(uintptr_t)&state ^ (uint64_t)time(NULL); // early in a boot, or in a sandbox
	for (int i = 0; i < RANDOM_SECRET_WORDS; i++) {
		state = scatter(state + 1);
		random_secret[i] = state ^= state >> 32;
	}
}
