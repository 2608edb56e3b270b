"""What is installed from a fresh clone works elsewhere, once the clone is gone."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import ROOT, convert, need_tool, run_tool, skip
from support.batches import DEMO, DEMO_SYMFS
from support.converter import is_sanitized

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder with `prefix`, `requested` (the other name too) and `deb`, but no checkout."""
    if is_sanitized():
        skip("the clone is built without sanitizers")
    if not (ROOT / ".git").exists():
        skip("this is not a git checkout")
    need_tool("dpkg-shlibdeps")
    folder = tmp_path_factory.mktemp("installed")
    clone, build = folder / "clone", folder / "clone/build"
    run_tool(need_tool("git"), "clone", "--depth", "1", ROOT.as_uri(), clone)
    # Unoptimized, which builds several times faster.
    flags = (
        "-G",
        "Ninja",
        "-DBUILD_TESTING=OFF",
        "-DCMAKE_BUILD_TYPE=Debug",
        "-DCMAKE_C_FLAGS_DEBUG=",
    )
    run_tool("cmake", "-S", clone, "-B", build, *flags)
    run_tool("cmake", "--build", build)
    for prefix in ("prefix", "requested"):
        run_tool("cmake", "--install", build, "--prefix", folder / prefix)
    run_tool(
        "cmake",
        "--install",
        build,
        "--prefix",
        folder / "requested",
        "--component",
        "perf_to_profile",
    )
    run_tool(clone / "packaging/make-deb", build, "--out-dir", folder / "deb")
    shutil.rmtree(clone)
    return folder


@pytest.fixture(scope="module")
def package(installed):
    (path,) = (installed / "deb").glob("perf2pprof_*.deb")
    return path


@pytest.fixture(scope="module")
def unpacked(installed, package):
    """The package, as dpkg installs it into an empty root."""
    root = installed / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    options = (f"--root={root}", f"--log={root}/log", "--force-not-root,depends,bad-path")
    run_tool("dpkg", *options, "--install", package)
    return root / "usr"


def assert_unwinds(program):
    """Callers in a DWARF recording show that the plugins were found."""
    profile = convert(DEMO / "dwarf.data", *DEMO_SYMFS, "--strict", program=program).profile
    assert profile.total(under="main") >= profile.total(under="count_primes") > 0


def test_an_install_from_a_fresh_clone_converts_with_the_checkout_gone(installed):
    assert_unwinds(installed / "prefix/bin/perf2pprof")


def test_the_installed_package_converts_with_the_checkout_gone(unpacked):
    assert_unwinds(unpacked / "bin/perf2pprof")


def test_the_name_perf_to_profile_is_installed_only_on_request(installed, unpacked):
    for folder in (installed / "prefix/bin", unpacked / "bin"):
        assert sorted(os.listdir(folder)) == ["perf2pprof", "perf2pprof-step"]
    assert_unwinds(installed / "requested/bin/perf_to_profile")


@pytest.mark.parametrize(
    "pattern",
    [
        "include/perf2pprof/plugin.h",
        "**/perf2pprof*onfig.cmake",
        "**/pkgconfig/perf2pprof*.pc",
        "share/man/man1/perf2pprof.1.gz",
        "share/man/man1/perf2pprof-step.1.gz",
        "share/perf2pprof/step/program.c",
        "share/bash-completion/completions/perf2pprof",
        "share/zsh/vendor-completions/_perf2pprof",
    ],
)
def test_the_package_holds_the_kit_man_page_and_completions(unpacked, pattern):
    assert list(unpacked.glob(pattern))


def test_the_package_can_single_step(unpacked):
    need_tool("qemu-armeb")
    assert " 0 cut, 0 wrong" in run_tool(
        unpacked / "bin/perf2pprof-step", "armeb", ROOT / "testdata/step/armeb"
    )


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_relative_link_of_the_installed_manual_resolves(installed, unpacked):
    for prefix in (installed / "prefix", unpacked):
        links = [
            (page, *link.partition("#")[::2])
            for page in (prefix / "share/doc/perf2pprof").rglob("*.md")
            for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose_of(page))
        ]
        assert links
        for page, path, anchor in links:
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in anchors_of(target), f"{page.name} links to #{anchor}"


def test_the_package_holds_every_plugin(unpacked):
    families = {path.name for path in (ROOT / "plugins").iterdir() if path.is_dir()}
    assert {path.stem for path in unpacked.glob("lib/perf2pprof/*.so")} == families


def test_the_package_depends_on_every_library_that_it_loads(package, unpacked):
    depends = {
        each.split()[0] for each in run_tool("dpkg-deb", "-f", package, "Depends").split(",")
    }
    files = [unpacked / "bin/perf2pprof", *unpacked.glob("lib/perf2pprof/*.so")]
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", run_tool("readelf", "-d", *files)))
    provided = {Path(path).name for path in run_tool("dpkg-query", "-L", *depends).splitlines()}
    assert needed and needed <= provided
