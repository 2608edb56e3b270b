"""Feature sections, as lists of parts."""

from enum import IntEnum

from .wire import Record, pack, text, words

BUILD_ID_HAS_SIZE = 0x8000


class Feature(IntEnum):
    TRACING_DATA = 1
    BUILD_ID = 2
    HOSTNAME = 3
    OSRELEASE = 4
    VERSION = 5
    ARCH = 6
    NRCPUS = 7
    CPUDESC = 8
    CMDLINE = 11
    EVENT_DESC = 12
    BRANCH_STACK = 15
    PMU_MAPPINGS = 16
    GROUP_DESC = 17
    AUXTRACE = 18
    STAT = 19
    SAMPLE_TIME = 21
    CLOCKID = 23
    DIR_FORMAT = 24
    COMPRESSED = 27
    CLOCK_DATA = 29
    HYBRID_TOPOLOGY = 30
    E_MACHINE = 33


def string(value):
    data = text(value, 64)
    return [("I", len(data)), data]


def string_list(values):
    return [("I", len(values)), *(part for value in values for part in string(value))]


def event_descriptions(events):
    parts = [("II", len(events), events[0].size or 64)]
    for event in events:
        parts += [event.attr, ("I", len(event.ids)), *string(event.name), words(event.ids)]
    return parts


def pmu_mappings(names):
    """From {type: name}."""
    rows = ([("I", number), *string(name)] for number, name in names.items())
    return [("I", len(names)), *(part for row in rows for part in row)]


def build_id_entry(path, build_id, mode, has_size=True):
    size = bytes([len(build_id) if has_size else 0, 0, 0, 0])
    parts = [("i", -1), build_id.ljust(20, b"\0"), size, text(path, 64)]
    return Record(0, parts, misc=mode | (BUILD_ID_HAS_SIZE if has_size else 0))


def tracepoint_format(name, id, fields):
    """A format file. `fields` is [(declaration, offset, size, signed)]; they start at offset 8."""
    common = [
        ("unsigned short common_type", 0, 2, False),
        ("unsigned char common_flags", 2, 1, False),
        ("unsigned char common_preempt_count", 3, 1, False),
        ("int common_pid", 4, 4, True),
    ]

    def block(rows):
        layout = "\tfield:{};\toffset:{};\tsize:{};\tsigned:{:d};\n"
        return "".join(layout.format(*row) for row in rows)

    return f'name: {name}\nID: {id}\nformat:\n{block(common)}\n{block(fields)}\nprint fmt: "x"\n'


def tracing_data(systems, long_size=8):
    """From {system: [format file, ...]}."""

    def sized(content):
        return [("Q", len(content)), content.encode()]

    header_page = (
        "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
        f"\tfield: local_t commit;\toffset:8;\tsize:{long_size};\tsigned:1;\n"
        "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
        f"\tfield: char data;\toffset:{8 + long_size};\tsize:{4088 - long_size};\tsigned:1;\n"
    )
    parts = [
        b"\x17\x08\x44tracing0.6\0",
        lambda order: pack(order, [("BBI", order == ">", long_size, 4096)]),
        *(b"header_page\0", *sized(header_page)),
        *(b"header_event\0", *sized("# compressed entry header\n")),
        ("II", 0, len(systems)),
    ]
    for system, formats in systems.items():
        parts += [text(system, 1), ("I", len(formats))]
        parts += [part for content in formats for part in sized(content)]
    return [*parts, ("IIQ", 0, 0, 0)]
