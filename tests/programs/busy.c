// A thread, a child process and their parent each use ARGV[1] ms of CPU time, however loaded the
// machine is: in their own code, in the C library and in the kernel. ARGV[2] is the depth.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa)) static

static long milliseconds, depth;

FUNCTION void compute(void)
{
	for (volatile int i = 0; i < 100000; i++)
		;
}

FUNCTION void ask_kernel(void)
{
	for (int i = 0; i < 500; i++)
		getppid();
}

FUNCTION long milliseconds_used(void)
{
	struct rusage used;

	getrusage(RUSAGE_THREAD, &used);
	return (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000 +
	       (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1000;
}

FUNCTION void work(long levels)
{
	if (levels) {
		work(levels - 1);
		return;
	}
	for (long start = milliseconds_used(); milliseconds_used() < start + milliseconds;) {
		compute();
		ask_kernel();
	}
}

FUNCTION void *helper(void *unused)
{
	pthread_setname_np(pthread_self(), "helper");
	work(depth);
	return unused;
}

int main(int count, char **words)
{
	pthread_t thread;

	if (count != 3)
		return 2;
	milliseconds = strtol(words[1], NULL, 10);
	depth = strtol(words[2], NULL, 10);
	if (!fork()) {
		work(depth);
		_exit(0);
	}
	if (pthread_create(&thread, NULL, helper, NULL))
		return 1;
	work(depth);
	return pthread_join(thread, NULL) || wait(NULL) < 0;
}
