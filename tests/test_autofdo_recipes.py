"""The recipes of docs/pgo.md work as written: the compiler learns which function is hot."""

import re

import pytest
from support import PROGRAM, ROOT, need_tool, run_tool
from support.converter import clean_environment
from support.live import need_perf
from support.sample_profiles import entry_counts

RECIPES = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "pgo.md").read_text(), re.DOTALL)

C = """
volatile unsigned sink;
__attribute__((noinline)) void often(unsigned n) { sink = sink * 31 + n / (sink | 1); }
__attribute__((noinline)) void never(void) { sink = 0; }
int main(int argc, char **argv)
{
    for (unsigned i = 0; i < 20000000; i++)
        if (argc > 1) never(); else often(i);
}
"""
RUST = """
#[inline(never)]
fn often(n: u32, sum: u32) -> u32 { sum.wrapping_mul(31).wrapping_add(n / (sum | 1)) }
#[inline(never)]
fn never(sum: u32) -> u32 { sum + std::process::id() }
fn main() {
    let (count, mut sum) = (std::env::args().count(), 0);
    for i in 0..20000000 {
        sum = if count > 1 { never(sum) } else { often(i, sum) };
    }
    std::process::exit((sum == 1) as i32);
}
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compiler", "name", "source", "as_text"),
    [
        pytest.param("clang", "app.c", C, "-S -emit-llvm", id="clang"),
        pytest.param("rustc", "app.rs", RUST, "--emit=llvm-ir=app", id="rustc"),
    ],
)
def test_a_recipe_makes_the_compiler_use_the_profile(tmp_path, compiler, name, source, as_text):
    need_tool(compiler)
    need_perf("cpu-clock")
    (recipe,) = [each for each in RECIPES if f"\n{compiler} " in each]
    (tmp_path / name).write_text(source)
    environment = clean_environment(tmp_path) | {"PATH": f"{PROGRAM.parent}:/usr/bin:/bin"}

    # Given a pipe as standard output, perf would send the recording there.
    commands = recipe.replace("./app\n", "./app >/dev/null\n")
    commands += f"{recipe.splitlines()[-1]} {as_text}"
    run_tool("sh", "-ec", commands, cwd=tmp_path, env=environment)
    entries = entry_counts((tmp_path / "app").read_text())
    (often,), (never,) = ([n for f, n in entries.items() if it in f] for it in ("often", "never"))
    assert often > 1000 and never <= 0
