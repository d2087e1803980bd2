"""Unpacking modules and initramfs images with the programs that packed them."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

from ..basics import commands

# The formats of the kernel's lib/decompress.c. Python has no zstd or lz4.
PROGRAMS = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\xfd7zXZ\0": "xz",
    b"\x5d\0\0": "xz",
    b"BZh": "bzip2",
    b"\x02\x21\x4c\x18": "lz4",
    b"\x89LZO": "lzop",
}
SECONDS = 300
TIMED_OUT, NOT_INSTALLED = 124, 127


class Unreadable(Exception):
    """Nothing is known about the content. The message says why."""


class Corrupt(Exception):
    """The program has found fault with the data."""


def program_for(start: bytes) -> str | None:
    return next((program for magic, program in PROGRAMS.items() if start.startswith(magic)), None)


@contextmanager
def unpacking(program: str, source: IO[bytes], offset: int) -> Iterator[IO[bytes]]:
    """Give what a file holds from this offset on. The caller reads it to its end."""
    os.lseek(source.fileno(), offset, os.SEEK_SET)
    argv = ["timeout", str(SECONDS), program, "-dc"]
    process = commands.start(argv, subprocess.PIPE, subprocess.DEVNULL, stdin=source)
    try:
        with cast(IO[bytes], process.stdout) as stream:
            yield stream
    finally:
        status = commands.finish(process, 10)
        if status in (None, TIMED_OUT, NOT_INSTALLED):
            raise Unreadable(f"{program} {'is not installed' if status == NOT_INSTALLED else 'does not finish'}")
    if status:
        raise Corrupt(f"{program} exits {status}")


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as source:
        if not (program := program_for(source.read(8))):
            source.seek(0)
            return source.readall()
        with unpacking(program, source, 0) as stream:
            return stream.read()
