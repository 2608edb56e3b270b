"""A program under qemu-user, driven through GDB's remote protocol on a Unix socket."""

import os
import re
import resource
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import Failure

SIGTRAP, SIGALRM = 5, 14  # as the protocol numbers them on every machine
PATIENCE = 60  # seconds for one answer, in which the program may run freely
_LARGEST_READ = 2048  # a packet has 4096 hexadecimal digits


class Qemu:
    def __init__(self, connection: socket.socket, log: Path):
        self._connection = connection
        self._log = log
        self._acknowledgement = b""
        self.ending = ""  # how the program ended, if not with status 0

    def _ask(self, request: str) -> bytes:
        """The answer; nothing if qemu has gone."""
        packet = request.encode()
        answer = b""
        try:
            self._connection.sendall(
                b"%s$%s#%02x" % (self._acknowledgement, packet, sum(packet) % 256)
            )
            while answer[-3:-2] != b"#":
                if not (more := self._connection.recv(8192)):
                    return b""
                answer += more
        except ConnectionError:
            return b""
        except TimeoutError:
            raise Failure(f"the program neither stopped nor ended in {PATIENCE} s") from None
        self._acknowledgement = b"+"
        return answer[answer.index(b"$") + 1 : -3]

    def _resume(self, letter: str, signal: int) -> int | None:
        answer = self._ask("vCont;" + (f"{letter.upper()}{signal:02x}" if signal else letter))
        if answer[:1] in (b"S", b"T"):
            return int(answer[1:3], 16)
        if answer.startswith(b"W"):
            status = int(answer[1:3], 16)
            self.ending = f"exited with status {status}" if status else ""
        else:
            self.ending = "was killed by a signal"
        return None

    def step(self, signal: int = 0) -> int | None:
        """Delivers `signal` first. Returns the signal that stopped the program, if it lives."""
        return self._resume("s", signal)

    def run(self, signal: int = 0) -> int | None:
        return self._resume("c", signal)

    def run_to(self, addresses: set[int]) -> int | None:
        for address in addresses:
            self._ask(f"Z0,{address:x},4")
        signal = self.run()
        for address in addresses:
            self._ask(f"z0,{address:x},4")
        return signal

    def registers(self) -> bytes:
        return bytes.fromhex(self._ask("g").decode())

    def memory(self, address: int, size: int) -> bytes:
        """It is short if not all is mapped."""
        data = b""
        while len(data) < size:
            answer = self._ask(f"m{address + len(data):x},{min(size - len(data), _LARGEST_READ):x}")
            if not answer or len(answer) % 2:  # an error is E and two digits
                break
            data += bytes.fromhex(answer.decode())
        return data

    def described_registers(self, document: str = "target.xml") -> list[tuple[str, int]]:
        """The name and size of each, in order. Some machines have no description."""
        text, answer = "", b"m"
        while answer.startswith(b"m"):
            answer = self._ask(f"qXfer:features:read:{document}:{len(text):x},7f0")
            text += re.sub(rb"}(.)", lambda it: bytes([it[1][0] ^ 0x20]), answer[1:]).decode()
        found = []
        for tag in re.findall(r"<(?:reg|xi:include)\s[^>]*>", re.sub(r"(?s)<!--.*?-->", "", text)):
            keys = dict(re.findall(r'(\w+)="([^"]*)"', tag))
            if "href" in keys:
                found += self.described_registers(keys["href"])
            else:
                found.append((keys["name"], int(keys["bitsize"]) // 8))
        return found

    def opened_files(self) -> list[bytes]:
        return re.findall(rb'open\w*\([^"\n]*"([^"\n]*)"', self._log.read_bytes())


def _forbid_core_files() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _sysroot_options(sysroot: Path) -> list[str]:
    """qemu takes what the sysroot lacks from the host, whose ld.so.cache names its own libc."""
    libraries = [*sysroot.glob("lib*/libc.so.*"), *sysroot.glob("lib/*/libc.so.*")]
    folders = ":".join(sorted({f"/{each.parent.relative_to(sysroot)}" for each in libraries}))
    return ["-L", str(sysroot), *(["-E", f"LD_LIBRARY_PATH={folders}"] if folders else [])]


@contextmanager
def start_qemu(qemu: str, sysroot: Path | None, command: list[str]) -> Iterator[Qemu]:
    """The program gets none of our environment, and stands at its first instruction."""
    if not os.access(command[0], os.X_OK):  # qemu would end without a word
        raise Failure(f"{command[0]} is not executable; use chmod +x")
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as connection:
        address, log, output = (Path(folder, name) for name in ("gdb", "log", "output"))
        options = ["-g", str(address), "-strace", "-D", str(log)]
        options += _sysroot_options(sysroot) if sysroot else []
        with output.open("wb") as sink:
            process = subprocess.Popen(
                [qemu, *options, *command],
                env=dict[str, str](),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=sink,
                preexec_fn=_forbid_core_files,
            )
        try:
            deadline = time.monotonic() + PATIENCE
            while connection.connect_ex(str(address)):
                if process.poll() is not None or time.monotonic() > deadline:
                    said = output.read_text(errors="replace").strip()
                    raise Failure(f"{qemu} could not start {command[0]}: {said or 'no reason'}")
                time.sleep(0.005)
            connection.settimeout(PATIENCE)
            emulator = Qemu(connection, log)
            yield emulator
            if emulator.ending:
                said = output.read_text(errors="replace").strip()
                raise Failure(f"{command[0]} {emulator.ending}" + (said and f": {said}"))
        finally:
            process.kill()
            process.wait()
