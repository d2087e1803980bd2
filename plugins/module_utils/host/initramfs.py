"""What initramfs images hold, read as the kernel unpacks them: cpio archives, of which the last may be compressed."""

from __future__ import annotations

import io
import os
import posixpath
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO

from ..basics import commands
from . import compression, pe
from .compression import Corrupt, Unreadable

MAGICS = (b"070701", b"070702")
HEADER, PIECE, LONGEST_NAME, MOST_LINKS = 110, 1 << 20, 4096, 8
BOOTCONFIG = b"#BOOTCONFIG\n"


class Damaged(Exception):
    """The kernel could not unpack the image. The message says why."""


@dataclass
class Contents:
    """The file system that a boot's images add up to. Paths have no leading slash."""

    keep: Callable[[str], bool]
    """Tells which files' bytes are wanted."""
    names: set[str] = field(default_factory=set)
    files: dict[str, bytes] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)

    def text(self, name: str) -> str:
        for _step in range(MOST_LINKS):
            if name in self.links:
                name = _normal(posixpath.join("/", posixpath.dirname(name), self.links[name]))
        return self.files.get(name, b"").decode(errors="replace")

    def add_image(self, path: str) -> None:
        """Raises Damaged, or Unreadable."""
        with open(path, "rb") as image:
            self._add(image)

    def add_unified_image(self, path: str) -> None:
        """Add the initramfs that is inside a kernel's file, if that is a unified kernel image."""
        with open(path, "rb") as image:
            if not (section := _section(image, ".initrd")):
                return
            # On its own, so that the sections after it are not taken for part of it.
            with commands.capture() as copy:
                copy.write(section)
                with open(copy.fileno(), "rb", closefd=False) as reader:
                    reader.seek(0)
                    self._add(reader)

    def _add(self, image: io.BufferedReader) -> None:
        if not (rest := self._add_archives(image)):
            return
        if not (program := compression.program_for(rest)):
            if _has_bootconfig(image):
                return
            raise Damaged("is no initramfs, or has foreign data in it")
        try:
            with compression.unpacking(program, image, image.tell() - len(rest)) as stream:
                before = len(self.names)
                if self._add_archives(stream):
                    raise Damaged("has data that is no cpio archive")
        except Corrupt as error:
            if len(self.names) == before:
                raise Damaged(f"cannot be unpacked: {error}") from error
            if not _has_bootconfig(image):  # The archives are whole. What follows may be more, or a bad checksum.
                raise Unreadable(f"{error} at its end") from error

    def _add_archives(self, stream: IO[bytes]) -> bytes:
        """Read archives for as long as they follow each other, and return the first bytes of what comes next."""
        while True:
            while (start := stream.read(1)) == b"\0":
                pass
            start += stream.read(5)
            if start not in MAGICS:
                return start
            self._add_archive(stream, start)

    def _add_archive(self, stream: IO[bytes], start: bytes) -> None:
        hard_links: dict[int, list[str]] = {}
        while True:
            header, start = start + _take(stream, HEADER - len(start)), b""
            try:
                numbers = [int(header[at : at + 8], 16) for at in range(6, HEADER, 8)]
            except ValueError:
                numbers = []
            if header[:6] not in MAGICS or not numbers or min(numbers) < 0 or numbers[11] > LONGEST_NAME:
                raise Damaged("has a broken cpio header")
            inode, mode, _user, _group, link_count, _time, size, *_devices, name_size, _checksum = numbers
            name = _normal(os.fsdecode(_take(stream, name_size).rstrip(b"\0")))
            _take(stream, -(HEADER + name_size) % 4)
            if name == "TRAILER!!!":
                return
            # Of a file's hard links, one has the data.
            same = hard_links.setdefault(inode, []) if stat.S_ISREG(mode) and link_count > 1 else []
            same.append(name)
            wanted = [each for each in same if self.keep(each)]
            data = _take(stream, size, keep=bool(wanted) or stat.S_ISLNK(mode))
            _take(stream, -size % 4)
            self.names.add(name)
            self.links.pop(name, None)
            if stat.S_ISLNK(mode):
                self.links[name] = os.fsdecode(data.rstrip(b"\0"))
            elif size or len(same) == 1:
                self.files.update(dict.fromkeys(wanted, data))
            elif name in wanted:
                self.files[name] = self.files.get(wanted[0], b"")


def _take(stream: IO[bytes], size: int, keep: bool = True) -> bytes:
    pieces = []
    while size:
        if not (piece := stream.read(min(size, PIECE))):
            raise Damaged("is cut short")
        size -= len(piece)
        pieces += [piece] if keep else []
    return b"".join(pieces)


def _normal(name: str) -> str:
    return posixpath.normpath(name).lstrip("/")


def _has_bootconfig(image: IO[bytes]) -> bool:
    """The kernel cuts these settings off the end before it unpacks the rest."""
    size = os.fstat(image.fileno()).st_size
    return BOOTCONFIG in os.pread(image.fileno(), 16, max(0, size - 16))


def _section(image: IO[bytes], name: str) -> bytes:
    try:
        table = pe.sections(image)
    except EOFError:
        raise Damaged("is cut short") from None
    for title, offset, size in table:
        if title == name:
            image.seek(offset)
            return _take(image, size)
    return b""
