#include <fcntl.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/interrupt.h"

// Were a standard stream closed, the next file opened would take its place, and messages could land
// in a profile. What fills the gap can be neither read nor written.
static void fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_PATH) < 0)
			return;
}

int main(int argc, char **argv)
{
	fill_closed_streams();
	memory_init();
	console_init();
	interrupt_install();
	return command_run(argc, argv);
}
