"""Recordings that were compressed whole, or packed in some way that is only named."""

import bz2
import gzip
import io
import lzma
import random
import tarfile
import zipfile
import zlib

import pytest
from support import convert, read_profile, run_converter
from support.batches import counted, names_in
from support.perfdata import Recording


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("layout", ["file", "pipe"])
def test_xz_may_come_in_several_padded_streams(layout, piped):
    data = counted(500).encode(layout)
    streams = lzma.compress(data[:5]), bytes(8), lzma.compress(data[5:], preset=0), bytes(4)
    run = convert(b"".join(streams), piped=piped)
    assert run.profile.total() == 500
    assert "cut short" not in run.stderr


def test_a_batch_of_xz_files_gets_their_plain_names(tmp_path):
    for name, count in ("a", 3), ("b", 4):
        (tmp_path / f"{name}.data.xz").write_bytes(lzma.compress(counted(count).encode(), preset=0))
    run_converter("a.data.xz", "b.data.xz", "--out-dir", "out", cwd=tmp_path)
    assert sorted(names_in(tmp_path / "out")) == ["a.pb.gz", "b.pb.gz"]
    assert read_profile(tmp_path / "out" / "b.pb.gz").total() == 4


@pytest.fixture(scope="module")
def noisy():
    """400 samples that do not shrink to nothing."""
    recording, numbers = Recording(), random.Random(1)
    for _ in range(400):
        recording.sample(numbers.getrandbits(40))
    return recording


@pytest.mark.parametrize("layout", ["file", "pipe"])
def test_xz_that_is_cut_short_gives_what_it_holds(noisy, layout):
    packed = lzma.compress(noisy.encode(layout), preset=0)
    half = packed[: len(packed) // 2]
    held = lzma.LZMADecompressor().decompress(half)
    run = convert(half)
    run.warning("compressed data is cut short")
    assert 0 < run.profile.total() == sum(each.encode() in held for each in noisy.records)


def test_xz_with_a_wrong_checksum_is_called_damaged(noisy):
    packed = bytearray(lzma.compress(noisy.encode("pipe"), preset=0))
    packed[-10] ^= 1
    convert(bytes(packed)).warning("xz data is damaged")


def test_an_xz_dictionary_past_the_limit_is_refused_by_name():
    packed = bytearray(lzma.compress(counted(1).encode(), preset=0))
    packed[16] = 36  # in the block's header: 1 GiB
    packed[20:24] = zlib.crc32(packed[12:20]).to_bytes(4, "little")
    assert "limit of 256 MiB: run unxz" in convert(bytes(packed), status=1).stderr


def in_tar(data):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        entry = tarfile.TarInfo("perf.data")
        entry.size = len(data)
        archive.addfile(entry, io.BytesIO(data))
    return out.getvalue()


def in_zip(data):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("perf.data", data)
    return out.getvalue()


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    "pack, words",
    [
        (bz2.compress, "compressed with bzip2, which is not supported: pipe it in through bzip2"),
        (in_zip, "zip archive: unpack it with unzip"),
        (in_tar, "tar archive: unpack it with tar"),
        (lambda data: gzip.compress(in_tar(data)), "tar archive"),
        (lambda data: gzip.compress(gzip.compress(data)), "compressed twice"),
    ],
)
def test_another_packing_is_named_with_a_remedy(pack, words, piped):
    assert words in convert(pack(counted(1).encode()), piped=piped, status=1).stderr
