// Preloaded into debuginfod, which would otherwise listen on every interface.
#include <arpa/inet.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
int bind(int fd, const struct sockaddr *address, socklen_t size)
{
	if (address->sa_family == AF_INET6)
		inet_pton(AF_INET6, "::ffff:127.0.0.1",
			  &((struct sockaddr_in6 *)address)->sin6_addr);
	else if (address->sa_family == AF_INET)
		inet_pton(AF_INET, "127.0.0.1", &((struct sockaddr_in *)address)->sin_addr);
	return (int)syscall(SYS_bind, fd, address, size);
}
