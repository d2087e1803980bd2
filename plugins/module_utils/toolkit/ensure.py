"""Bringing a host to the requested container toolkit, with a CDI spec that is made afresh at each boot."""

from __future__ import annotations

from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from typing import Any

from ..basics import disks, versions
from ..basics.findings import Refusal, finding, some
from ..basics.outcome import Outcome
from ..basics.record import Record
from ..basics.versions import VersionRequest
from ..host.observation import Observation
from ..host.system import System
from ..packages import managers, moves, options, space
from ..packages.model import Catalogue, PackageSet, Repository
from ..packages.moves import Move
from ..packages.options import Mirror
from ..packages.pinned import Pinned
from . import adoption, refresh, runtime_settings
from .adoption import FIRST_WITH_CDI_REFRESH, PACKAGES, release

DEFAULT_VERSION = "1.20.0"
NVIDIA_REPOSITORY = "https://nvidia.github.io/libnvidia-container"
NVIDIA_FINGERPRINT = "C95B321B61E88C1809C4F759DDCAE044F796ECB0"
DEBIAN_MACHINES = {"x86_64": "amd64", "aarch64": "arm64"}
ARGUMENTS: dict[str, Any] = {
    "version": {"type": "raw"},
    "settings": {"type": "dict", "default": {}},
    "trust_visible_devices": {"type": "bool"},
    "stage": {"type": "bool", "default": False},
    "keep_newer": {"type": "bool", "default": False},
    **options.ARGUMENTS,
}


@dataclass(frozen=True)
class Request:
    version: VersionRequest
    mirror: Mirror
    settings: dict[str, str]
    stage: bool = False
    keep_newer: bool = False

    @classmethod
    def from_options(cls, given: dict[str, Any]) -> Request:
        trust = given["trust_visible_devices"]
        settings = ({} if trust is None else {runtime_settings.TRUST_VARIABLE: trust}) | given["settings"]
        return cls(
            VersionRequest(toolkit_version("version", given["version"])),
            Mirror.from_options(given),
            runtime_settings.parse("settings", settings),
            given["stage"],
            given["keep_newer"],
        )

    @property
    def is_minimum(self) -> bool:
        """Whether the version is the collection's choice, which is no reason to downgrade a host."""
        return self.keep_newer or not self.version.text


def toolkit_version(name: str, value: object) -> str:
    version = versions.three_part_version(name, value, DEFAULT_VERSION)
    if version and versions.numbers(version) < FIRST_WITH_CDI_REFRESH:
        raise Refusal(
            "invalid_setting",
            f"{name} is {version}, which cannot refresh the CDI spec at boot.",
            remedy="Choose 1.18.0 or later; 1.19.1 is the first without a known container escape.",
        )
    return version


def ensure(request: Request, host: Observation, record: Record, apply: bool) -> dict[str, Any]:
    pinned = Pinned("toolkit", managers.for_system(host.system), record)
    outcome = Outcome()
    # The packages' own scripts reload systemd.
    jobs = host.workload.gpu_jobs
    requested, recorded = request.version, pinned.sets.active
    pinned.sets = adoption.take_over(pinned.sets, pinned.installed, pinned.manager.helpers)

    def suits(each: PackageSet) -> bool:
        is_theirs = each is pinned.sets.active and each.source == adoption.FOUND
        return requested.admits(each.version) or (
            is_theirs and request.is_minimum and release(each.version) > release(requested.text)
        )

    def harmless(known: PackageSet | None) -> bool:
        is_a_change = pinned.sets.active is not None and known is not pinned.sets.active
        return not jobs and not (request.stage and is_a_change)

    decision = moves.decide(pinned.sets, pinned.installed, suits, harmless, requested.exact)
    with _catalogue(request, host, pinned) as catalogue:
        target = decision.known or _resolve(request, catalogue, pinned)
        if (found := pinned.sets.active) and found != recorded:
            outcome.changes.append(f"adopt the packages of toolkit {found.version}")
            if apply:
                with suppress(Refusal):  # It may be in no repository that the host can reach.
                    pinned.cache.fill(found, catalogue)
        if decision.move is Move.INSTALL or (decision.move is Move.STAGE and pinned.cache.lacks(target)):
            disks.check(space.transaction() | space.TOOLKIT_DOWNLOAD)
        if decision.move is Move.STAGE and not jobs:
            pinned.put_back(catalogue, outcome, apply)
        # A host that keeps the toolkit it came with needs no repository, and a target of another source adds none.
        is_untouched = decision.move is Move.KEEP and pinned.sets.adopted and not pinned.sets.previous
        pinned.carry_out(
            decision.move, replace(target, source="") if is_untouched else target, catalogue, outcome, apply
        )
    active = pinned.sets.active if decision.move is Move.STAGE else target
    if decision.move is Move.STAGE:
        evidence = f"Toolkit {target.version} is staged" + (f"; GPU jobs: {some(jobs)}." if jobs else ".")
        outcome.findings.append(
            finding("change_staged", evidence, remedy="Run rollout.yml, or run again when the jobs have ended.")
        )
    if active:
        runtime_settings.ensure(request.settings, outcome, apply)
        refresh.ensure(host, outcome, apply, new_packages=decision.move is Move.INSTALL)
    return outcome.result(
        version=active and active.version,
        packages=active.packages if active else {},
        staged=target.version if decision.move is Move.STAGE else None,
        only_staged=outcome.only_staged,
    )


def on_offer(request: Request, host: Observation, record: Record) -> tuple[list[str], str]:
    """Return the versions that the host can get or has kept, and the one that it has."""
    pinned = Pinned("toolkit", managers.for_system(host.system), record)
    sets = adoption.take_over(pinned.sets, pinned.installed, pinned.manager.helpers)
    found = {each.version for each in sets.held}
    try:
        with _catalogue(request, host, pinned) as catalogue:
            found.update(_complete_versions(catalogue))
    except Refusal:
        if not sets.active or not request.version.admits(sets.active.version):
            raise
    offered = sorted(found, key=versions.numbers)
    if request.version.text:
        _newest(request.version, offered)
    return offered, sets.active.version if sets.active else ""


def _catalogue(request: Request, host: Observation, pinned: Pinned) -> AbstractContextManager[Catalogue]:
    return pinned.manager.catalogue("toolkit", _repository(host.system, request.mirror), request.mirror.access)


def _repository(system: System, mirror: Mirror) -> Repository:
    if system.machine not in DEBIAN_MACHINES:
        raise managers.unsupported(system)
    is_rpm = system.distribution in managers.ENTERPRISE_LINUX
    path = f"rpm/{system.machine}" if is_rpm else f"deb/{DEBIAN_MACHINES[system.machine]}"
    default = Repository(f"{NVIDIA_REPOSITORY}/stable/{path}", f"{NVIDIA_REPOSITORY}/gpgkey", NVIDIA_FINGERPRINT)
    return mirror.repository(default, NVIDIA_REPOSITORY)


def _resolve(request: Request, catalogue: Catalogue, pinned: Pinned) -> PackageSet:
    wanted = request.version.text or DEFAULT_VERSION
    if request.is_minimum and not pinned.sets.active:  # A mixture of releases is completed upwards.
        wanted = max(wanted, adoption.newest_part(pinned.installed), key=release)
    version = _newest(VersionRequest(wanted), _complete_versions(catalogue))
    packages = dict.fromkeys(PACKAGES, version)
    catalogue.simulate(PACKAGES, packages, []).refuse_removals_beyond([])
    return PackageSet(version, packages, packages, list(pinned.manager.helpers))


def _complete_versions(catalogue: Catalogue) -> list[str]:
    builds = catalogue.builds()
    complete = set.intersection(*({each.version for each in builds if each.name == name} for name in PACKAGES))
    return [each for each in sorted(complete, key=versions.numbers) if versions.numbers(each) >= FIRST_WITH_CDI_REFRESH]


def _newest(requested: VersionRequest, offered: list[str]) -> str:
    admitted = [each for each in offered if requested.admits(each)]
    if not admitted:
        listed = some((versions.upstream(each) for each in reversed(offered)), 10) or "none"
        raise Refusal("version_unknown", f"No container toolkit {requested.text}. Versions on offer: {listed}.")
    return admitted[-1]
