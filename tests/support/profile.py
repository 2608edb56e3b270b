"""A strict reader of pprof files. Every read checks what each of our profiles promises."""

import gzip
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Mapping:
    id: int
    start: int
    limit: int
    offset: int
    filename: str
    build_id: str
    has_functions: bool
    has_filenames: bool
    has_line_numbers: bool
    has_inline_frames: bool


@dataclass(frozen=True)
class Function:
    id: int
    name: str
    system_name: str
    filename: str
    start_line: int


@dataclass(frozen=True)
class Line:
    function: Function
    line: int
    column: int


@dataclass(frozen=True)
class Location:
    id: int
    mapping: Mapping | None
    address: int
    lines: tuple[Line, ...]  # innermost first
    is_folded: bool

    @property
    def names(self):
        """Its functions, innermost first; ["?"] if it has none."""
        return [line.function.name for line in self.lines] or ["?"]

    @property
    def file_offset(self):
        return self.address - self.mapping.start + self.mapping.offset


@dataclass
class Sample:
    stack: list[Location]  # leaf first
    values: dict[str, int]  # by column name
    labels: dict[str, str | int]

    @property
    def names(self):
        """Function names, leaf first, inline frames expanded; "?" for an unnamed Location."""
        return [name for location in self.stack for name in location.names]

    @property
    def addresses(self):
        """Leaf first, without made-up frames such as [truncated stack]."""
        return [each.address for each in self.stack if each.address or not each.lines]


@dataclass
class Profile:
    columns: dict[str, str]  # name -> unit, in order
    default_column: str
    samples: list[Sample]
    mappings: list[Mapping]
    locations: list[Location]
    functions: list[Function]
    time_nanos: int
    duration_nanos: int
    period_type: tuple[str, str]
    period: int
    comments: list[str]
    drop_frames: str
    keep_frames: str
    doc_url: str

    def total(self, column="samples", under=None):
        """The sum of a column, over the samples whose stack holds the function `under`."""
        assert column in self.columns, f"no column {column} among {list(self.columns)}"
        return sum(s.values[column] for s in self.samples if under is None or under in s.names)

    def totals(self):
        return {column: self.total(column) for column in self.columns}

    def pair(self, index=0):
        """The totals (samples, period) of the event whose pair of columns is the index-th."""
        return tuple(self.totals().values())[2 * index : 2 * index + 2]

    def group(self, key, column="samples"):
        """{key(sample): the column's sum}, without the zeros."""
        assert column in self.columns, f"no column {column} among {list(self.columns)}"
        sums = Counter()
        for sample in self.samples:
            sums[key(sample)] += sample.values[column]
        return {group: value for group, value in sums.items() if value}

    def stacks(self, column="samples"):
        """{(name, ...): sum}, leaf first."""
        return self.group(lambda sample: tuple(sample.names), column)

    def address_stacks(self, column="samples"):
        return self.group(lambda sample: tuple(sample.addresses), column)

    def leaves(self, column="samples"):
        """{innermost function: sum}"""
        return self.group(lambda sample: (sample.names or [None])[0], column)

    def leaf_files(self, column="samples"):
        """{(mapped file, file offset): sum} of the sampled addresses; None for unmapped ones."""

        def place(sample):
            leaf = sample.stack[0]
            return leaf.mapping and (leaf.mapping.filename, leaf.file_offset)

        return self.group(place, column)

    def by_label(self, key, column="samples"):
        """{value: sum}; samples without the label count under None."""
        return self.group(lambda sample: sample.labels.get(key), column)

    def location(self, address):
        """The only Location at this address."""
        found = [each for each in self.locations if each.address == address]
        assert len(found) == 1, f"{len(found)} Locations at {address:#x}"
        return found[0]


def _varint(data, at):
    value = shift = 0
    while True:
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            assert value < 1 << 64, "a varint of more than 64 bits"
            return value, at
        shift += 7


def _signed(value):
    return value - (value >> 63 << 64)


class _Message:
    def __init__(self, data, last_field):
        self.fields = defaultdict(list)
        at = 0
        while at < len(data):
            key, at = _varint(data, at)
            value, at = _varint(data, at)
            assert 1 <= key >> 3 <= last_field and key & 7 in (0, 2), f"unknown field key {key}"
            if key & 7 == 2:
                assert at + value <= len(data), "a field runs past its message"
                value, at = data[at : at + value], at + value
            self.fields[key >> 3].append(value)

    def number(self, field):
        values = self.fields.get(field, (0,))
        assert len(values) == 1, f"field {field} is repeated"
        return values[0]

    def numbers(self, field):
        values = []
        for packed in self.fields[field]:
            if isinstance(packed, int):
                values.append(packed)
                continue
            at = 0
            while at < len(packed):
                value, at = _varint(packed, at)
                values.append(value)
        return values

    def children(self, field, last_field):
        return [_Message(data, last_field) for data in self.fields[field]]


def _by_id(table, kind):
    ids = [entry.id for entry in table]
    assert ids == list(range(1, len(ids) + 1)), f"{kind} ids are not 1..N in table order"
    return dict(zip(ids, table))


class _Decoder:
    def __init__(self, data):
        self.top = top = _Message(data, 15)
        self.strings = [text.decode("utf-8") for text in top.fields[6]]
        assert self.strings[:1] == [""], "the first string is not empty"
        types = [self.value_type(each) for each in top.children(1, 2)]
        self.columns = dict(types)
        assert len(self.columns) == len(types), f"column names repeat: {types}"
        self.mappings = _by_id([self.mapping(each) for each in top.children(3, 10)], "mapping")
        self.functions = _by_id([self.function(each) for each in top.children(5, 5)], "function")
        self.locations = _by_id([self.location(each) for each in top.children(4, 5)], "location")

    def text(self, message, field):
        return self.strings[message.number(field)]

    def value_type(self, message):
        return self.text(message, 1), self.text(message, 2)

    def mapping(self, message):
        return Mapping(
            *(message.number(field) for field in (1, 2, 3, 4)),
            *(self.text(message, field) for field in (5, 6)),
            *(bool(message.number(field)) for field in (7, 8, 9, 10)),
        )

    def function(self, message):
        texts = (self.text(message, field) for field in (2, 3, 4))
        return Function(message.number(1), *texts, _signed(message.number(5)))

    def location(self, message):
        lines = tuple(
            Line(self.functions[line.number(1)], _signed(line.number(2)), _signed(line.number(3)))
            for line in message.children(4, 3)
        )
        mapping = self.mappings[message.number(2)] if message.number(2) else None
        is_folded = bool(message.number(5))
        return Location(message.number(1), mapping, message.number(3), lines, is_folded)

    def sample(self, message):
        labels = {}
        for label in message.children(3, 4):
            key, text, number = self.text(label, 1), self.text(label, 2), label.number(3)
            assert key and key not in labels, f"label {key!r} is nameless or repeated"
            assert text or number or label.number(4), f"pprof would drop the label {key}"
            assert not (text and (number or label.number(4))), f"label {key} is of both kinds"
            labels[key] = text or _signed(number)
        values = [_signed(value) for value in message.numbers(2)]
        stack = [self.locations[each] for each in message.numbers(1)]
        return Sample(stack, dict(zip(self.columns, values, strict=True)), labels)

    def profile(self):
        top = self.top
        (period_type,) = top.children(11, 2)
        return Profile(
            columns=self.columns,
            default_column=self.text(top, 14),
            samples=[self.sample(each) for each in top.children(2, 3)],
            mappings=list(self.mappings.values()),
            locations=list(self.locations.values()),
            functions=list(self.functions.values()),
            time_nanos=_signed(top.number(9)),
            duration_nanos=_signed(top.number(10)),
            period_type=self.value_type(period_type),
            period=_signed(top.number(12)),
            comments=[self.strings[index] for index in top.numbers(13)],
            drop_frames=self.text(top, 7),
            keep_frames=self.text(top, 8),
            doc_url=self.text(top, 15),
        )


def _check_columns(profile):
    assert list(profile.columns.items())[0] == ("samples", "count"), profile.columns
    assert profile.default_column in profile.columns
    for name in profile.columns:
        assert re.fullmatch(r"\w+", name, re.ASCII), f"column name {name!r}"
    kinds = {(key, type(value)) for s in profile.samples for key, value in s.labels.items()}
    assert len(kinds) == len(dict(kinds)), "a label is text in one sample and a number in another"


def _check_locations(profile):
    seen = set()
    for location in profile.locations:
        mapping, address = location.mapping, location.address
        # Made-up frames have no address to tell them apart.
        key = (mapping, address) if address else (mapping, location.lines)
        assert key not in seen, f"two Locations at {address:#x}"
        seen.add(key)
        if not mapping:
            continue
        assert mapping.start <= address < mapping.limit, f"{address:#x} is outside {mapping}"
        assert mapping.has_functions or not location.lines, f"has_functions: {mapping}"
        assert mapping.has_inline_frames or len(location.lines) < 2, f"inline flag: {mapping}"
        for line in location.lines:
            assert mapping.has_line_numbers or not line.line, f"has_line_numbers: {mapping}"
            assert mapping.has_filenames or not line.function.filename, f"has_filenames: {mapping}"


def read_profile(source):
    """Reads a gzipped profile from a path or from bytes."""
    data = source if isinstance(source, bytes) else Path(source).read_bytes()
    profile = _Decoder(gzip.decompress(data)).profile()
    _check_columns(profile)
    _check_locations(profile)
    assert profile.time_nanos >= 0 and profile.duration_nanos >= 0
    assert all(function.name for function in profile.functions), "a nameless function"
    for mapping in profile.mappings:
        assert re.fullmatch(r"([0-9a-f]{2})*", mapping.build_id), mapping
    return profile
