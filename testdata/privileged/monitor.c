// Computes for a while, then runs a virtual machine that does the same.
#include <linux/fcntl.h>
#include <linux/kvm.h>

#include "runtime.h"

enum {
	ENTRY = 0x100
};

static _Alignas(4096) unsigned char memory[4096] = {
	[ENTRY] = 0x66, 0x49, // dec %ecx
	0x75, 0xfc,	      // jnz ENTRY
	0xe6, 0x00,	      // out %al, $0
};

static long control(long file, long request, const void *argument)
{
	long result = system_call(__NR_ioctl, file, request, (long)argument);

	if (result < 0)
		system_call(__NR_exit_group, 1, 0, 0);
	return result;
}

static void compute(void)
{
	for (volatile long i = 0; i < 2000000; i++)
		;
}

int main(void)
{
	static const struct kvm_regs registers = { .rip = ENTRY, .rflags = 2, .rcx = 10000000 };
	static struct kvm_userspace_memory_region region = { .memory_size = sizeof(memory) };
	static struct kvm_sregs segments;

	compute();

	long machine = control(system_call(__NR_open, (long)"/dev/kvm", O_RDWR, 0), KVM_CREATE_VM, 0);
	region.userspace_addr = (unsigned long)memory;
	control(machine, KVM_SET_USER_MEMORY_REGION, &region);

	long cpu = control(machine, KVM_CREATE_VCPU, 0);
	control(cpu, KVM_GET_SREGS, &segments);
	segments.cs.base = segments.cs.selector = 0;
	control(cpu, KVM_SET_SREGS, &segments);
	control(cpu, KVM_SET_REGS, &registers);
	control(cpu, KVM_RUN, 0);
	return 0;
}
