"""Lines, inline frames and names from DWARF in its many forms. llvm-symbolizer is the oracle."""

import os
import re
import shutil

import pytest
from support import ROOT, Elf, compile_source, need_tool, need_x86_64, run_tool, source_lines
from support.symbols import Symbolized, by_build_id, code_addresses, objcopy, placed

PROGRAMS = ROOT / "tests" / "programs"
COLLECT = "-DWITH_UNUSED -ffunction-sections -Wl,--gc-sections"


def build_ledger(folder, command):
    """Compiles in `folder` by relative names, so paths are whole only with the unit's folder."""
    need_x86_64()
    compiler, *flags = command.split()
    for name in ("ledger.cc", "ledger_other.cc", "ledger.h"):
        placed(folder / "src" / name, PROGRAMS / name)
    start = [need_tool(compiler), "-O2", "-g", "-fPIE", "-fno-exceptions", *flags]
    run_tool(*start, "-w", "-c", "src/ledger.cc", "src/ledger_other.cc", cwd=folder)
    link = ["-pie", "-nostdlib", "-Wl,-e,main,--build-id", "-o", "ledger"]
    run_tool(*start, "ledger.o", "ledger_other.o", *link, cwd=folder)
    return folder / "ledger"


def places(frames):
    """All but the names, which demanglers spell differently."""
    return {
        address: [(os.path.normpath(each.filename), each.line, each.start_line) for each in chain]
        for address, chain in frames.items()
    }


def assert_agrees(binary, expected, *flags):
    result = Symbolized(binary, expected, *flags)
    assert max(map(len, expected.values())) > 1, "the oracle saw no inline frames"
    assert places(result.all_frames()) == places(expected)
    assert not result.run.warnings
    return result


def oracle(binary):
    return source_lines(binary, code_addresses(binary))


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    return build_ledger(tmp_path_factory.mktemp("ledger"), "g++")


@pytest.fixture(scope="module")
def ledger_frames(ledger):
    return Symbolized(ledger, code_addresses(ledger)).all_frames()


@pytest.mark.parametrize(
    "command",
    [
        "g++ -gdwarf-2 -O1",
        "g++ -gdwarf-3",
        "g++ -gdwarf-4 -fdebug-types-section",
        "g++ -gdwarf-5",
        "g++ -gdwarf64",
        "g++ -m32",
        "g++ -flto",
        "g++ -g1",
        "clang++ -gdwarf-4",
        "clang++ -gdwarf-5 -ffunction-sections",
        "clang++ -flto -fuse-ld=lld",
    ],
)
def test_lines_and_inline_frames_equal_llvm_symbolizers(tmp_path, command):
    binary = build_ledger(tmp_path, command)
    assert_agrees(binary, oracle(binary))


@pytest.mark.parametrize(
    "command",
    [
        f"g++ -gdwarf-4 {COLLECT}",
        f"g++ {COLLECT} -fuse-ld=gold",
        f"clang++ {COLLECT} -fuse-ld=lld",
    ],
)
def test_a_discarded_function_claims_no_address(tmp_path, command):
    """Its entry and its lines start at address 0, and reach over the code that was kept."""
    binary = build_ledger(tmp_path, command)
    assert "_Z6unusedi" not in Elf(binary).symbols
    text = (PROGRAMS / "ledger_other.cc").read_text().splitlines()
    first = text.index("int unused(int x)") + 1
    result = Symbolized(binary, code_addresses(binary))
    frames = [frame for chain in result.all_frames().values() for frame in chain]
    lines = {each.line for each in frames if each.filename.endswith("ledger_other.cc")}
    assert lines and lines.isdisjoint(range(first, first + 5))
    assert {"bank::fee", "bank::twice<int>", "other"} <= set(result.functions())
    assert "unused" not in result.functions()


def test_units_of_both_compilers_are_found_in_one_program(tmp_path):
    build_ledger(tmp_path, "g++")
    run_tool(need_tool("clang++"), "-O2", "-g", "-fPIE", "-c", "src/ledger_other.cc", cwd=tmp_path)
    link = ["-nostdlib", "-Wl,-e,main,--build-id", "-o", "ledger"]
    run_tool("g++", "ledger.o", "ledger_other.o", *link, cwd=tmp_path)
    assert_agrees(tmp_path / "ledger", oracle(tmp_path / "ledger"))


def test_big_endian_dwarf_is_read(tmp_path):
    binary = build_ledger(tmp_path, "clang++ --target=aarch64_be-linux-gnu -fuse-ld=lld")
    symbols = Elf(binary).symbols
    spans = [symbols[name] for name in ("_ZN4bank6settleEi", "_ZNK4bank7Account4postEi")]
    addresses = [at for each in spans for at in range(each.address, each.address + each.size, 4)]
    assert_agrees(binary, source_lines(binary, addresses))


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_names_are_qualified_and_have_no_parameters(tmp_path, compiler):
    binary = build_ledger(tmp_path, compiler)
    functions = Symbolized(binary, code_addresses(binary)).functions()
    lambdas = {name for name in functions if name.endswith("::operator()")}
    assert len(lambdas) == 2 and all(name.startswith("bank::settle::") for name in lambdas)
    assert set(functions) - lambdas == {
        "(anonymous namespace)::hidden",
        "bank::Account::Account",
        "bank::Account::peek",
        "bank::Account::post",
        "bank::audit",
        "bank::fee",
        "bank::settle",
        "bank::settle::Clerk::stamp",
        "bank::shared",
        "bank::twice<int>",
        "complain",
        "main",
        "other",
    }
    symbols = set(Elf(binary).symbols)
    for name in ("bank::Account::Account", "bank::Account::post", "bank::audit", "main"):
        assert functions[name] & symbols - {""}


def test_a_cold_part_belongs_to_its_function(ledger):
    result = Symbolized(ledger, ["_Z5otheri", "_Z5otheri.cold"])
    hot, cold = (result.lines[part][-1].function for part in result.lines)
    assert hot == cold and (hot.name, hot.system_name) == ("other", "_Z5otheri")


def test_source_paths_start_from_where_the_unit_was_compiled(ledger, ledger_frames):
    files = {frame.filename for chain in ledger_frames.values() for frame in chain}
    assert files == {str(path) for path in (ledger.parent / "src").iterdir()}


def test_an_answer_does_not_depend_on_the_other_addresses(ledger, ledger_frames):
    few = list(ledger_frames)[3::17]
    assert Symbolized(ledger, few).all_frames() == {each: ledger_frames[each] for each in few}


@pytest.mark.threads
def test_thread_count_does_not_change_the_answers(ledger, ledger_frames):
    for count in 1, 16:
        assert Symbolized(ledger, ledger_frames, "-j", count).all_frames() == ledger_frames


def test_c_functions_have_one_name_and_go_by_their_exported_alias(tmp_path):
    source = """
        volatile int sink;
        static inline __attribute__((always_inline)) int helper(int x) { return sink * x; }
        int __internal_work(int x) { return helper(x) + 1; }
        int work(int) __attribute__((alias("__internal_work")));
    """
    binary = compile_source(tmp_path / "lib.so", source, "-shared", "-fPIC", "-nostdlib")
    functions = Symbolized(binary, code_addresses(binary)).functions()
    assert functions == {"work": {"work"}, "helper": {"helper"}}


def test_a_function_of_the_vdso_is_not_named_like_its_caller_in_the_c_library(tmp_path):
    source = """
        int __vdso_getcpu(void) { return 1; }
        int getcpu(void) __attribute__((weak, alias("__vdso_getcpu")));
    """
    binary = compile_source(tmp_path / "vdso.so", source, "-shared", "-fPIC", "-nostdlib", "-g0")
    assert set(Symbolized(binary, code_addresses(binary)).functions()) == {"__vdso_getcpu"}


def test_assembly_has_lines_and_takes_names_from_symbols(tmp_path):
    need_x86_64()
    source = ".globl _start, second\n_start:\nnop\nsecond:\nnop\nret\n"
    binary = compile_source(tmp_path / "bare", source, "-nostdlib", suffix=".s")
    result = Symbolized(binary, ["_start", "second"])
    assert result.frames("_start") == [("_start", f"{binary}.s", 3, 0)]
    assert result.frames("second") == [("second", f"{binary}.s", 5, 0)]


@pytest.mark.parametrize("mangling", [[], ["-C", "symbol-mangling-version=v0"]], ids=["old", "v0"])
def test_rust_names_have_no_hash(tmp_path, mangling):
    source = """
        #![no_std]
        pub mod engine {
            pub struct Motor(pub u32);
            impl Motor {
                #[inline(always)] fn mix(&self) -> u32 { self.0 ^ (self.0 >> 3) }
                #[inline(never)] pub fn run(&self) -> u32 { self.mix() / 7 }
            }
        }
    """
    placed(tmp_path / "hot.rs", source.encode())
    flags = ["-O", "-g", "--crate-type=lib", "--emit=obj", *mangling]
    environment = os.environ | {"RUSTC_BOOTSTRAP": "1"}
    run_tool(need_tool("rustc"), *flags, "hot.rs", cwd=tmp_path, env=environment)
    binary = compile_source(tmp_path / "hot.so", tmp_path / "hot.o", "-shared", "-nostdlib")
    names = {re.sub("[<>]", "", name) for name in assert_agrees(binary, oracle(binary)).functions()}
    assert names == {"hot::engine::Motor::mix", "hot::engine::Motor::run"}


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections_give_the_same_frames(ledger, ledger_frames, tmp_path, method):
    objcopy(f"--compress-debug-sections={method}", ledger, tmp_path / "packed")
    assert (tmp_path / "packed").stat().st_size < ledger.stat().st_size
    assert Symbolized(tmp_path / "packed", ledger_frames).all_frames() == ledger_frames


def share_with_dwz(ledger, folder, name, *flags):
    """A copy of the program, and the file `name` into which dwz moved most of its entries."""
    copies = [placed(folder / each, ledger) for each in ("first", "second")]
    run_tool(need_tool("dwz"), *flags, "-m", folder / "common", "-M", name, *copies)
    return copies[0], folder / "common"


@pytest.mark.parametrize("flags", [[], ["--dwarf-5"]], ids=["gnu", "standard"])
def test_dwz_file_is_found_by_its_relative_name(ledger, ledger_frames, tmp_path, flags):
    binary, _ = share_with_dwz(ledger, tmp_path, "common", *flags)
    assert Symbolized(binary, ledger_frames).all_frames() == ledger_frames


def test_dwz_file_is_sought_under_the_symfs_only(ledger, ledger_frames, tmp_path):
    root = tmp_path / "root"
    binary, common = share_with_dwz(ledger, tmp_path, tmp_path / "common")
    placed(f"{root}{binary}", binary)
    without = Symbolized(binary, ledger_frames, "--symfs", root)
    assert str(common) in without.run.warning("dwz")
    assert "bank::Account::peek" not in without.functions()
    for address, chain in without.all_frames().items():
        assert [each.line for each in chain] == [each.line for each in ledger_frames[address]]

    placed(f"{root}{common}", common)
    assert Symbolized(binary, ledger_frames, "--symfs", root).all_frames() == ledger_frames


def test_dwz_file_is_found_by_build_id_when_its_name_is_a_fifo(ledger, ledger_frames, tmp_path):
    binary, common = share_with_dwz(ledger, tmp_path, "common")
    notes = run_tool(need_tool("readelf"), "-n", common)
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", notes)[1])
    common.rename(placed(by_build_id(tmp_path / "debug", build_id, ".debug")))
    os.mkfifo(common)
    result = Symbolized(binary, ledger_frames, "--debug-dir", tmp_path / "debug")
    assert result.all_frames() == ledger_frames


@pytest.mark.parametrize(
    ("command", "packer"),
    [
        ("g++ -gdwarf-4", "dwp"),
        ("g++ -gdwarf-5", None),
        ("clang++ -gdwarf-4", "llvm-dwp"),
        ("clang++ -gdwarf-5 -ffunction-sections", "llvm-dwp"),
    ],
)
def test_split_dwarf_gives_what_whole_dwarf_does(tmp_path, command, packer):
    expected = oracle(build_ledger(tmp_path, command))
    binary = build_ledger(tmp_path, f"{command} -gsplit-dwarf")
    functions = assert_agrees(binary, expected).functions()
    assert {"bank::fee", "bank::Account::peek"} <= set(functions)
    if packer:
        run_tool(need_tool(packer), "-e", binary, "-o", f"{binary}.dwp", cwd=tmp_path)
        for each in tmp_path.glob("*.dwo"):
            each.unlink()
        assert assert_agrees(binary, expected).functions() == functions


def test_dwo_files_are_checked_and_sought_in_each_place(tmp_path):
    binary = build_ledger(tmp_path / "build", "g++ -gsplit-dwarf")
    addresses = code_addresses(binary)
    whole = Symbolized(binary, addresses).all_frames()
    root, dwo = tmp_path / "root", binary.with_suffix(".dwo")
    placed(f"{root}{binary}", binary)
    os.mkfifo(f"{root}{dwo}")
    placed(f"{root}{binary}_other.dwo", dwo)  # of another unit

    without = Symbolized(binary, addresses, "--symfs", root)
    assert re.search(r"ledger\.dwo \(not found.*other\.dwo \(from", without.run.warning(r"\.dwo"))
    for address, chain in without.all_frames().items():
        assert [(each.function, each.line) for each in chain] == [
            (whole[address][-1].function, whole[address][0].line)
        ]

    shutil.copytree(binary.parent, tmp_path / "kept")
    found = Symbolized(binary, addresses, "--symfs", root, "--debug-dir", tmp_path / "kept")
    assert found.all_frames() == whole
