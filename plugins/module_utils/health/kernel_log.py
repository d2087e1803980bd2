"""NVIDIA's lines in this boot's kernel log, read as a stream because a failing GPU can log gigabytes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..basics import commands

# The journal outlasts the kernel's ring buffer, but may be absent or trimmed, so both are read.
SOURCES = (["journalctl", "--dmesg", "--boot", "--output=cat", "--no-pager", "--quiet"], ["dmesg"])
PATIENCE = 30
MOST_KINDS = 200
# The group is just what tells two events apart.
XID_START = rb"Xid \("
XID_REST = rb"([^)\n]{7,40}\): (?:(?:154,[^\n]{0,90}|(?:14[4-9]|150),[^\n]{0,80}?[Ff]atal)|\d{4,5}, [\w-]+|\d{1,3}))"
NOTICES = (
    b"GPU has fallen off the bus",
    b" is rejected",
    b"unsigned module loading is restricted",
)
LONGEST_EXCERPT = 400


@dataclass
class Log:
    xids: list[str] = field(default_factory=list)
    """The first line of each kind of Xid or SXid on each device."""
    notices: list[str] = field(default_factory=list)
    problem: str = ""

    def notice(self, *phrases: str) -> str | None:
        return next((line for line in self.notices if any(phrase in line for phrase in phrases)), None)


def read() -> Log:
    reader = Reader()
    for argv in SOURCES:
        try:
            reader.feed(commands.stream(argv, PATIENCE))
        except TimeoutError as error:
            reader.log.problem = str(error)
        except OSError:
            continue  # The host lacks this program.
    return reader.log


class Reader:
    def __init__(self) -> None:
        self.log = Log()
        self._kinds: list[bytes] = []
        self._new_xid = re.compile(XID_START + XID_REST)
        self._awaited = list(NOTICES)

    def feed(self, pieces: Iterable[bytes]) -> None:
        for piece in pieces:
            position = piece.find(b"Xid (")  # Much faster than the pattern, and most pieces have none.
            while position >= 0 and len(self._kinds) < MOST_KINDS and (found := self._new_xid.search(piece, position)):
                self.log.xids.append(_line(piece, found.start()))
                # Teaching the pattern to pass over repeats keeps a storm of them out of Python.
                self._kinds.append(re.escape(found[1]))
                self._new_xid = re.compile(XID_START + rb"(?!(?:%b)(?!\d))" % b"|".join(self._kinds) + XID_REST)
                position = found.end()
            for phrase in [each for each in self._awaited if each in piece]:
                self._awaited.remove(phrase)
                self.log.notices.append(_line(piece, piece.find(phrase)))


def _line(piece: bytes, position: int) -> str:
    line = piece[piece.rfind(b"\n", 0, position) + 1 : position + LONGEST_EXCERPT].partition(b"\n")[0]
    return re.sub(r"^\[[^\]]*\] ", "", line.decode(errors="replace"))
