// Building blocks for a program whose call chains are known by construction.
#pragma once

#define REAL __attribute__((noipa))		 // never inlined, cloned or merged
#define KEEP() __asm__ volatile("" ::: "memory") // after a call, so that it is no tail call

#ifndef ROUNDS
#define ROUNDS 600000
#endif

// Spends time in the enclosing function, in registers alone.
#define SPIN(rounds)                                          \
	for (unsigned long i_ = (rounds), x_ = 1; i_; i_--) { \
		x_ = (x_ ^ i_) + (x_ >> 3);                   \
		__asm__ volatile("" : "+r"(x_));              \
	}

void library_entry(void);
unsigned long library_tiny(unsigned long x);
