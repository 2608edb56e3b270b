#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "symbolize/demangle.h"

static void assert_demangles(const char *mangled, const char *expected)
{
	SCOPED(arena_release) struct arena arena = { 0 };
	const char *name = demangle(mangled, &arena);

	assert_string_equal(name ? name : "(refused)", expected ? expected : "(refused)");
}

static void parameter_lists_are_dropped(void **state)
{
	(void)state;
	assert_demangles("_ZNK3geo4Grid4stepEid", "geo::Grid::step");
	assert_demangles("_Z3maxIiET_S0_S0_", "max<int>");
	assert_demangles("_ZN12_GLOBAL__N_14Tool3runEv", "(anonymous namespace)::Tool::run");
	assert_demangles("_ZZNK1A1fEPFviEEN5Local3runEv", "A::f::Local::run");
	assert_demangles("_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()");
	assert_demangles("_ZZN1AclEiEN1B1gEv", "A::operator()::B::g");
	assert_demangles("_ZNKSt8functionIFviEEclEi", "std::function<void (int)>::operator()");
}

static void rust_names_lose_their_hashes(void **state)
{
	(void)state;
	assert_demangles("_ZN3hot12Vec$LT$T$GT$4push17h0123456789abcdefE", "hot::Vec<T>::push");
	assert_demangles("_RNvNtCs1234_3hot6engine3mix", "hot::engine::mix");
}

static void other_names_are_refused(void **state)
{
	(void)state;
	assert_demangles("main", NULL);
	assert_demangles("i", NULL); // a mangled type
	assert_demangles("_Z", NULL);
	assert_demangles("_Run", NULL);
}

static char *repeat(char *end, const char *text, size_t count)
{
	while (count--)
		end = stpcpy(end, text);
	return end;
}

static void long_names_are_demangled_up_to_the_limit(void **state)
{
	static char name[2 * MAX_MANGLED_SIZE], expected[2 * MAX_MANGLED_SIZE];

	(void)state;
	stpcpy(repeat(stpcpy(name, "_ZN"), "9namespace", 300), "1fEv");
	stpcpy(repeat(expected, "namespace::", 300), "f");
	assert_demangles(name, expected);
	stpcpy(repeat(stpcpy(name, "_ZN"), "9namespace", 500), "1fEv");
	assert_demangles(name, NULL);
}

static void deep_names_do_not_exhaust_the_stack(void **state)
{
	static char name[MAX_MANGLED_SIZE];

	(void)state;
	stpcpy(repeat(stpcpy(name, "_Z1fI"), "P", MAX_MANGLED_SIZE - 16), "iEvv");
	assert_demangles(name, NULL);
	stpcpy(repeat(repeat(stpcpy(name, "_Z1fI"), "1aIiE", 400), "RT_", 600), "Evv");
	assert_demangles(name, NULL);
}

// f<PREFIX a<a<int, int>, ...>>, in which each argument is made of the one before it, twice.
static const char *doubling_name(const char *prefix)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	static char name[1024];
	char *end = name + sprintf(name, "_Z1fI%s1aIS0_IiiE", prefix);

	for (size_t i = 1; i < strlen(digits); i++)
		end += sprintf(end, "S0_IS%c_S%c_S%c_E", digits[i], digits[i], digits[i]);
	stpcpy(end, "EEvv");
	return name;
}

static void a_name_that_expands_without_end_is_refused(void **state)
{
	(void)state;
	assert_demangles(doubling_name(""), NULL);
}

static void a_name_that_takes_for_ever_is_refused(void **state)
{
	(void)state;
#ifdef __SANITIZE_THREAD__
	skip(); // it holds signals back until the next library call
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
	skip();
#endif
#endif
	assert_demangles(doubling_name("Dp"), NULL);
	assert_demangles("_RNvC1a1bINvC1a1bFGzzzzzzzzzz_EuE", NULL);
	assert_demangles("_ZN1a1bEv", "a::b");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parameter_lists_are_dropped),
		cmocka_unit_test(rust_names_lose_their_hashes),
		cmocka_unit_test(other_names_are_refused),
		cmocka_unit_test(long_names_are_demangled_up_to_the_limit),
		cmocka_unit_test(deep_names_do_not_exhaust_the_stack),
		cmocka_unit_test(a_name_that_expands_without_end_is_refused),
		cmocka_unit_test(a_name_that_takes_for_ever_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
