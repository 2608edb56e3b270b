// What the two units of the ledger program share.
extern volatile int sink;
int other(int x);

namespace bank
{
template <class Number> inline __attribute__((always_inline)) Number twice(Number x)
{
	sink = x;
	return sink * 2;
}

// Both units have a copy, of which the linker keeps one.
inline __attribute__((noinline)) int shared(int x)
{
	return twice(x) + sink;
}
} // namespace bank
