// C++ with each kind of function that has no plain name. It is built, never run.
#include "ledger.h"

namespace
{
__attribute__((noinline)) int hidden(int x)
{
	return sink * x;
}
} // namespace

namespace bank
{
static inline __attribute__((always_inline)) int fee(int x)
{
	sink = x;
	return sink * 3;
}

static __attribute__((noinline)) int audit(int x)
{
	return fee(x) + sink;
}

struct Account {
	int balance;
	Account(int opening);
	int post(int amount) const;
	__attribute__((always_inline)) int peek() const
	{
		return balance * sink;
	}
};

__attribute__((noinline)) Account::Account(int opening) : balance(opening + sink)
{
}

__attribute__((noinline)) int Account::post(int amount) const
{
	return peek() + twice(amount) + shared(amount);
}

__attribute__((noinline)) int settle(int amount)
{
	struct Clerk {
		static __attribute__((noinline)) int stamp(int x)
		{
			return sink - x;
		}
	};
	auto kept = [](int x) __attribute__((noinline))
	{
		return sink ^ x;
	};
	auto folded = [](int x) __attribute__((always_inline))
	{
		return sink | x;
	};

	return kept(amount) + folded(amount) + Clerk::stamp(amount) + audit(amount);
}
} // namespace bank

int main(int count, char **)
{
	return bank::Account(count).post(count) + bank::settle(count) + hidden(count) +
	       other(count);
}
