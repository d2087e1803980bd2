"""Saving the evidence of an incident on the host, before a repair wipes it."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..basics import detach, entry, files, record
from ..basics.disks import MIB
from ..basics.findings import Finding, Refusal, finding
from ..basics.record import Record
from ..host.observation import Observation
from . import sources
from .model import Gap, Limits
from .packing import Packer

WORKERS = Path("/run/baremetal-gpu-evidence")
"""A file for each incident of this boot, which its worker keeps locked. It holds why nothing was saved, if so."""
INDEX = "incident.json"
LIMITS = Limits(32 * MIB, 300)
GRACE = 60
"""How much longer a worker is waited for. After that it is stuck in the kernel, and only the repair can free it."""
KEPT = 6
SHARE_OF_FREE_SPACE = 20
"""A disk that the evidence filled would stop the jobs, and the record of the repair."""


@dataclass(frozen=True)
class Incident:
    id: str
    saved: int
    boot_id: str
    findings: list[Finding] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    finished: bool = False


@dataclass(frozen=True)
class Progress:
    under_way: bool
    warnings: list[Finding] = field(default_factory=list)


def save(incident_id: str, findings: list[Finding], host: Observation) -> Progress:
    """Start saving, unless that was begun before, even on another boot. Call it under the host's lock."""
    key = hashlib.sha256(incident_id.encode()).hexdigest()[:16]
    try:
        if (WORKERS / key).exists():
            return _progress(WORKERS / key)
        if any(folder().glob(f"*-{key}")):  # If collecting brought the host down, it would do so again.
            return Progress(False)
        WORKERS.mkdir(mode=0o700, exist_ok=True)
        with open(WORKERS / key, "wb", buffering=0) as note:
            fcntl.flock(note, fcntl.LOCK_EX)

            def work() -> None:
                detach.close_all_but(note.fileno())
                incident = Incident(incident_id, int(time.time()), host.system.boot_id, findings)
                if cause := entry.cause_of_failure(lambda: _collect(incident, key, host)):
                    note.write(cause.evidence.encode())

            detach.detach(work)
    except OSError as error:
        return _given_up(f"{error}.")
    return Progress(True)


def folder() -> Path:
    return record.PATH.parent / "evidence"


def saved() -> list[Path]:
    """Return each incident's folder, oldest first."""
    return sorted(folder().glob("[0-9]*-*"))


def incident_in(place: Path) -> Incident | None:
    with suppress(Refusal, OSError):
        return Record(place / INDEX).get("incident", Incident)
    return None


def _progress(path: Path) -> Progress:
    with open(path, "rb") as note:
        try:
            fcntl.flock(note, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            if abs(time.time() - path.stat().st_mtime) < LIMITS.seconds + GRACE:
                return Progress(True)
            return _given_up(f"Saving has not ended after {LIMITS.seconds + GRACE:g} s.")
        cause = note.read().decode(errors="replace")
    return _given_up(cause) if cause else Progress(False)


def _given_up(cause: str) -> Progress:
    return Progress(False, [finding("evidence_not_saved", cause)])


def _collect(incident: Incident, key: str, host: Observation) -> None:
    os.nice(10)
    earlier = saved()
    for old in earlier[: 1 - KEPT]:
        shutil.rmtree(old)
    # Numbered, since a clock can be set back.
    number = int(earlier[-1].name.partition("-")[0]) + 1 if earlier else 1
    place = folder() / f"{number:06}-{key}"
    files.make_folder(folder().parent)
    folder().mkdir(mode=0o700, exist_ok=True)
    place.mkdir(mode=0o700)
    index = Record(place / INDEX, 0o600)
    index.put("incident", incident)
    free = shutil.disk_usage(place).free
    packer = Packer(min(LIMITS.size, free // SHARE_OF_FREE_SPACE))
    busy, hang = sources.is_busy(host), sources.hang_among(incident.findings)
    for item in sources.read(LIMITS, [gpu.address for gpu in host.gpus], busy, hang):
        if packed := packer.pack(item):  # Each is on the disk before the next is asked for, which may hang the host.
            files.replace(place / f"{item.name}.gz", packed.decode(errors="surrogateescape"), 0o600)
    index.put("incident", replace(incident, gaps=packer.gaps, finished=True))
    if packer.overflowed and free // SHARE_OF_FREE_SPACE < LIMITS.size:
        raise Refusal("disk_full", f"{folder()} has only {free // MIB} MiB free, so some of it was left out.")
