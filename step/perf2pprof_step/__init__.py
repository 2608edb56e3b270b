"""Checks unwinding without hardware. No part of this knows an instruction set or asks a plugin.

qemu -> stepping -> shadow (the true stacks) ---------------------> verdicts
                 -> mappings, recording -> perf2pprof -> profile ->
"""


class Failure(Exception):
    """The check could not be made. The message is for the user."""
