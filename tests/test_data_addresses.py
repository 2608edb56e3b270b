"""What a sample's data address, weight and memory level become."""

import mmap

import pytest
from support import compile_source, convert, record
from support.perfdata import DEFAULT_FIELDS, PID, Event, Field, Recording

VARIABLES = """
const char NAME(constants)[100] = "text";
long NAME(table)[8] = { 1 };
_Alignas(64) char NAME(small)[64], NAME(huge)[1 << 20];
void start(void) {}
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    def build(name, *flags):
        output = tmp_path_factory.mktemp("data") / name
        naming = f"-DNAME(x)={name}_##x"
        return compile_source(output, VARIABLES, "-nostdlib", "-Wl,-e,start", naming, *flags)

    return build


def faults(fields=0):
    return Recording(Event("page-faults", DEFAULT_FIELDS | Field.ADDR | fields, period=1))


def symbols(recording):
    return convert(recording).profile.by_label("data_symbol")


def test_variables_are_named_in_programs_and_libraries(build):
    recording = faults()
    files = {"app": build("app", "-pie"), "lib": build("lib", "-shared", "-fPIC")}
    expected = {}
    for prefix, file in files.items():
        loaded = recording.load(file, data=True)
        for name in (f"{prefix}_{each}" for each in ("constants", "table", "small", "huge")):
            last = loaded.address(name) + loaded.elf.symbols[name].size - 1
            recording.sample(0x1000, address=loaded.address(name))
            recording.sample(0x1000, address=last)
            expected[name] = 2
    assert symbols(recording) == expected


def test_the_tail_of_bss_is_named_even_if_the_kernel_calls_it_the_heap(build):
    recording = faults()
    app = recording.load(build("app", "-no-pie"), data=True)
    _, start, size, _ = recording.records.pop().parts[1]
    recording.mmap(start, size + 0x21000, "[heap]", start, prot=3)
    recording.sample(0x1000, address=app.address("app_huge") + 0x80000)
    recording.sample(0x1000, address=start + size + 0x10000)
    assert symbols(recording) == {"app_huge": 1, "[heap]": 1}


def test_the_heap_is_named_though_the_kernel_records_its_first_growth_as_plain_memory(build):
    recording = faults()
    end = recording.load(build("app", "-pie"), data=True).address("app_huge") + (1 << 20)
    heap = (end & ~0xFFF) + 0x7000000
    for tid, start in enumerate([heap, heap + 0x1000000, heap + (1 << 32)], 1):
        recording.mmap(start, 0x21000, "//anon", start, prot=3)
        recording.sample(0x1000, address=start + 8, tid=tid)
    samples = convert(recording).profile.samples
    found = {sample.labels["tid"]: sample.labels["data_symbol"] for sample in samples}
    assert found == {1: "[heap]", 2: "[anon]", 3: "[anon]"}


def test_a_forked_child_has_its_parents_variables_until_it_execs(build):
    recording = faults()
    address = recording.load(build("app", "-pie"), data=True).address("app_huge") + 0x80000
    recording.fork(PID + 1)
    recording.sample(0x1000, address=address, pid=PID + 1)
    recording.comm("other", exec=True, pid=PID + 1)
    recording.mmap(address & ~0xFFF, 0x1000, "[stack]", prot=3, pid=PID + 1)
    recording.sample(0x1000, address=address, pid=PID + 1)
    assert symbols(recording) == {"app_huge": 1, "[stack]": 1}


def test_other_memory_is_named_by_its_region():
    recording = faults()
    for number, name in enumerate(["[heap]", "[stack]", "//anon", "/missing/table.db"], 1):
        recording.mmap(number << 20, 0x1000, name, prot=3)
        recording.sample(0x1000, address=(number << 20) + 8, tid=number)
    recording.sample(0x1000, address=0x9000000, tid=5)
    samples = convert(recording).profile.samples
    found = {sample.labels["tid"]: sample.labels.get("data_symbol") for sample in samples}
    assert found == {1: "[heap]", 2: "[stack]", 3: "[anon]", 4: "[table.db]", 5: "[unknown]"}


def test_a_binary_with_another_build_id_names_no_variable(build):
    recording = faults()
    app = recording.load(build("app", "-pie"), data=True, identify=None)
    recording.build_id(app.elf.path, b"\x77" * 20)
    recording.sample(0x1000, address=app.address("app_table"))
    assert symbols(recording) == {"[app]": 1}


def test_an_event_without_data_addresses_gets_no_label():
    recording = Recording(Event(), Event("page-faults", DEFAULT_FIELDS | Field.ADDR, period=1))
    recording.mmap(0, 0x1000, "[heap]", prot=3)
    recording.sample(0x1000)
    recording.sample(0x1000, event=recording.events[1], address=8)
    profile = convert(recording).profile
    assert profile.by_label("data_symbol") == {None: 1}
    assert profile.by_label("data_symbol", "page_faults") == {"[heap]": 1}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    "field, weight, counted",
    [(Field.WEIGHT, 2**33 + 5, 2**33 + 5), (Field.WEIGHT_STRUCT, 9 << 48 | 8 << 32 | 70, 70)],
    ids=["plain", "struct"],
)
def test_weights_are_summed_in_a_column_after_the_pairs(order, field, weight, counted):
    recording = faults(field)
    for each in (weight, weight, 3):
        recording.sample(0x1000, weight=each)
    profile = convert(recording.encode(order=order)).profile
    assert list(profile.totals().values()) == [3, 3, 2 * counted + 3]
    assert list(profile.columns)[-1] == "weight"


LOAD, HIT = 0x2, 0x2 << 5


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    "source, level",
    [
        (0x08 << 5, "L1"),
        (0x20 << 5, "L2"),
        (0x40 << 5, "L3"),
        (0x80 << 5, "RAM"),
        (2 << 33, "L2"),  # the newer lvl_num field
        (0x0D << 33, "RAM"),
    ],
)
def test_the_memory_level_is_a_label_on_request(order, source, level):
    recording = faults(Field.DATA_SRC)
    recording.sample(0x1000, data_source=LOAD | HIT | source)
    data = recording.encode(order=order)
    assert "mem_level" not in convert(data).profile.samples[0].labels
    assert level in convert(data, "--labels", "mem_level").profile.samples[0].labels["mem_level"]


TOUCHER = """
#include <sys/prctl.h>
_Alignas(4096) volatile char few[10 * 4096], many[30 * 4096];
int main(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    for (int page = 0; page < 30; page++)
        few[page % 10 * 4096] = many[page * 4096] = 1;
    return 0;
}
"""


def test_real_page_faults_are_counted_by_variable(tmp_path):
    program = compile_source(tmp_path / "toucher", TOUCHER.replace("4096", str(mmap.PAGESIZE)))
    found = symbols(record(tmp_path / "perf.data", [program], "-c", 1, "-d", event="page-faults:u"))
    assert (found["few"], found["many"]) == (10, 30)
