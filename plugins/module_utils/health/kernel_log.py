"""NVIDIA's lines in this boot's kernel log, read as a stream because a failing GPU can log gigabytes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..basics import commands

# The journal outlasts the kernel's ring buffer, but may be absent or trimmed, so both are read.
SOURCES = (["journalctl", "--dmesg", "--boot", "--output=cat", "--no-pager", "--quiet"], ["dmesg"])
PATIENCE = 30
MOST_KINDS = 500
# Each pattern starts with fixed text, which keeps the search fast, and matches just what tells two events apart.
XID = re.compile(rb"Xid \([^)\n]{7,40}\): (?:(?:154|14[4-9]|150),[^\n]{0,200}|\d{4,5}, [\w-]+|\d{1,3})")
NOTICES = (
    b"GPU has fallen off the bus",
    b"key is rejected",
    b"unsigned module is rejected",
    b"unsigned module loading is restricted",
    b"RmInitAdapter failed",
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
        self._seen: set[bytes] = set()

    def feed(self, pieces: Iterable[bytes]) -> None:
        for piece in pieces:
            fresh = set(XID.findall(piece)) - self._seen if len(self._seen) < MOST_KINDS else set()
            self._seen |= fresh
            starts = sorted(_find(piece, key) for key in fresh)
            self.log.xids += [_line(piece, start) for start in starts]
            for phrase in NOTICES:
                if phrase not in self._seen and (start := piece.find(phrase)) >= 0:
                    self._seen.add(phrase)
                    self.log.notices.append(_line(piece, start))


def _find(piece: bytes, key: bytes) -> int:
    # Xid 13 must not be found in Xid 137.
    found = re.search(re.escape(key) + rb"(?!\d)", piece)
    return found.start() if found else piece.find(key)


def _line(piece: bytes, position: int) -> str:
    line = piece[piece.rfind(b"\n", 0, position) + 1 : position + LONGEST_EXCERPT].partition(b"\n")[0]
    return re.sub(r"^\[[^\]]*\] ", "", line.decode(errors="replace"))
