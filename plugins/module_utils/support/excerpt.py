"""Fitting a log of any length into a size."""

from __future__ import annotations

from collections.abc import Iterable


class Excerpt:
    """Keeps whole lines from the start, where a storm of errors has its cause, and from the end."""

    def __init__(self, size: int) -> None:
        self._head_size, self._tail_size = size // 4, size - size // 4
        self._head, self._tail = bytearray(), bytearray()
        self._seen = 0

    def feed(self, pieces: Iterable[bytes]) -> None:
        for piece in pieces:
            self._seen += len(piece)
            room = self._head_size - len(self._head)
            self._head += piece[:room]
            self._tail += piece[room:]
            del self._tail[: -self._tail_size]

    @property
    def is_cut(self) -> bool:
        return self._seen > self._head_size + self._tail_size

    def text(self) -> str:
        if not self.is_cut:
            return (self._head + self._tail).decode(errors="replace")
        # Half a line could be a secret without the name that it is known by.
        head, tail = self._head[: self._head.rfind(b"\n") + 1], self._tail.partition(b"\n")[2]
        note = f"[{self._seen - len(head) - len(tail)} bytes are left out here]\n"
        return (head + note.encode() + tail).decode(errors="replace")
