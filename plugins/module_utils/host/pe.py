"""The section table of a PE file, such as a unified kernel image."""

from __future__ import annotations

import os
import struct
from typing import IO

DOS_HEADER, PE_HEADER, SECTION = map(struct.Struct, ("<2s58xI", "<4s2xH12xH2x", "<8sI8xI16x"))


def sections(stream: IO[bytes]) -> list[tuple[str, int, int]]:
    """Return each section's name, offset and size; none for another kind of file. Raises EOFError for a cut table."""
    try:
        magic, header = DOS_HEADER.unpack(stream.read(DOS_HEADER.size))
        if magic != b"MZ":
            return []
        stream.seek(header)
        magic, count, skip = PE_HEADER.unpack(stream.read(PE_HEADER.size))
    except struct.error:
        return []
    if magic != b"PE\0\0":
        return []
    stream.seek(skip, os.SEEK_CUR)
    if len(table := stream.read(SECTION.size * count)) < SECTION.size * count:
        raise EOFError
    rows = SECTION.iter_unpack(table)
    return [(name.rstrip(b"\0").decode(errors="replace"), offset, size) for name, size, offset in rows]
