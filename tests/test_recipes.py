"""The recipes in docs/ work as written, and name the functions that their pages show."""

import re

import pytest
from support import PROGRAM, ROOT, compile_source, run_tool
from support.converter import clean_environment
from support.live import need_perf
from support.oracles import pprof_program

PAGES = "".join(
    (ROOT / "docs" / name).read_text() for name in ("recipes.md", "continuous.md", "deep-stacks.md")
)
RECIPES = {
    title: (commands, shown)
    for title, commands, shown in re.findall(
        r"^## ([^\n]*)\n\n```sh\n(.*?)```\n\n```text\n(.*?)```", PAGES, re.MULTILINE | re.DOTALL
    )
}
NAMES = r"\b(?:checksum|wait_for_reply|poll_queue|cache|ring|save_block|log_line)\b"


def test_every_block_of_commands_is_a_recipe():
    assert len(RECIPES) == PAGES.count("```sh") > 0


@pytest.mark.slow
@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe_works_as_written(tmp_path, title):
    commands, shown = RECIPES[title]
    need_perf("cpu-clock:k")  # the recipes sample the kernel too
    need_perf(re.search(r"-e (\S+)", commands)[1])
    compile_source(tmp_path / "app", ROOT / "tests" / "programs" / "app.c")
    (tmp_path / "pprof").symlink_to(pprof_program())
    environment = clean_environment(tmp_path)
    environment["PATH"] = f"{PROGRAM.parent}:{tmp_path}:/usr/bin:/bin"

    # Given a pipe as standard output, perf would send the recording there.
    commands = commands.replace("./app\n", "./app >/dev/null\n")
    printed = run_tool("sh", "-ec", commands, cwd=tmp_path, env=environment)
    assert set(re.findall(NAMES, printed)) >= set(re.findall(NAMES, shown)) != set()
