// The entry point, system calls and signal trampolines. The trampolines have the code that C
// libraries and vDSOs use, and no unwind tables.
#include <asm/unistd.h>

#define FUNCTION(name) .balign 4; .globl name; .hidden name; .type name, %function; name:
#define END(name) .size name, . - name

	.section .note.GNU-stack, "", %progbits
	.text
#if defined(__x86_64__)
FUNCTION(_start)
	.cfi_startproc; .cfi_undefined rip
	xor %ebp, %ebp; call run; hlt
	.cfi_endproc
END(_start)
FUNCTION(system_call) mov %r8, %rax; mov %rcx, %r10; syscall; ret; END(system_call)
FUNCTION(signal_entry) jmp on_signal; END(signal_entry)
FUNCTION(rt_trampoline) mov $__NR_rt_sigreturn, %rax; syscall; END(rt_trampoline)
FUNCTION(plain_trampoline) mov $__NR_rt_sigreturn, %eax; syscall; END(plain_trampoline)

#elif defined(__i386__)
FUNCTION(_start)
	.cfi_startproc; .cfi_undefined eip
	xor %ebp, %ebp; call run; hlt
	.cfi_endproc
END(_start)
FUNCTION(system_call)
	push %ebx; push %esi
	mov 12(%esp), %ebx; mov 16(%esp), %ecx; mov 20(%esp), %edx; mov 24(%esp), %esi
	mov 28(%esp), %eax; int $0x80
	pop %esi; pop %ebx; ret
END(system_call)
FUNCTION(signal_entry) jmp on_signal; END(signal_entry)
FUNCTION(rt_trampoline) mov $__NR_rt_sigreturn, %eax; int $0x80; END(rt_trampoline)
FUNCTION(plain_trampoline) pop %eax; mov $__NR_sigreturn, %eax; int $0x80; END(plain_trampoline)

#elif defined(__aarch64__)
FUNCTION(_start)
	.cfi_startproc; .cfi_undefined x30
	mov x29, #0; mov x30, #0; bl run; brk #0
	.cfi_endproc
END(_start)
FUNCTION(system_call) mov x8, x4; svc #0; ret; END(system_call)
FUNCTION(signal_entry) b on_signal; END(signal_entry)
FUNCTION(rt_trampoline) mov x8, #__NR_rt_sigreturn; svc #0; END(rt_trampoline)
FUNCTION(plain_trampoline) mov x8, #__NR_rt_sigreturn; svc #0; END(plain_trampoline)

#elif defined(__arm__)
	.syntax unified
	.cfi_sections .debug_frame
#ifdef __thumb__
	.thumb
#else
	.arm
#endif
FUNCTION(_start)
	.fnstart; .cantunwind; .cfi_startproc; .cfi_undefined lr
	mov fp, #0; mov lr, #0; bl run; udf #0
	.cfi_endproc; .fnend
END(_start)
FUNCTION(system_call) push {r7, lr}; ldr r7, [sp, #8]; svc #0; pop {r7, pc}; END(system_call)
FUNCTION(signal_entry) b on_signal; END(signal_entry)
FUNCTION(rt_trampoline) mov r7, #__NR_rt_sigreturn; svc #0; END(rt_trampoline)
FUNCTION(plain_trampoline) mov r7, #__NR_sigreturn; svc #0; END(plain_trampoline)
// Unwind tables name these, but only throwing an exception would call them.
	.globl __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1
__aeabi_unwind_cpp_pr0: __aeabi_unwind_cpp_pr1: udf #0

#elif defined(__powerpc64__)
	.abiversion 2
FUNCTION(_start)
	.cfi_startproc; .cfi_undefined lr
	addis 2, 12, .TOC.-_start@ha; addi 2, 2, .TOC.-_start@l
	li 0, 0; stdu 0, -8(1); clrrdi 1, 1, 4; stdu 1, -128(1); std 0, 0(1)
	bl run; nop; trap
	.cfi_endproc
END(_start)
FUNCTION(system_call) mr 0, 7; sc; blr; END(system_call)
// The kernel always returns to its vDSO, so the handler is called from here instead.
FUNCTION(signal_entry)
	bl on_signal
	.globl rt_trampoline, plain_trampoline; .hidden rt_trampoline, plain_trampoline
	addi 1, 1, 128; li 0, __NR_rt_sigreturn; sc
END(signal_entry)
rt_trampoline: plain_trampoline: trap

#elif defined(__riscv)
FUNCTION(_start)
	.cfi_startproc; .cfi_undefined ra
	.option push; .option norelax; lla gp, __global_pointer$; .option pop
	li s0, 0; call run; ebreak
	.cfi_endproc
END(_start)
FUNCTION(system_call) mv a7, a4; ecall; ret; END(system_call)
// The kernel always returns to its vDSO, so the return address is replaced.
FUNCTION(signal_entry) lla ra, rt_trampoline; tail on_signal; END(signal_entry)
FUNCTION(rt_trampoline) li a7, __NR_rt_sigreturn; ecall; END(rt_trampoline)
FUNCTION(plain_trampoline) ebreak; END(plain_trampoline)

#elif defined(__s390x__)
FUNCTION(_start)
	.cfi_startproc; .cfi_undefined r14
	aghi %r15, -160; xc 0(8, %r15), 0(%r15); brasl %r14, run; .word 0
	.cfi_endproc
END(_start)
FUNCTION(system_call) lgr %r1, %r6; svc 0; br %r14; END(system_call)
FUNCTION(signal_entry) jg on_signal; END(signal_entry)
FUNCTION(rt_trampoline) svc __NR_rt_sigreturn; END(rt_trampoline)
FUNCTION(plain_trampoline) svc __NR_sigreturn; END(plain_trampoline)

#elif defined(__mips__)
#if _MIPS_SIM == _ABI64
#define LOAD_ADDRESS dla
#else
#define LOAD_ADDRESS la
#endif
#ifdef __PIC__
#define FIND_TABLES(name) .cpsetup $25, $24, name
#else
#define FIND_TABLES(name)
#endif
// Like the C library's, it has no unwind table.
FUNCTION(_start)
	FIND_TABLES(_start)
#if _MIPS_SIM == _ABIO32
	addiu $sp, -16
#endif
	LOAD_ADDRESS $25, run; jalr $25; break
END(_start)
FUNCTION(system_call)
#if _MIPS_SIM == _ABIO32
	lw $2, 16($sp)
#else
	move $2, $8
#endif
	syscall; jr $31
END(system_call)
// The kernel always returns to its vDSO, so the return address is replaced. Only o32 has frames
// without a siginfo.
FUNCTION(signal_entry)
	FIND_TABLES(signal_entry)
	LOAD_ADDRESS $31, rt_trampoline
#if _MIPS_SIM == _ABIO32
	bnez $5, 1f; la $31, plain_trampoline; 1:
#endif
	LOAD_ADDRESS $25, on_signal
#ifdef __PIC__
	move $28, $24
#endif
	jr $25
END(signal_entry)
FUNCTION(rt_trampoline) li $2, __NR_rt_sigreturn; syscall; break; END(rt_trampoline)
#if _MIPS_SIM == _ABIO32
FUNCTION(plain_trampoline) li $2, __NR_sigreturn; syscall; END(plain_trampoline)
#else
FUNCTION(plain_trampoline) break; END(plain_trampoline)
#endif

#elif defined(__loongarch64)
FUNCTION(_start)
	.cfi_startproc; .cfi_undefined 1
	move $fp, $zero; bl run; break 0
	.cfi_endproc
END(_start)
FUNCTION(system_call) move $a7, $a4; syscall 0; jr $ra; END(system_call)
// The kernel always returns to its vDSO, so the return address is replaced.
FUNCTION(signal_entry) la.local $ra, rt_trampoline; b on_signal; END(signal_entry)
FUNCTION(rt_trampoline) li.w $a7, __NR_rt_sigreturn; syscall 0; END(rt_trampoline)
FUNCTION(plain_trampoline) break 0; END(plain_trampoline)
#endif
