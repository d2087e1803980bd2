"""Judging what the collection itself relies on: the disks, its record, and its latest change of packages."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..basics import disks, record
from ..basics.codes.entry import FATAL, WARNING
from ..basics.findings import Finding, finding, some
from ..driver import dkms
from ..host.observation import Observation
from ..packages import managers, moves

# Not /usr or /etc, which some systems keep read-only on purpose.
STATE = (str(record.PATH.parent), "/var/log", "/tmp")


def storage() -> Iterator[Finding]:
    if found := disks.read_only(STATE):
        yield found
    elif found := disks.exhausted(dict.fromkeys(STATE, 1)):
        yield replace(found, severity=WARNING)


def packages(host: Observation) -> Iterator[Finding]:
    is_changing = record.is_locked()  # First: if the lock is free, whatever held it has written its result.
    stored = record.Record()
    for component in ("driver", "toolkit"):
        sets = moves.recorded(stored, component)
        if sets.installing and not is_changing:
            yield _unfinished(component, sets.installing.version, sets, host)
    if stored.damage:
        yield stored.damage


def _unfinished(component: str, version: str, sets: moves.Sets, host: Observation) -> Finding:
    installed = managers.for_system(host.system).installed()
    ours = {name for each in (sets.active, sets.installing) if each for name in each.packages}
    half = sorted(name for name in ours if name in installed and not installed[name].complete)
    whole = next((each for each in (sets.active, sets.installing) if each and moves.is_intact(each, installed)), None)
    harm = [f"Half installed: {some(half)}."] if half else [] if whole else ["Its packages are not of one version."]
    if component == "driver" and whole and dkms.lacking(whole, [host.system.kernel]):
        harm.append(f"Kernel {host.system.kernel} has no module of it.")
    evidence = " ".join([f"The change to {component} {version} was neither finished nor undone.", *harm])
    return finding("change_unfinished", evidence, severity=FATAL if harm else WARNING)
