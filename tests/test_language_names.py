"""Each function of a language is one function, under the name that its programmers know."""

import re
import subprocess

import pytest
from support import compile_source, need_tool, need_x86_64, run_tool
from support.symbols import Symbolized, code_addresses, placed
from support.tools import skip

SHARED = "-shared", "-fPIC", "-nostdlib"

RUST = """#![no_std]
use core::{future::Future, hint::black_box, pin::pin, task::Context};
macro_rules! spin { ($n:expr) => { for i in 0..black_box(9u32) { black_box(i * $n); } } }
#[inline(always)] async fn alpha() {
    spin!(3); black_box(1u8); }
#[inline(always)] async fn beta() {
    spin!(5); black_box(2u8); }
#[inline(always)] fn twice<T: Copy>(x: T) {
    let step = || {
        black_box(x);
        black_box(x); }; step() }
#[no_mangle] pub fn first(c: &mut Context) { let _ = pin!(alpha()).poll(c); twice(1u8) }
#[no_mangle] pub fn second(c: &mut Context) { let _ = pin!(beta()).poll(c); twice(2u64) }
#[no_mangle] pub fn third(c: &mut Context) { let _ = pin!(alpha()).poll(c); black_box(7); }
#[no_mangle] pub fn nested() { (|| { (|| { black_box(1); })(); black_box(2); })() }
"""


@pytest.fixture(scope="module")
def rust_library(tmp_path_factory):
    need_x86_64()
    folder = tmp_path_factory.mktemp("rust")
    rustc = [need_tool("rustc"), "-C", "debuginfo=line-tables-only"]
    if subprocess.run([*rustc, "--print=cfg"], capture_output=True, check=False).returncode:
        skip("rustc is older than 1.71")
    placed(folder / "engine" / "mod.rs", RUST.encode())
    flags = "-O --edition=2021 --crate-type=lib --crate-name=engine --emit=obj".split()
    run_tool(*rustc, *flags, "engine/mod.rs", cwd=folder)
    return compile_source(folder / "engine.so", folder / "engine.o", *SHARED)


def closures_by_caller(result):
    found = {}
    for address in result.lines:
        names = result.names(address)
        found.setdefault(names[-1], set()).update(name for name in names if name.startswith("{"))
    return found


def test_rusts_closures_stay_apart_and_each_stays_one(rust_library):
    found = closures_by_caller(Symbolized(rust_library, code_addresses(rust_library)))
    alpha, beta = "{async_fn#0 at engine/mod.rs:5}", "{async_fn#0 at engine/mod.rs:7}"
    step, outer = "{closure#0 at engine/mod.rs:11}", "{closure#0 at engine/mod.rs:15}"
    assert found == {
        "first": {alpha, step},
        "second": {beta, step},
        "third": {alpha},
        "nested": {outer, outer + "::{closure#0}"},
    }


def test_a_closures_name_does_not_depend_on_what_was_sampled(rust_library):
    whole = Symbolized(rust_library, code_addresses(rust_library))
    for address in list(whole.lines)[5::40]:
        assert Symbolized(rust_library, [address]).names(address) == whole.names(address)


def test_clangs_lambdas_stay_apart_with_line_tables_only(tmp_path):
    source = """extern volatile int sink;
        int work(int x) {
            auto add = [](int y) { return y + sink; };
            auto times = [](int y) { return y * sink; };
            return add(times(add(x)));
        }
    """
    flags = *SHARED, "-gline-tables-only"
    binary = compile_source(tmp_path / "lib.so", source, *flags, compiler="clang++", suffix=".cc")
    assert set(Symbolized(binary, code_addresses(binary)).functions()) == {
        "work",
        "operator() at lib.cc:3",
        "operator() at lib.cc:4",
    }


@pytest.mark.parametrize(
    ("level", "name"),
    [("-g0", "geo::pick<1>"), ("-gline-tables-only", "geo::pick<1>"), ("-g", "geo::pick")],
)
def test_a_recent_mangling_is_read_unless_dwarf_spells_the_name(tmp_path, level, name):
    symbol = "_ZN3geo4pickITnDaLi1EEEiv"
    source = f'namespace geo {{ int pick() __asm__("{symbol}"); int pick() {{ return 1; }} }}'
    flags = *SHARED, level, "-fdebug-info-for-profiling"
    binary = compile_source(tmp_path / "lib.so", source, *flags, compiler="clang++", suffix=".cc")
    assert Symbolized(binary, [symbol]).functions() == {name: {symbol}}


@pytest.mark.parametrize(("language", "name"), [("Ada95", "geo.area"), ("C99", "geo__area__2")])
def test_only_an_ada_unit_has_ada_names(tmp_path, language, name):
    source = "int geo__area__2(int x) { return x * x; }"
    code = run_tool(need_tool("clang"), "-g", "-S", "-emit-llvm", "-xc", "-", "-o-", input=source)
    code = re.sub(r"DW_LANG_\w+", f"DW_LANG_{language}", code)
    binary = compile_source(tmp_path / "lib.so", code, *SHARED, compiler="clang", suffix=".ll")
    assert Symbolized(binary, ["geo__area__2"]).functions() == {name: {"geo__area__2"}}


def test_symbols_of_other_languages_keep_their_system_names(tmp_path):
    need_x86_64()
    names = {"camlShapes.fib_270": "Shapes.fib", "_D3app3fibFiZi": "app.fib"}
    source = "".join(f".type {each}, @function\n{each}: ret\n.size {each}, 1\n" for each in names)
    binary = compile_source(tmp_path / "lib.so", source, *SHARED, "-g0", suffix=".s")
    assert Symbolized(binary, names).functions() == {name: {raw} for raw, name in names.items()}
