"""Streams that let a test act at a known point of a conversion."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from .perfdata import Record, Type

# More than a pipe and the converter's buffer hold together, in records that change nothing.
_FILLER = Record(Type.FINISHED_INIT, [bytes(32760)]).encode("<") * 128


@contextmanager
def paused_stream(recording, action):
    """Yields a descriptor that supplies the recording as a pipe.

    `action` is called once the converter has scanned all the records, and then the pipe closes.
    """
    reader, writer = os.pipe()

    def supply():
        with open(writer, "wb") as pipe:
            pipe.write(recording.encode("pipe") + _FILLER)
            pipe.flush()
            action()

    with ThreadPoolExecutor(1) as executor:
        supplier = executor.submit(supply)
        try:
            yield reader
        finally:
            os.close(reader)
        supplier.result()
