// Stands in for the C library on x86-64, so that stacks hold only this folder's code.
#pragma once

#include <asm/unistd.h>

__attribute__((always_inline)) static inline long system_call(long number, long a, long b, long c)
{
	long result;

	__asm__ volatile("syscall"
			 : "=a"(result)
			 : "0"(number), "D"(a), "S"(b), "d"(c)
			 : "rcx", "r11", "memory");
	return result;
}

__asm__(".text\n"
	".globl _start\n"
	".type _start, @function\n"
	"_start:\n"
	".cfi_startproc\n"
	".cfi_undefined rip\n"
	"	xor %ebp, %ebp\n"
	"	call main\n"
	"	mov %eax, %edi\n"
	"	mov $231, %eax\n" // exit_group
	"	syscall\n"
	".cfi_endproc\n"
	".size _start, . - _start\n");
