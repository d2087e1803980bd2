"""Downloading a host's update while it still serves, and checking it before the cordon."""

from __future__ import annotations

import hashlib
import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..basics import disks, files, serial
from ..basics.findings import Finding, Refusal
from ..basics.record import Record
from ..driver import dkms, signing
from ..host.observation import Observation
from ..maintenance import operation
from ..packages import cache, managers, moves, space
from . import model
from .apt_updates import AptUpdater
from .dnf_updates import DnfUpdater
from .model import Update, UpdatePolicy, Updater, Updates
from .planning import Planner

FOLDER = cache.ROOT / "updates"
RESTAGE = "Run rollout.yml again, which plans and downloads the update afresh."


def updater_for(host: Observation, folder: Path | None = None) -> Updater:
    kind = AptUpdater if managers.for_system(host.system).suffix == AptUpdater.suffix else DnfUpdater
    return kind(folder or FOLDER)


def serve(options: dict[str, Any], host: Observation, record: Record, apply: bool) -> dict[str, Any]:
    policy, stored = serial.load(UpdatePolicy, options["policy"]), model.recorded(record)
    request = _digest(json.dumps([options[each] for each in ("policy", "versions", "failed")], sort_keys=True).encode())
    current = operation.current(record)
    if current and current.is_in_maintenance and current.updates:  # Only its maintenance may touch its packages.
        return _result(stored.staged or Update())
    # The mirror may have moved on, and only these files still have the rollout's versions.
    if stored.staged and options["versions"] is not None and stored.request == request and _is_whole(stored, host):
        return _result(stored.staged)

    def planner(folder: Path) -> Planner:
        updater = updater_for(host, folder)
        return Planner(updater, policy, record, host.system.kernel, options["versions"], options["failed"])

    if not (apply and options["download"]):
        with tempfile.TemporaryDirectory(prefix="baremetal-gpu-") as scratch:
            trial = planner(Path(scratch))
            return _result(trial.plan() if policy.is_on else Update(), trial.findings)
    drop(record)
    if not policy.is_on:
        return _result(Update(), changed=bool(stored.staged))
    files.make_folder(FOLDER)
    real = planner(FOLDER)
    try:
        if (update := real.plan()).has_work:
            _admit_module(update, host, record)
            _download(real.updater, update, record, request)
    finally:
        if not model.recorded(record).staged:
            drop(record)
    return _result(update, real.findings, changed=update.has_work or bool(stored.staged))


def check(host: Observation, record: Record) -> None:
    """Refuse an update that the host has no longer the room, the files or the packages for."""
    stored = model.recorded(record)
    if not stored.staged:
        return
    if not _is_whole(stored, host):
        raise Refusal("package_damaged", f"The files in {FOLDER} are not as they were downloaded.", remedy=RESTAGE)
    updater = updater_for(host)
    _admit_module(stored.staged, host, record)
    disks.check(_room(stored.staged, updater))
    try:
        updater.check(stored.staged)
    except Refusal as refusal:
        cause = refusal.finding
        raise Refusal(cause.code, cause.evidence, remedy=RESTAGE if cause.code == "package_conflict" else "") from None


def drop(record: Record) -> None:
    model.save(record, replace(model.recorded(record), staged=None, request="", files="", partial=False))
    shutil.rmtree(FOLDER, ignore_errors=True)


def _admit_module(update: Update, host: Observation, record: Record) -> None:
    """DKMS will sign the new kernel's module with the key that it has now."""
    sets = moves.recorded(record, "driver")
    if update.kernel and (driver := sets.staged or sets.active) and dkms.is_used_by(driver):
        signing.require_accepted(driver, host.system, host.system.kernel, builds=True)


def _download(updater: Updater, update: Update, record: Record, request: str) -> None:
    if update.packages:
        updater.download(update)
    disks.check(_room(update, updater))
    model.save(record, replace(model.recorded(record), staged=update, request=request, files=_files(updater)))


def _room(update: Update, updater: Updater) -> dict[str, int]:
    needs = space.driver(builds=True) if update.kernel else space.transaction()
    # A package unpacks to about three times its size, beside the files that it replaces.
    needs["/usr"] = 100 + 3 * sum(each.stat().st_size for each in _archives(updater)) // disks.MIB
    if update.kernel and update.packages:
        needs["/boot"] += 32
    return needs


def _archives(updater: Updater) -> list[Path]:
    return sorted(FOLDER.rglob(f"*{updater.suffix}"))


def _files(updater: Updater) -> str:
    return _digest(" ".join(map(cache.digest, _archives(updater))).encode())


def _is_whole(stored: Updates, host: Observation) -> bool:
    return FOLDER.is_dir() and stored.files == _files(updater_for(host))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _result(update: Update, findings: list[Finding] | None = None, changed: bool = False) -> dict[str, Any]:
    return dict(serial.dump({"changed": changed, "update": update, "findings": findings or []}))
