"""Turning what was collected into compressed files without secrets, within a size."""

from __future__ import annotations

import gzip

from .model import Gap, Item
from .redaction import redact

NO_ROOM = "It does not fit in the size limit."


class Packer:
    def __init__(self, size: int) -> None:
        self.room = size
        self.gaps: list[Gap] = []
        self.overflowed = False

    def pack(self, item: Item) -> bytes | None:
        packed = gzip.compress(redact(item.text).encode(errors="replace"), 6) if item.text else None
        if packed and not self.admits(item.name, len(packed)):
            return None
        if item.problem:
            self.gaps.append(Gap(item.name, redact(item.problem)))
        return packed

    def admits(self, name: str, size: int) -> bool:
        if size > self.room:
            self.gaps.append(Gap(name, NO_ROOM))
            self.overflowed = True
            return False
        self.room -= size
        return True
