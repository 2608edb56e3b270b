"""Programs that keep running while a test converts a recording of them."""

import subprocess
from contextlib import contextmanager

from .tools import need_tool, skip


@contextmanager
def running(*command, **options):
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def contained(program, path):
    """Runs `program` in a mount namespace where it is at `path`, and yields its pid.

    The two have one file name, and the program writes "!" once it runs.
    """
    script = 'mount --bind "$1" "$2" && exec "$3"'
    command = [need_tool("unshare"), "-rm", "sh", "-c", script, "sh"]
    with running(*command, program.parent, path.parent, path, stdout=subprocess.PIPE) as process:
        if process.stdout.read(1) != b"!":
            skip("this user may not make a mount namespace")
        yield process.pid
