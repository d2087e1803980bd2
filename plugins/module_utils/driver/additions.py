"""Adding libraries, or nvidia-smi, to the driver that runs. No file in use changes, so no job is hurt."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..basics import commands, disks, systemd, versions
from ..basics.codes.entry import WARNING
from ..basics.findings import Refusal, finding, some
from ..basics.outcome import Outcome
from ..host.services import Service
from ..packages import space
from ..packages.model import PackageSet
from ..toolkit import refresh
from .resolve import Resolver
from .sources import Source

ROOM = {"/usr": 700, **space.DRIVER_DOWNLOAD}


def lacking(driver: PackageSet, source: Source, libraries: Sequence[str]) -> list[list[str]]:
    """Return the names that each missing part may have."""
    parts = [part for library in libraries for part in source.libraries[library]]
    parts += [] if commands.which("nvidia-smi") else [source.smi]  # `ubuntu-drivers install --gpgpu` leaves it out.
    # An adopted driver may be of Ubuntu's desktop series.
    series = "-server" if any("-server" in name for name in driver.packages) else ""
    branch = versions.branch(driver.version)
    named = ([name.format(branch=branch).replace("-server", series) for name in part] for part in parts)
    return [names for names in named if not driver.packages.keys() & names]


def add(active: PackageSet, resolver: Resolver, outcome: Outcome, apply: bool) -> PackageSet:
    """Return the driver as it is afterwards. What cannot be added is a warning, since the driver works without it."""
    pinned, host = resolver.pinned, resolver.host
    parts = lacking(active, resolver.source, resolver.request.libraries)
    try:
        target = resolver.extended(active, parts) if parts else None
    except Refusal as refusal:
        evidence = f"{some(names[0] for names in parts)} cannot be added. {refusal.finding.evidence}"
        outcome.findings.append(replace(refusal.finding, evidence=evidence, severity=WARNING))
        return active
    if not target or not target.plan:
        return active
    new = {name: version for name, version in target.packages.items() if name not in active.packages}
    moved = [name for name in new if name in pinned.installed and pinned.installed[name].version != new[name]]
    if (upgrades := [*target.plan.before, *moved]) and (jobs := host.workload.gpu_jobs):
        evidence = f"Adding {some(new)} would upgrade {some(upgrades)}; GPU jobs: {some(jobs)}."
        outcome.findings.append(finding("change_deferred", evidence))
        return active
    disks.check(space.transaction() | ROOM)
    pinned.extend(target, resolver.catalogue, outcome, apply)
    # The spec lists the files that a container gets.
    if host.loaded and systemd.show(refresh.UNIT, "LoadState")["LoadState"] == "loaded":
        Service(refresh.UNIT, "").start(outcome, apply)
    return target
