"""Installing, holding and removing DCGM. Its service is left off: the Operator's exporter has an engine of its own."""

from __future__ import annotations

from typing import Any

from ..basics import commands, disks, systemd
from ..basics.findings import finding, some
from ..basics.outcome import Outcome
from ..basics.record import Record
from ..driver import sources
from ..host.observation import Observation
from ..packages import cache, managers, moves, space
from ..packages.model import Catalogue, PackageSet
from ..packages.moves import Move
from ..packages.options import Mirror
from ..packages.pinned import Pinned
from . import choice

COMPONENT, UNIT = "dcgm", "nvidia-dcgm.service"
# The tests' packages bring CUDA's libraries along.
ROOM = {"/usr": 2000, str(cache.ROOT): 1000}


def ensure(mirror: Mirror, host: Observation, record: Record, apply: bool) -> dict[str, Any]:
    pinned, outcome = Pinned(COMPONENT, managers.for_system(host.system), record), Outcome()
    driver = moves.recorded(record, "driver")
    if not pinned.sets.held and pinned.installed.keys() & {choice.CORE, choice.VERSION_3}:
        return outcome.result()  # Someone else's DCGM stays theirs.
    if not (drivers := [each for each in (driver.active, driver.staged) if each]):
        if apply:
            outcome.findings.append(finding("change_deferred", "DCGM waits for the host's driver."))
        else:  # The same run may be about to install it.
            outcome.changes.append("install dcgm, once the host has its driver")
        return outcome.result()
    names = choice.packages(drivers, host.own_gpus)
    # A package with a unit makes systemd reload, which can take the GPUs from a container.
    jobs = host.workload.gpu_jobs
    decision = moves.decide(
        pinned.sets, pinned.installed, lambda each: each.packages.keys() >= set(names), lambda _known: not jobs
    )
    if decision.move is Move.STAGE:
        outcome.findings.append(finding("change_deferred", f"DCGM is still to be installed; GPU jobs: {some(jobs)}."))
        return outcome.result()
    repository = sources.repository(host.system, sources.named(host.system, sources.NVIDIA), mirror)
    with pinned.manager.catalogue("driver", repository, mirror.access) as catalogue:
        target = decision.known if decision.move is Move.KEEP else None
        if not target:
            disks.check(space.transaction() | ROOM)
            target = _resolve(names, pinned, catalogue)
        # The repository is only read, so a host with its distribution's driver gets no new source.
        pinned.carry_out(decision.move, target, catalogue, outcome, apply, adds_source=False)
    return outcome.result()


def remove(host: Observation, record: Record, outcome: Outcome, apply: bool) -> None:
    if not moves.recorded(record, COMPONENT).held:
        return
    if apply:  # The package has no script for this, and an engine would keep the driver's module loaded.
        systemd.stop(UNIT)
        commands.run(["systemctl", "--no-reload", "disable", UNIT])
    Pinned(COMPONENT, managers.for_system(host.system), record).remove(outcome, apply)


def _resolve(names: list[str], pinned: Pinned, catalogue: Catalogue) -> PackageSet:
    present = pinned.sets.active.version if pinned.sets.active else ""
    pins = dict.fromkeys(names, choice.version(names, catalogue.builds(), present))
    replaced = pinned.removing(PackageSet(pins[choice.CORE], pins, pins))
    return choice.planned(pins, catalogue.simulate(names, pins, replaced), pinned.installed, replaced)
