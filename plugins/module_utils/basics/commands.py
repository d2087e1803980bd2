"""Running programs with a deadline that holds whatever the program does."""

from __future__ import annotations

import fcntl
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, cast

from . import disks
from .findings import Refusal, quote

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin"
LARGEST_OUTPUT = 16 << 20
LONGEST_LINE = 4096
SET_PIPE_SIZE = 1031  # fcntl names it from Python 3.10.


@dataclass(frozen=True)
class Result:
    status: int | None
    """None if the deadline passed."""
    stdout: str
    stderr: str

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def ending(self) -> str:
        if self.status is not None and self.status < 0:
            return f"is killed by signal {-self.status} ({signal.strsignal(-self.status)})"
        return "does not finish" if self.status is None else f"exits {self.status}"

    @property
    def output(self) -> str:
        return f"{self.stdout}\n{self.stderr}".strip()


def which(name: str) -> str | None:
    return shutil.which(name, path=_path())


def start(
    argv: Sequence[str],
    stdout: IO[bytes] | int,
    stderr: IO[bytes] | int,
    env: Mapping[str, str] | None = None,
    stdin: IO[bytes] | int = subprocess.DEVNULL,
) -> subprocess.Popen[bytes]:
    """Start a program in a session of its own, so that it outlives a lost connection and can be killed whole."""
    environment = {**os.environ, "PATH": _path(), "LC_ALL": "C", **(env or {})}
    # AnsibleModule.run_command has no deadline.
    return subprocess.Popen(  # pylint: disable=ansible-bad-function
        argv, stdin=stdin, stdout=stdout, stderr=stderr, env=environment, start_new_session=True
    )


def capture() -> IO[bytes]:
    """Return a file for a program's output. On a full disk that would be cut short, and read as the whole answer."""
    if hasattr(os, "memfd_create"):  # A controller need not run Linux.
        return open(os.memfd_create("output"), "ab+", buffering=0)
    return tempfile.TemporaryFile()


def run(argv: Sequence[str], timeout: float | None = 60, env: Mapping[str, str] | None = None) -> Result:
    # Files, not pipes: a child that keeps a pipe open would keep us reading.
    with capture() as stdout, capture() as stderr:
        try:
            process = start(argv, stdout, stderr, env)
        except OSError as error:
            return Result(127, "", f"{argv[0]}: {error.strerror}")
        return Result(finish(process, timeout), _text(stdout), _text(stderr))


def finish(process: subprocess.Popen[bytes], timeout: float | None) -> int | None:
    """Return the exit status, or kill the program's group and return None."""
    try:
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):  # In uninterruptible sleep even SIGKILL waits.
            process.wait(0.2)
        return None


def stream(argv: Sequence[str], timeout: float) -> Iterator[bytes]:
    """Yield a program's output in pieces of whole lines, for output too large to hold. Raises TimeoutError."""
    deadline = time.monotonic() + timeout
    process = start(argv, subprocess.PIPE, subprocess.DEVNULL)
    pipe, rest = cast(IO[bytes], process.stdout), b""
    with suppress(OSError):
        fcntl.fcntl(pipe, SET_PIPE_SIZE, 1 << 20)
    try:
        while select.select([pipe], [], [], max(0, deadline - time.monotonic()))[0] and time.monotonic() < deadline:
            piece = os.read(pipe.fileno(), 1 << 20)
            if not piece:
                yield rest
                return
            lines, _newline, rest = (rest[-LONGEST_LINE:] + piece).rpartition(b"\n")
            yield lines
        raise TimeoutError(f"{argv[0]} did not finish in {timeout:g} s")
    finally:
        pipe.close()
        finish(process, 0.1)


def must(argv: Sequence[str], timeout: float | None = 60, env: Mapping[str, str] | None = None) -> str:
    result = run(argv, timeout, env)
    if not result.ok:
        if cause := disks.named_in(result.stderr, argv[0]):
            raise Refusal.of(cause)
        ending = f"did not finish in {timeout} s" if result.status is None else result.ending
        raise Refusal("command_failed", f"`{' '.join(argv)}` {ending}: {quote(result.stderr or result.stdout)}.")
    return result.stdout


def option(command: Sequence[str], *names: str) -> str | None:
    """Return an option's value from another program's command line."""
    words = [part for word in command for part in (word.split("=", 1) if word.startswith("-") else [word])]
    return next((value for name, value in zip(words, words[1:]) if name in names), None)


def _path() -> str:
    return f"{os.environ['PATH']}:{SYSTEM_PATH}" if os.environ.get("PATH") else SYSTEM_PATH


def _text(stream: IO[bytes]) -> str:
    stream.seek(0)
    return stream.read(min(os.fstat(stream.fileno()).st_size, LARGEST_OUTPUT)).decode(errors="replace")
