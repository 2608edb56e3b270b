"""Many small recordings in one run, against a run for each."""

from .measure import Bench
from .profile import Profile
from .report import Table, duration, mebibytes, ratio
from .tools import Command

COPIES = 100
_ONE_BY_ONE = 'out=$1; shift; for input; do "$0" --out-dir "$out" "$input"; done'


def run(bench: Bench) -> Table:
    recording = bench.recordings.get("small-dwarf")
    inputs = [bench.scratch / f"copy-{index}.data" for index in range(COPIES)]
    for path in inputs:
        path.symlink_to(recording.path)
    together, apart = bench.scratch / "together", bench.scratch / "apart"
    batch: Command = [bench.converter, "--out-dir", together, *inputs]
    loop: Command = ["sh", "-ec", _ONE_BY_ONE, bench.converter, apart, *inputs]

    bench.read(recording)
    costs = bench.alternate(
        lambda: bench.time(batch, recording.home), lambda: bench.time(loop, recording.home)
    )

    table = Table(f"{COPIES} x {recording.name}", "Time", "CPU time", "Memory", "Speed")
    for title, cost in zip(("One batch", f"{COPIES} runs, one after another"), costs):
        times = duration(cost.seconds), duration(cost.cpu_seconds)
        table.add(title, *times, mebibytes(cost.peak_mib), ratio(costs[1].seconds / cost.seconds))
    names = [f"{path.stem}.pb.gz" for path in inputs]
    differing = sum((together / n).read_bytes() != (apart / n).read_bytes() for n in names)
    table.require(not differing, f"{differing} profiles differ between the two")
    total = sum(Profile(together / name).samples for name in names)
    table.require_total("the batch", total, COPIES * recording.samples)
    table.require(costs[0].seconds < costs[1].seconds, "the batch is slower")
    return table
