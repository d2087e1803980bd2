"""Bringing a host to the requested container toolkit, with a CDI spec that is made afresh at each boot."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..basics import versions
from ..basics.findings import Refusal, finding, some
from ..basics.outcome import Outcome
from ..basics.record import Record
from ..basics.versions import Wish
from ..host.observation import Observation
from ..host.system import System
from ..packages import managers, moves, options
from ..packages.model import Catalogue, PackageSet, Repository
from ..packages.moves import Move
from ..packages.options import Mirror
from ..packages.pinned import Pinned
from . import refresh, runtime_settings

DEFAULT_VERSION = "1.20.0"
FIRST_WITH_CDI_REFRESH = (1, 18)
PACKAGES = (
    "libnvidia-container1",
    "libnvidia-container-tools",
    "nvidia-container-toolkit-base",
    "nvidia-container-toolkit",
)
NVIDIA_REPOSITORY = "https://nvidia.github.io/libnvidia-container"
NVIDIA_FINGERPRINT = "C95B321B61E88C1809C4F759DDCAE044F796ECB0"
DEBIAN_MACHINES = {"x86_64": "amd64", "aarch64": "arm64"}
ARGUMENTS: dict[str, Any] = {
    "version": {"type": "raw"},
    "settings": {"type": "dict", "default": {}},
    "trust_visible_devices": {"type": "bool"},
    **options.ARGUMENTS,
}


@dataclass(frozen=True)
class Request:
    version: Wish
    mirror: Mirror
    settings: dict[str, str]

    @classmethod
    def from_options(cls, given: dict[str, Any]) -> Request:
        trust = given["trust_visible_devices"]
        settings = ({} if trust is None else {runtime_settings.TRUST_VARIABLE: trust}) | given["settings"]
        return cls(
            Wish(toolkit_version("version", given["version"])),
            Mirror.from_options(given),
            runtime_settings.parse("settings", settings),
        )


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
    decision = moves.decide(
        pinned.sets, pinned.installed, lambda each: request.version.admits(each.version), lambda _known: not jobs
    )
    with pinned.manager.catalogue(
        "toolkit", _repository(host.system, request.mirror), request.mirror.access
    ) as catalogue:
        target = decision.known or _resolve(
            Wish(request.version.text or DEFAULT_VERSION), catalogue, list(pinned.manager.helpers)
        )
        pinned.carry_out(decision.move, target, catalogue, outcome, apply)
    active = pinned.sets.active if decision.move is Move.STAGE else target
    if decision.move is Move.STAGE:
        evidence = f"Toolkit {target.version} is staged; GPU jobs: {some(jobs)}."
        outcome.findings.append(finding("change_staged", evidence, remedy="Run again when the jobs have ended."))
    if active:
        runtime_settings.ensure(request.settings, outcome, apply)
        refresh.ensure(host, outcome, apply)
    return outcome.result(
        version=active and active.version,
        packages=active.packages if active else {},
        staged=target.version if decision.move is Move.STAGE else None,
    )


def _repository(system: System, mirror: Mirror) -> Repository:
    if system.machine not in DEBIAN_MACHINES:
        raise managers.unsupported(system)
    is_rpm = system.distribution in managers.ENTERPRISE_LINUX
    path = f"rpm/{system.machine}" if is_rpm else f"deb/{DEBIAN_MACHINES[system.machine]}"
    default = Repository(f"{NVIDIA_REPOSITORY}/stable/{path}", f"{NVIDIA_REPOSITORY}/gpgkey", NVIDIA_FINGERPRINT)
    return mirror.repository(default, NVIDIA_REPOSITORY)


def _resolve(wish: Wish, catalogue: Catalogue, helpers: list[str]) -> PackageSet:
    builds = catalogue.builds()
    complete = set.intersection(*({each.version for each in builds if each.name == name} for name in PACKAGES))
    on_offer = [
        each for each in sorted(complete, key=versions.numbers) if versions.numbers(each) >= FIRST_WITH_CDI_REFRESH
    ]
    admitted = [each for each in on_offer if wish.admits(each)]
    if not admitted:
        listed = some((versions.upstream(each) for each in reversed(on_offer)), 10) or "none"
        raise Refusal("version_unknown", f"No container toolkit {wish.text}. Versions on offer: {listed}.")
    packages = dict.fromkeys(PACKAGES, admitted[-1])
    catalogue.simulate(PACKAGES, packages, []).refuse_removals_beyond([])
    return PackageSet(admitted[-1], packages, packages, helpers)
