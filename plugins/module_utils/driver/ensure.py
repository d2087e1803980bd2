"""Bringing a host to the requested driver, as far as that hurts no job."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import date
from typing import Any

from ..basics import disks, versions
from ..basics.findings import Finding, Refusal, finding
from ..basics.outcome import Outcome
from ..basics.record import Record
from ..host import rdma, topology
from ..host.observation import Observation
from ..host.pci import KnownGpus
from ..packages import managers, moves, space
from ..packages.model import Catalogue, PackageSet
from ..packages.moves import Move
from ..packages.pinned import EARLIER_SETS_KEPT, Pinned
from . import additions, adoption, branches, daemons, resolve, sources
from .choice import Offer
from .kernel_side import KernelSide
from .request import Request


def ensure(request: Request, host: Observation, record: Record, apply: bool) -> dict[str, Any]:
    return Driver(request, host, record, apply).ensure()


class Driver:
    def __init__(self, request: Request, host: Observation, record: Record, apply: bool) -> None:
        self.request, self.host, self.record, self.apply = request, host, record, apply
        self.kernel = KernelSide(host, record, request.peermem)
        self.pinned = Pinned("driver", managers.for_system(host.system), record, self.kernel)
        self.outcome = Outcome()

    def ensure(self) -> dict[str, Any]:
        self._repair_record()
        self.take_over()
        move, target = self._converge_packages()
        active = self.pinned.sets.active if move is Move.STAGE else target
        if move is Move.STAGE:
            running = f"driver {self.host.loaded.version}" if self.host.loaded else "no driver"
            self.outcome.findings.append(
                finding("change_staged", f"{describe(target)} is staged; the host runs {running}.")
            )
        reboot_required = bool(active) and self.kernel.needs_reboot(installed=self.apply or move is not Move.INSTALL)
        if active:
            self._remember_gpus()
            self._remember_ports()
            self.kernel.configure(active, self.outcome, self.apply)
            self.bring_up(active, loadable=not reboot_required)
        self.outcome.findings += [
            *branches.warnings(target.version, self.host.gpus, date.today()),
            *self._news(move, target),
        ]
        return self.outcome.result(
            version=active and active.version,
            source=active and active.source,
            module_flavour=active and active.flavour,
            packages=active.packages if active else {},
            staged=target.version if move is Move.STAGE else None,
            only_staged=self.outcome.only_staged,
            reboot_required=reboot_required,
        )

    def catalogue(self, source_name: str) -> AbstractContextManager[Catalogue]:
        repository = sources.repository(
            self.host.system, sources.named(self.host.system, source_name), self.request.mirror
        )
        return self.pinned.manager.catalogue("driver", repository, self.request.mirror.access)

    def on_offer(self, flavours: list[str]) -> dict[str, list[Offer]]:
        source = self._source(self.pinned.sets.active)
        with self.catalogue(source) as catalogue:
            named = sources.named(self.host.system, source)
            return resolve.on_offer(self.request, named, self.host, catalogue.builds(), flavours)

    def bring_up(self, driver: PackageSet, loadable: bool) -> None:
        services = daemons.needed_by(driver)
        for service in services:
            service.configure(self.host.workload, self.outcome, self.apply)
        loaded = self.host.loaded
        if loadable and self.host.own_gpus and (not loaded or loaded.version == versions.upstream(driver.version)):
            self.kernel.load(driver, self.outcome, self.apply)
            for service in [each for each in services if daemons.can_start(each) and not each.is_active()]:
                service.start(self.outcome, self.apply)

    def take_over(self) -> None:
        """Bring the record up to date with driver packages that others installed."""
        sets, installed = self.pinned.sets, self.pinned.installed
        if sets.active:
            replacement = None if sets.installing else adoption.replacement(self.host, sets.active, installed)
            # In an unfinished change, the other set's packages are no additions.
            found = sets.active if sets.installing else replacement or adoption.with_additions(sets.active, installed)
            if replacement:
                sets.earlier = [each for each in (sets.previous, *sets.earlier) if each][:EARLIER_SETS_KEPT]
                sets.previous, sets.restored = sets.active, False
        elif sets.installing:
            return
        elif not self.host.gpus:
            raise Refusal("no_gpu", "No PCI device has vendor 10de and a display class.")
        elif adoption.is_runfile_install():
            if not self.request.replace_runfile:
                raise Refusal("driver_runfile", f"The host has {adoption.RUNFILE_UNINSTALLER}.")
            return
        elif existing := adoption.existing_driver(self.host, installed):
            found, sets.adopted = existing, True
        else:
            return
        if found != sets.active:
            self.outcome.changes.append(f"adopt the packages of driver {found.version}")
            sets.active = found
            if self.apply:
                with suppress(Refusal), self.catalogue(found.source) as catalogue:  # A rollout insists, if it must.
                    self.pinned.cache.fill(found, catalogue)

    def _repair_record(self) -> None:
        if damage := self.record.damage:
            self.outcome.changes.append("repair the host's record")
            if self.apply:
                self.record.put_all({})
                self.outcome.findings.append(damage)

    def _converge_packages(self) -> tuple[Move, PackageSet]:
        request, pinned, fabric = self.request, self.pinned, self.request.fabric_of(self.host)
        can_wait = request.fabric == "auto" and topology.can_wait(fabric, self.host.gpus, self.host.workload.services)
        decision = moves.decide(
            pinned.sets,
            pinned.installed,
            lambda each: request.is_met_by(each, "" if can_wait and not each.fabric else fabric),
            self._harmless,
            request.version.exact,
        )
        active = pinned.sets.active
        source = self._source(decision.known or active)
        with self.catalogue(source) as catalogue:
            named = sources.named(self.host.system, source)
            resolver = resolve.Resolver(request, named, self.host, pinned, catalogue, self.outcome.findings)
            found = self._planned(decision.known, resolver) if decision.known else resolver.new_set()
            move, target = decision.move, replace(found, module_options=request.module_options)
            if self.host.loaded and pinned.sets.active and target.module_options != pinned.sets.active.module_options:
                move = Move.STAGE  # Options take effect only when the module loads.
            elif move is Move.KEEP and target != found:
                move = Move.INSTALL
            if move is not Move.KEEP:
                self.kernel.admit(target)
            if move is Move.INSTALL or (move is Move.STAGE and pinned.cache.lacks(target)):
                download = space.DRIVER_DOWNLOAD if pinned.cache.lacks(target) else {}
                needs = self.kernel.space(target) | download
                disks.check(space.going_back(needs) if target == pinned.sets.active else needs)
            if move is Move.STAGE and pinned.sets.installing and self._harmless(pinned.sets.active):
                pinned.put_back(catalogue, self.outcome, self.apply)
            try:
                pinned.carry_out(move, target, catalogue, self.outcome, self.apply)
            except Refusal as refusal:
                if self.apply and move is Move.INSTALL:
                    with suppress(Refusal, OSError):  # What stopped the install may stop this, and says more.
                        self.kernel.configure(pinned.sets.active, Outcome(), apply=True)
                    raise self.kernel.after_undo(refusal) from refusal
                raise
            if move is not Move.STAGE and decision.known is not None and decision.known is active:
                target = additions.add(target, resolver, self.outcome, self.apply)
        return move, target

    def _planned(self, known: PackageSet, resolver: resolve.Resolver) -> PackageSet:
        """Bring a recorded set's plan up to date. Going back needs no repository, so this may fail."""
        if known is self.pinned.sets.active:
            return known
        parts = additions.lacking(known, resolver.source, self.request.libraries)
        try:
            return resolver.replanned(known, parts) if parts or self.pinned.needs_new_plan(known) else known
        except Refusal:
            if known.plan and known.plan.outdated:
                raise
            return known

    def _source(self, current: PackageSet | None) -> str:
        if self.request.source != "auto":
            return self.request.source
        return current.source if current else sources.NVIDIA

    def _harmless(self, known: PackageSet | None) -> bool:
        """With no module loaded there is no GPU job. Otherwise only the loaded driver's own packages may go back in."""
        loaded, active = self.host.loaded, self.pinned.sets.active
        if not active and adoption.is_runfile_install():
            return False
        if not loaded:
            return True
        same = known and (versions.upstream(known.version), known.flavour) == (loaded.version, loaded.flavour)
        return bool(same) and (not active or known is active) and not self.host.workload.gpu_jobs

    def _remember_gpus(self) -> None:
        known, now = self.record.get("gpus", KnownGpus), KnownGpus([gpu.address for gpu in self.host.gpus])
        if known != now and len(now.addresses) >= len(known.addresses if known else []):  # A loss must stay visible.
            self.outcome.changes.append("record the host's GPUs")
            if self.apply:
                self.record.put("gpus", now)

    def _remember_ports(self) -> None:
        known = self.record.get("ports", rdma.KnownPorts) or rdma.KnownPorts()
        if (now := rdma.remembered(known, rdma.ports())) != known:
            self.outcome.changes.append("record the host's InfiniBand and RoCE ports")
            if self.apply:
                self.record.put("ports", now)

    def _news(self, move: Move, driver: PackageSet) -> Iterator[Finding]:
        if move is not Move.KEEP or self.request.version.exact:
            return
        main = next(name for name, version in driver.packages.items() if version == driver.version)
        known = [versions.upstream(each) for each in self.pinned.manager.known_versions(main)]
        newest = max(
            (each for each in known if versions.branch(each) == versions.branch(driver.version)),
            key=versions.numbers,
            default="",
        )
        if versions.numbers(newest) > versions.numbers(versions.upstream(driver.version)):
            yield finding("driver_update_available", f"Driver {newest} is available.")


def describe(driver: PackageSet) -> str:
    details = [f"{driver.flavour} module", driver.fabric and f"{driver.fabric} fabric", driver.module_options]
    return f"Driver {driver.version} ({', '.join(filter(None, details))})"
