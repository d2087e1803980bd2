"""The host's part of a bundle: a tar of compressed files, which the controller takes in pieces."""

from __future__ import annotations

import base64
import io
import os
import shutil
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..basics import commands, detach
from ..basics.disks import MIB
from . import bug_report, evidence, sources
from .evidence import Incident
from .model import Gap, Limits
from .packing import Packer

PIECE = 4 * MIB
"""Ansible holds several copies of a module's result, in each of its forks."""
SPOOL = Path(bug_report.SCRATCH)
PREFIX = "baremetal-gpu-bundle."
ABANDONED_AFTER = 300


@dataclass(frozen=True)
class Piece:
    data: str
    rest: str = ""
    """The name under which the rest waits, if there is more."""
    gaps: list[Gap] = field(default_factory=list)
    incidents: dict[str, Incident] = field(default_factory=dict)
    """The saved evidence, by its folder in the bundle. The latest is first."""


def collect(limits: Limits, gpus: list[str], busy: bool, hang: str) -> Piece:
    os.nice(10)
    packer = Packer(min(limits.size, max(PIECE // 2, shutil.disk_usage(SPOOL).free // 2)))
    incidents: dict[str, Incident] = {}
    with commands.capture() as whole:
        with tarfile.open(fileobj=whole, mode="w|") as tar:
            fresh = ((each.name, packer.pack(each)) for each in sources.read(limits, gpus, busy, hang))
            for part in (fresh, _saved(packer, incidents)):
                for name, packed in part:
                    if packed:
                        member = tarfile.TarInfo(name)
                        member.size = len(packed)
                        tar.addfile(member, io.BytesIO(packed))
        whole.seek(0)
        first = Piece(base64.b64encode(whole.read(PIECE)).decode(), "", packer.gaps, incidents)
        if os.fstat(whole.fileno()).st_size <= PIECE:
            return first
        descriptor, path = tempfile.mkstemp(prefix=PREFIX, dir=SPOOL)
        detach.detach(lambda: _remove_if_abandoned(Path(path)))
        with open(descriptor, "wb") as rest:
            shutil.copyfileobj(whole, rest)
    return replace(first, rest=Path(path).name.removeprefix(PREFIX))


def fetch(rest: str, number: int) -> Piece:
    """Return a piece after the first, counted from 0. Taking the last one removes them all."""
    path = SPOOL / Path(PREFIX + rest).name
    with open(path, "rb") as stream:
        os.utime(path)
        stream.seek(number * PIECE)
        data, has_more = stream.read(PIECE), bool(stream.read(1))
    if not has_more:
        path.unlink()
    return Piece(base64.b64encode(data).decode(), rest if has_more else "")


def _saved(packer: Packer, incidents: dict[str, Incident]) -> Iterator[tuple[str, bytes | None]]:
    for place in reversed(evidence.saved()):
        folder = f"evidence/{place.name.partition('-')[0]}"
        if incident := evidence.incident_in(place):
            incidents[folder] = incident
        for path in sorted(place.rglob("*.gz")):
            name = f"{folder}/{path.relative_to(place).with_suffix('')}"
            try:
                yield name, path.read_bytes() if packer.admits(name, path.stat().st_size) else None
            except OSError as error:
                packer.gaps.append(Gap(name, f"{error}."))


def _remove_if_abandoned(path: Path) -> None:
    """The controller may be killed before it has taken all."""
    detach.close_all_but(-1)
    with suppress(FileNotFoundError):
        while abs(time.time() - path.stat().st_mtime) < ABANDONED_AFTER:
            time.sleep(0.5)
        path.unlink()
