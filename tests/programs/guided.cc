// Has what a compiler's profile must describe: nested inlining, branches within a line, unrolled
// loops, calls through a table, a constructor with two symbols, and code that never runs.
// It needs no library, so that it can be built for any machine.
#define APART __attribute__((noinline))

volatile int sink;

static inline int clamp(int value)
{
	return value > 40 ? sink : value;
}

static inline int weigh(int value)
{
	return clamp(value) + (value & 1 ? clamp(value * 3) : 0);
}

namespace shapes
{
struct Tally {
	int total;
	APART explicit Tally(int start);
};

Tally::Tally(int start) : total(start + sink)
{
}

APART int square(int side)
{
	return side * side;
}

APART int triangle(int side)
{
	int area = 0;
#pragma clang loop unroll_count(4)
	for (int row = 0; row < side; row++)
		area += sink + row;
	return area;
}
} // namespace shapes

APART static int never(int value)
{
	return sink = value;
}

int (*volatile areas[])(int) = { shapes::square, shapes::square, shapes::triangle };

extern "C" APART int work(int rounds)
{
	shapes::Tally tally(rounds);

	for (int i = 0; i < rounds; i++) {
		tally.total += areas[i % 3](weigh(i % 50));
		if (sink)
			tally.total += never(i);
	}
	return tally.total;
}

int main(int argc, char **)
{
	return work(argc > 1 ? 3000000 : 60) == 1;
}

// For a build without a C library.
extern "C" void alone()
{
	sink = work(60);
	__builtin_trap();
}
