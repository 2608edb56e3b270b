// Runs the command that its arguments give, in a new process for each line of standard input.
//
// A line is "RESOURCE FIRST LASTS", as in struct scarcity. The command reads the file "stdin"
// through a pipe, and writes to the files "stdout" and "stderr". The answer is a line of the wait
// status, the number of requests, and the file and offset of the code whose request failed.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/interrupt.h"
#include "scarcity.h"

enum {
	MAX_INPUT_SIZE = 1 << 16, // what a pipe holds
	SECONDS_ALLOWED = 30,
};

static void redirect(void)
{
	int input = open("stdin", O_RDONLY), ends[2];
	int messages = open("stderr", O_WRONLY | O_CREAT | O_TRUNC, 0600);
	int output = open("stdout", O_WRONLY | O_CREAT | O_TRUNC, 0600);

	if (input < 0 || messages < 0 || output < 0 || pipe(ends) ||
	    sendfile(ends[1], input, NULL, MAX_INPUT_SIZE) < 0 || dup2(ends[0], STDIN_FILENO) < 0 ||
	    dup2(output, STDOUT_FILENO) < 0 || dup2(messages, STDERR_FILENO) < 0)
		abort();
	close(ends[1]);
}

static int run(struct scarcity *scarcity, int argc, char **argv)
{
	alarm(SECONDS_ALLOWED);
	redirect();
	console_init();
	interrupt_install();
	scarcity_set(scarcity);
	int status = command_run(argc, argv);
	scarcity_set(NULL);
	return status;
}

static bool read_scarcity(struct scarcity *ret)
{
	char line[64], *at = line;

	if (!fgets(line, sizeof(line), stdin))
		return false;
	*ret = (struct scarcity){ .resource = (enum resource)strtoul(at, &at, 10) };
	ret->first = strtoul(at, &at, 10);
	ret->lasts = strtoul(at, &at, 10);
	return true;
}

static void answer(const struct scarcity *scarcity, int status)
{
	Dl_info module = { .dli_fname = "?" };

	dladdr(scarcity->caller, &module);
	printf("%d %lu %s+%#tx\n", status, (unsigned long)scarcity->requests, module.dli_fname,
	       (const char *)scarcity->caller - (const char *)module.dli_fbase);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	struct scarcity *scarcity = mmap(NULL, sizeof(*scarcity), PROT_READ | PROT_WRITE,
					 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (scarcity == MAP_FAILED)
		return EXIT_FAILURE;

	while (read_scarcity(scarcity)) {
		int status;
		pid_t child = fork();
		if (!child)
			return run(scarcity, argc, argv);
		if (child < 0 || waitpid(child, &status, 0) < 0)
			return EXIT_FAILURE;
		answer(scarcity, status);
	}
	return EXIT_SUCCESS;
}
