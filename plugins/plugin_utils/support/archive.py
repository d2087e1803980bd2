"""One host's archive on the controller. Files pass through a disk, since many hosts' are written at once."""

from __future__ import annotations

import gzip
import hashlib
import io
import json
import os
import re
import tarfile
import tempfile
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ...module_utils.basics import serial
from ...module_utils.basics.disks import MIB
from ...module_utils.support.model import BUG_REPORT, Gap, Item
from ...module_utils.support.packing import Packer
from ...module_utils.support.redaction import BLANK, redact, redact_data

SUFFIX = ".tar.gz"
LONGEST_HOST_NAME = 100
LARGEST_FILE = 80 * MIB
SHORTEST_SECRET = 8
"""Blanking a shorter one, such as "nvidia", would ruin the logs and so give it away."""
PLAIN_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)


def path_for(folder: str, host_name: str, now: float) -> Path:
    """An inventory name can hold anything. One that had to be changed gets a digest, so that no two collide."""
    plain = re.sub(r"[^A-Za-z0-9._-]", "_", host_name)[:LONGEST_HOST_NAME]
    if plain != host_name:
        plain += "-" + hashlib.sha256(host_name.encode(errors="surrogateescape")).hexdigest()[:8]
    return Path(folder, f"gpu-support-{plain}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(now))}{SUFFIX}")


class Archive:
    def __init__(self, tar: tarfile.TarFile, path: Path, size: int, secrets: Sequence[str]) -> None:
        self._tar, self._path = tar, path
        self._secrets = sorted((each.encode() for each in secrets if len(each) >= SHORTEST_SECRET), key=len)[::-1]
        self._packer = Packer(size)
        self.gaps = self._packer.gaps

    def scratch(self) -> IO[bytes]:
        return tempfile.TemporaryFile(dir=self._path.parent)

    def add(self, item: Item) -> None:
        """Add a log, if it fits."""
        if packed := self._packer.pack(item):
            self._add(item.name, io.BytesIO(gzip.decompress(packed)))

    def add_text(self, name: str, text: str) -> None:
        self._add(name, io.BytesIO(redact(text).encode(errors="replace")))

    def add_data(self, name: str, data: object) -> None:
        self._add(name, io.BytesIO(json.dumps(redact_data(serial.dump(data)), indent=2).encode() + b"\n"))

    def unpack(self, parcel: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
        """Add the host's files, and yield each for reading. They come without secrets, and within their size."""
        parcel.seek(0)
        try:
            with tarfile.open(fileobj=parcel, mode="r:") as tar:
                for member in tar:
                    yield from self._unpack_one(tar, member)
        except tarfile.TarError:
            self.gaps.append(Gap("the host's further files", "They did not arrive whole."))

    def _unpack_one(self, tar: tarfile.TarFile, member: tarfile.TarInfo) -> Iterator[tuple[str, IO[bytes]]]:
        packed = tar.extractfile(member) if member.isfile() and PLAIN_NAME.fullmatch(member.name) else None
        if not packed:
            self.gaps.append(Gap(ascii(member.name), "It is no plain file of the bundle."))
            return
        self._packer.room -= member.size
        try:
            with gzip.open(packed) as stream:
                self._add(member.name, stream)  # type: ignore[arg-type]
                stream.seek(0)
                yield member.name, stream  # type: ignore[misc]
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            self.gaps.append(Gap(member.name, f"It is damaged: {error}."))

    def _add(self, name: str, stream: IO[bytes]) -> None:
        is_report = Path(name).name == BUG_REPORT  # NVIDIA asks for this one by its compressed name.
        with self.scratch() as copy:
            target = gzip.GzipFile("", "wb", 6, copy) if is_report else copy
            while piece := stream.read(MIB) + stream.readline(MIB):
                if target.tell() > LARGEST_FILE:
                    raise EOFError("it is larger than a host sends")
                for secret in self._secrets:
                    piece = piece.replace(secret, BLANK.encode())
                target.write(piece)
            if is_report:
                target.close()
            member = tarfile.TarInfo(f"{self._path.name.removesuffix(SUFFIX)}/{name}{'.gz' * is_report}")
            member.size, member.mode, member.mtime = copy.tell(), 0o600, int(time.time())
            copy.seek(0)
            self._tar.addfile(member, copy)


@contextmanager
def writing(path: Path, size: int, secrets: Sequence[str]) -> Iterator[Archive]:
    """The archive has its name only once it is whole, and only its owner can ever read it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=".gpu-support-", suffix=".tmp")
    try:
        with (
            open(descriptor, "wb") as stream,
            gzip.GzipFile("", "wb", 6, stream) as packed,
            tarfile.open(fileobj=packed, mode="w") as tar,
        ):
            yield Archive(tar, path, size, secrets)
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)
