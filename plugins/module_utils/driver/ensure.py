"""Bringing a host to the requested driver, as far as that hurts no job."""

from __future__ import annotations

import pwd
from dataclasses import dataclass
from typing import Any

from ..basics import commands, versions
from ..basics.findings import Refusal, finding, some
from ..basics.outcome import Outcome
from ..basics.record import Record
from ..basics.versions import Wish
from ..host.observation import Observation
from ..host.pci import KnownGpus
from ..host.services import Service
from ..packages import managers, moves, options
from ..packages.model import PackageSet
from ..packages.moves import Move
from ..packages.options import Mirror
from ..packages.pinned import Pinned
from . import choice, hardware, kernel_side, resolve, sources

ARGUMENTS: dict[str, Any] = {
    "version": {"type": "raw"},
    "module_flavour": {"type": "str", "default": "auto", "choices": ["auto", "open", "proprietary"]},
    **options.ARGUMENTS,
}


@dataclass(frozen=True)
class Request:
    version: Wish
    flavour: str
    mirror: Mirror

    @classmethod
    def from_options(cls, given: dict[str, Any]) -> Request:
        version = Wish(versions.driver_version("version", given["version"]))
        return cls(version, given["module_flavour"], Mirror.from_options(given))

    def is_met_by(self, driver: PackageSet) -> bool:
        return self.version.admits(driver.version) and self.flavour in ("auto", driver.flavour)


def ensure(request: Request, host: Observation, record: Record, apply: bool) -> dict[str, Any]:
    source, repository = sources.for_system(host.system, request.mirror)
    pinned = Pinned("driver", managers.for_system(host.system), record)
    _check_host(host, pinned)
    outcome = Outcome()
    decision = moves.decide(
        pinned.sets, pinned.installed, request.is_met_by, lambda known: _harmless(known, host, pinned)
    )
    with pinned.manager.catalogue(repository) as catalogue:
        target = decision.known
        if not target:
            flavour = hardware.module_flavour(host.gpus, request.flavour)
            offer = choice.choose(
                choice.offers(source, catalogue.builds(), flavour), request.version, host.gpus, flavour
            )
            target = resolve.package_set(offer, flavour, host.system.kernel, pinned, catalogue)
        pinned.carry_out(
            decision.move, target, catalogue, outcome, apply, kernel_side.checked_build(target, host.system.kernel)
        )
    active = pinned.sets.active if decision.move is Move.STAGE else target
    if decision.move is Move.STAGE:
        running = host.loaded.version if host.loaded else "no driver"
        outcome.findings.append(
            finding("change_staged", f"Driver {target.version} is staged; the host runs {running}.")
        )
    reboot_required = bool(active) and not host.loaded and kernel_side.rival_holds_gpus(host)
    if active:
        _remember_gpus(host, record, outcome, apply)
        kernel_side.configure(active, record, outcome, apply)
        _bring_up(active, host, outcome, apply, reboot_required)
    return outcome.result(
        version=active and active.version,
        module_flavour=active and active.flavour,
        packages=active.packages if active else {},
        staged=target.version if decision.move is Move.STAGE else None,
        reboot_required=reboot_required,
    )


def _check_host(host: Observation, pinned: Pinned) -> None:
    if pinned.sets.active or pinned.sets.installing:
        return
    if not host.gpus:
        raise Refusal("no_gpu", "No PCI device has vendor 10de and a display class.")
    signs = [f"package {name}" for name in pinned.installed if resolve.DRIVER_PACKAGE.match(name)]
    signs += [f"loaded module {host.loaded.version}"] if host.loaded else []
    signs += filter(None, [commands.which("nvidia-smi")])
    if signs:
        raise Refusal("driver_foreign", f"Found {some(signs)}.")


def _remember_gpus(host: Observation, record: Record, outcome: Outcome, apply: bool) -> None:
    known, now = record.get("gpus", KnownGpus), KnownGpus([gpu.address for gpu in host.gpus])
    if known != now and len(now.addresses) >= len(known.addresses if known else []):  # A loss must stay visible.
        outcome.changes.append("record the host's GPUs")
        if apply:
            record.put("gpus", now)


def _harmless(known: PackageSet | None, host: Observation, pinned: Pinned) -> bool:
    """A first install hurts no job; nor does putting back the loaded driver's own packages while the GPUs are idle."""
    if not host.loaded:
        return not pinned.sets.active or known is pinned.sets.active
    same = known and (versions.upstream(known.version), known.flavour) == (host.loaded.version, host.loaded.flavour)
    return bool(same) and not host.workload.gpu_jobs


def _bring_up(driver: PackageSet, host: Observation, outcome: Outcome, apply: bool, reboot_required: bool) -> None:
    persistenced = _persistenced()
    persistenced.configure(host.workload, outcome, apply)
    if reboot_required or not host.own_gpus:
        return
    if not host.loaded:
        outcome.changes.append("load the nvidia module")
        if apply:
            kernel_side.load()
    libraries_match = not host.loaded or host.loaded.version == versions.upstream(driver.version)
    if libraries_match and not persistenced.is_active():
        persistenced.start(outcome, apply)


def _persistenced() -> Service:
    # Ubuntu's unit turns persistence off and stops when unneeded. Not every source creates the user.
    try:
        user = f" --user {pwd.getpwnam('nvidia-persistenced').pw_name}"
    except KeyError:
        user = ""
    command = f"/usr/bin/nvidia-persistenced{user} --persistence-mode --verbose"
    return Service(
        "nvidia-persistenced.service", f"[Unit]\nStopWhenUnneeded=false\n\n[Service]\nExecStart=\nExecStart={command}\n"
    )
