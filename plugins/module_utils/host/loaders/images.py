"""Reading a kernel's release from its file, and the sections of a unified kernel image (UKI)."""

from __future__ import annotations

import os
import re
import struct
from contextlib import suppress
from typing import IO

from .. import pe
from . import disk

LONGEST_SECTION = 1 << 16


def release(path: str) -> str:
    """Go by the content where it tells, as on x86, and otherwise by the name."""
    with suppress(OSError, EOFError, struct.error), disk.at(path).open("rb") as stream:
        table = _sections(stream)
        if ".uname" in table:
            return _text(stream, *table[".uname"]).strip()
        start = table.get(".linux", (0, 0))[0]
        stream.seek(start + 0x202)
        magic, offset = struct.unpack("<4s8xH", stream.read(14))
        if magic == b"HdrS" and (found := re.match(r"\d+\.\d+\S*", _text(stream, start + 0x200 + offset, 128))):
            return found[0]
    named = re.search(r"/(?:vmlinu[xz]-(\d+\.\d[^/]*)|(\d+\.\d[^/]*)/linux)$", os.path.realpath(disk.at(path)))
    return named[1] or named[2] if named else ""


def unified(path: str) -> dict[str, str]:
    """Return a UKI's .osrel and .cmdline, of its first profile; nothing for any other file."""
    with suppress(OSError, EOFError), disk.at(path).open("rb") as stream:
        table = _sections(stream)
        if ".linux" in table:
            return {name: _text(stream, *table.get(name, (0, 0))).strip() for name in (".osrel", ".cmdline")}
    return {}


def _sections(stream: IO[bytes]) -> dict[str, tuple[int, int]]:
    """Return the offset and size of each section of the first profile."""
    table: dict[str, tuple[int, int]] = {}
    for section, offset, size in pe.sections(stream):
        if section == ".profile" and section in table:
            break
        table[section] = offset, size
    return table


def _text(stream: IO[bytes], offset: int, size: int) -> str:
    stream.seek(offset)
    return stream.read(min(size, LONGEST_SECTION)).partition(b"\0")[0].decode(errors="replace")
