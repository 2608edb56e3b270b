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

// The mangled names are clang 22's.
static void constraints_and_declared_parameters_are_dropped(void **state)
{
	(void)state;
	assert_demangles("_ZN3geo2c1ITkNS_5SmallEiEET_S1_", "geo::c1<int>");
	assert_demangles("_ZN3geo2c2IiQaa5SmallIT_EgtstS1_Li1EEES1_S1_", "geo::c2<int>");
	assert_demangles("_ZN3geo2c5ITnDaLi1EEEiv", "geo::c5<1>");
	assert_demangles("_ZN3geo1GIiEF2frES1_", "geo::G<int>::fr");
	assert_demangles("_ZNH3geo1GIiE4selfERS1_i", "geo::G<int>::self");
	assert_demangles("_ZZN3geo2c3IiEET_S1_QrQS1__Xplfp_Li1EXna_A2_S1_EXsclfp_Q5SmallIS1_EEE"
			 "NKUlvE_clEv",
			 "geo::c3<int>::{lambda()#1}::operator()");
	assert_demangles(
		"_ZZN3geo1GIiE1mEvQ5SmallIT_EENKUlTkNS_5SmallES2_E_clIiEEDaS2_Q5SmallITL0__E",
		"geo::G<int>::m::{lambda<typename $T0>($T0)#1}::operator()<int>");
}

static void substitutions_count_what_was_dropped(void **state)
{
	(void)state;
	assert_demangles("_Z1fITk4LikeI3BigE5OtherS1_S2_Evv", "f<Other, Big, Other>");
	assert_demangles("_Z1fITnDaLi1EN2ns3BoxIiEENS1_IcEEPS2_Evv",
			 "f<1, ns::Box<int>, ns::Box<char>, ns::Box<int>*>");
	// clang's and gcc's way to write Traits<T>::value, of which only gcc's has candidates.
	assert_demangles("_ZZ1fIiEv1AIXsr6TraitsIT_EE5valueEEEN5Local1gIS3_EEvv",
			 "f<int>::Local::g<Local>");
	assert_demangles("_ZZ1fIiEv1AIXsr6TraitsIT_E5valueEEEN5Local1gIS5_EEvv",
			 "f<int>::Local::g<Local>");
}

static void rust_identifiers_may_hold_any_letters(void **state)
{
	(void)state;
	assert_demangles("_ZN1r13gr$uf6$$udf$e17h28ef5eb21966e21dE", "r::größe");
	assert_demangles("_ZN35_$LT$r..$u7b97$$u1d49c$..B$u20$$GT$1f17h28ef5eb21966e21dE",
			 "<r::算𝒜::B >::f");
	assert_demangles("_RNvNtC3hot9CFGWalker3run", "hot::CFGWalker::run");
}

static void d_names_keep_their_templates_arguments(void **state)
{
	(void)state;
	assert_demangles("_D3app1d3fibFiZi", "app.d.fib");
	assert_demangles("_Dmain", "D main");
	assert_demangles("_D3app1d__T4GridTdVii3ZQm4stepMxFdZ5innerMFNaNbNiNfdZd",
			 "app.d.Grid!(double, 3).step.inner");
	assert_demangles("_D3app1d__T4GridTdVii3ZQm6__dtorMFNaNbNiNfZv",
			 "app.d.Grid!(double, 3).~this");
	assert_demangles("_D3std5array__T8appenderTAyaZQoFNaNbNfZSQBmQBl__T8AppenderTQBiZQo",
			 "std.array.appender!(immutable(char)[])");
	assert_demangles("_D1m__T4sortVAyaa3_613e62Vbi1TPFKiG4hZlZQBjFZv",
			 "m.sort!(\"a>b\", true, long(ref int, ubyte[4])*)");
	assert_demangles("_DYNAMIC", NULL);
}

static void ocaml_names_lose_their_stamps(void **state)
{
	(void)state;
	assert_demangles("camlStdlib__List__map_81", "Stdlib.List.map");
	assert_demangles("camlShapes__$2b$2b$2b_83", "Shapes.+++");
	assert_demangles("camlShapes__add_1_96", "Shapes.add_1");
	assert_demangles("camlShapes__type__96", "Shapes.type_");
	assert_demangles("camlShapes__entry", "Shapes.entry");
	assert_demangles("camlShapes__fun_472", "Shapes.fun_472");
	assert_demangles("camlShapes__12", "Shapes.12");
	assert_demangles("camlShapes__fib_3_12_code", "Shapes.fib");
	assert_demangles("camlDune__exe__Main.my__f$27_280", "Dune.exe.Main.my__f'");
	assert_demangles("camlShapes.$24._276", "Shapes.$.");
	assert_demangles("camlDune__exe__Main$face_12", "Dune.exe.Main.face");
	assert_demangles("camlShapes$$$2b$$2b_83", "Shapes.++");
	assert_demangles("caml_apply2", NULL);
	assert_demangles("camlInit", NULL);
}

static void haskell_pascal_and_fortran_are_known_by_their_marks(void **state)
{
	(void)state;
	assert_demangles("base_GHCziBase_zpzp_info", "GHC.Base.++");
	assert_demangles("Main_zdwfibzq_info", "Main.$wfib'");
	assert_demangles("Tcl_get_info", NULL);
	assert_demangles("gui_Sizing_get_info", NULL);
	assert_demangles("SYSUTILS_$$_TRIM$UNICODESTRING$$UNICODESTRING", "SYSUTILS.TRIM");
	assert_demangles("P$PA$_$TGRID_$__$$_STEP$LONGINT", "PA.TGRID.STEP");
	assert_demangles("P$PA$_$FIB$LONGINT$$LONGINT_$$_INNER$$LONGINT", "PA.FIB.INNER");
	assert_demangles("SYSTEM_$$_$assign$COMP$$VARIANT", "SYSTEM.$assign");
	assert_demangles("VMT_$P$PA_$$_TGRID", NULL);
	assert_demangles("__physics_MOD_step", "physics::step");
	assert_demangles("__is_MOD_ENABLED", NULL);
}

static void ada_names_have_dots_and_no_numbers(void **state)
{
	SCOPED(arena_release) struct arena arena = { 0 };

	(void)state;
	assert_string_equal(demangle_ada("geo__area__2.17", &arena), "geo.area");
	assert_string_equal(demangle_ada("geo__OaddXn", &arena), "geo.\"+\"");
	assert_string_equal(demangle_ada("_ada_main", &arena), "main");
	assert_string_equal(demangle_ada("geo___elabb", &arena), "geo._elabb");
	assert_null(demangle_ada("__gnat_malloc", &arena));
}

static void other_names_are_refused(void **state)
{
	(void)state;
	assert_demangles("main", NULL);
	assert_demangles("i", NULL); // a mangled type
	assert_demangles("_Z", NULL);
	assert_demangles("_Run", NULL);
	assert_demangles("_ZZ1fEd_", NULL); // in a default argument, but without a name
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
	repeat(stpcpy(name, "_ZN1a1fE"), "9parameter", 500);
	assert_demangles(name, "a::f");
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
	char name[1024];

	assert_demangles(doubling_name(""), NULL);

	// Rust's tuples and D's associative arrays, each of two of the one before.
	char *end = stpcpy(name, "_RINvC1a1bTuuE");
	for (size_t previous = 8; end - name < 600; end += 10) {
		static const char digits[] =
			"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
		const char high = digits[(previous - 1) / 62], low = digits[(previous - 1) % 62];
		sprintf(end, "TB%c%c_B%c%c_E", high, low, high, low);
		previous = (size_t)(end - name) - 2;
	}
	stpcpy(end, "E");
	assert_demangles(name, NULL);
	stpcpy(name + strlen("_RINvC1a1bTuuETB07_B07_E"), "E");
	assert_demangles(name, "a::b::<((), ()), (((), ()), ((), ()))>");

	stpcpy(repeat(stpcpy(name, "_D__T1fTHiiTHQfQh"), "THQhQj", 60), "Z1fFZv");
	assert_demangles(name, NULL);
	assert_demangles("_D__T1fTHiiTHQfQhZ1fFZv", "f!(int[int], int[int][int[int]])");
	assert_demangles("_D__T1fTAQbZ1fFZv", NULL);
}

static void a_name_that_takes_for_ever_is_refused(void **state)
{
	(void)state;
	assert_demangles(doubling_name("Dp"), NULL);
	assert_demangles("_RNvC1a1bINvC1a1bFGzzzzzzzzzz_EuE", NULL);
	assert_demangles("_RINvC1a1bFGzzzzzzzzzz_EuE", NULL);
	assert_demangles("_RNvC1a1bINvC1a1bDGzzzzzzzzzz_EL_E", NULL);

	// Each conversion's arguments are read twice.
	char name[1024];
	stpcpy(repeat(repeat(stpcpy(name, "_ZN1acv"), "T_I", 100), "E", 100), "Ev");
	assert_demangles(name, NULL);

	// Each function's pack holds the one around it twice, and the outermost is empty.
	char *end = repeat(stpcpy(name, "_Z1fIL_Z1gIJEEv"), "1aIL_Z1gIJJDpT_DpT_EEEv", 40);
	stpcpy(repeat(stpcpy(end, "DpT_"), "EE", 40), "EEvv");
	assert_demangles(name, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parameter_lists_are_dropped),
		cmocka_unit_test(rust_names_lose_their_hashes),
		cmocka_unit_test(constraints_and_declared_parameters_are_dropped),
		cmocka_unit_test(substitutions_count_what_was_dropped),
		cmocka_unit_test(rust_identifiers_may_hold_any_letters),
		cmocka_unit_test(d_names_keep_their_templates_arguments),
		cmocka_unit_test(ocaml_names_lose_their_stamps),
		cmocka_unit_test(haskell_pascal_and_fortran_are_known_by_their_marks),
		cmocka_unit_test(ada_names_have_dots_and_no_numbers),
		cmocka_unit_test(other_names_are_refused),
		cmocka_unit_test(long_names_are_demangled_up_to_the_limit),
		cmocka_unit_test(deep_names_do_not_exhaust_the_stack),
		cmocka_unit_test(a_name_that_expands_without_end_is_refused),
		cmocka_unit_test(a_name_that_takes_for_ever_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
