// The program of docs/recipes.md: it computes, sleeps, touches two arrays and writes.
#include <fcntl.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline)) static

enum {
	PAGE = 4096
};

static _Alignas(PAGE) volatile char cache[300 * PAGE], ring[100 * PAGE];
static char block[PAGE];

FUNCTION unsigned checksum(unsigned count)
{
	volatile unsigned sum = 0;

	while (count--)
		sum = sum * 31 + count;
	return sum;
}

FUNCTION int wait_for_reply(void)
{
	return usleep(30000) != 0;
}

FUNCTION int poll_queue(void)
{
	return usleep(1000) != 0;
}

FUNCTION void fill(volatile char *array, size_t size)
{
	for (size_t at = 0; at < size; at += PAGE)
		array[at] = 1;
}

FUNCTION int log_line(int fd)
{
	return write(fd, block, 100) != 100;
}

FUNCTION int save_block(int fd)
{
	return write(fd, block, PAGE) != PAGE;
}

int main(void)
{
	int log = open("/dev/null", O_WRONLY), store = dup(log), failures = 0;

	checksum(50000000);
	fill(cache, sizeof(cache));
	fill(ring, sizeof(ring));
	for (int i = 0; i < 50; i++) {
		failures += poll_queue() + log_line(log);
		if (i % 10 == 0)
			failures += wait_for_reply() + save_block(store);
	}
	return failures;
}
