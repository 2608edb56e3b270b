"""Recordings of tracepoints, with the formats that describe their raw data."""

import struct

from .perfdata import DEFAULT_FIELDS, PID, Event, Feature, Field, Flag, Recording
from .perfdata.event import DEFAULT_FLAGS
from .perfdata.features import tracepoint_format, tracing_data

_TYPE_TRACEPOINT = 2
_SCHED_SWITCH = 316
_SWITCH_FIELDS = [
    ("char prev_comm[16]", 8, 16, True),
    ("pid_t prev_pid", 24, 4, True),
    ("int prev_prio", 28, 4, True),
    ("long prev_state", 32, 8, True),
    ("char next_comm[16]", 40, 16, True),
    ("pid_t next_pid", 56, 4, True),
    ("int next_prio", 60, 4, True),
]


def tracepoint(name, id, fields=DEFAULT_FIELDS, **options):
    """The Event "SYSTEM:NAME", sampled at every hit."""
    return Event(name, fields | Field.RAW, _TYPE_TRACEPOINT, id, period=1, **options)


class Tracing(Recording):
    """`formats` is {system: [format file, ...]}. Raw data is packed in `order` as it is added."""

    def __init__(self, formats, *events, order="<", long_size=8, **options):
        super().__init__(*events, **options)
        self.features[Feature.TRACING_DATA] = tracing_data(formats, long_size)
        self.order = order

    def hit(self, event, ip, layout, *values, **context):
        """A sample whose raw data is the common fields, then `values` in a struct layout."""
        tid = context.get("tid", PID)
        raw = struct.pack(f"{self.order}HBBi{layout}", event.config, 0, 0, tid, *values)
        return self.sample(ip, event=event, raw=raw, **context)


class Switches(Tracing):
    """Its first event is sampled at each switch: sched_switch, or else context-switches."""

    FIELDS = DEFAULT_FIELDS | Field.CPU

    def __init__(self, *others, traced=True, switch_records=True, order="<"):
        flags = DEFAULT_FLAGS | (Flag.CONTEXT_SWITCH if switch_records else 0)
        if traced:
            event = tracepoint("sched:sched_switch", _SCHED_SWITCH, self.FIELDS, flags=flags)
        else:
            event = Event("context-switches", self.FIELDS, period=1, flags=flags)
        formats = {"sched": [tracepoint_format("sched_switch", _SCHED_SWITCH, _SWITCH_FIELDS)]}
        super().__init__(formats, event, *others, order=order)

    def sample_switch(self, ip, time, tid=PID, next=0, state=1, cpu=0, pid=None):
        values = b"prev", tid, 120, state, b"next", next, 120
        context = {"time": time, "pid": tid if pid is None else pid, "tid": tid, "cpu": cpu}
        self.hit(self.events[0], ip, "16siiq16sii", *values, **context)

    def block(self, ip, start, end, tid=PID, preempted=False):
        """The sample and the records of one wait; without `end`, it outlasts the recording."""
        self.sample_switch(ip, start, tid, state=0 if preempted else 1, pid=PID)
        self.switch(out=True, preempted=preempted, time=start, tid=tid)
        if end:
            self.switch(out=False, time=end, tid=tid)
