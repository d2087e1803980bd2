"""Carrying out decisions about one component's pinned packages, the driver's or the toolkit's."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from ..basics import files
from ..basics.findings import Refusal, some
from ..basics.outcome import Outcome
from ..basics.record import Record
from .model import Catalogue, PackageManager, PackageSet
from .moves import Move, Sets, is_intact

CACHE = Path("/var/cache/baremetal-gpu")


class Pinned:
    def __init__(self, component: str, manager: PackageManager, record: Record) -> None:
        self.component = component
        self.manager = manager
        self.installed = manager.installed()
        self.sets = record.get(component, Sets) or Sets()
        self._record = record

    def carry_out(
        self,
        move: Move,
        target: PackageSet,
        catalogue: Catalogue,
        outcome: Outcome,
        apply: bool,
        guard: AbstractContextManager[None] | None = None,
    ) -> None:
        """Report the move, and make it if `apply` is set. `guard` may refuse an install, which is then undone."""
        held = target if move is Move.INSTALL else self.sets.active
        pending = {**catalogue.source_files(), **files.differing(self.manager.pin_files(self.component, held))}
        if move is Move.INSTALL:
            outcome.changes.append(f"install {self.component} {target.version}")
            before = {name: self.installed[name].version for name in self._names(target) if name in self.installed}
            outcome.show(f"{self.component} packages", _listing(before), _listing(target.packages))
            outcome.show_files(pending)
            if apply:
                self._download(target, catalogue)
                self.switch(target, pending, guard or nullcontext())
            return
        loose = [
            name for name in (held.packages if held else ()) if name in self.installed and not self.installed[name].held
        ]
        if loose:
            outcome.changes.append(f"hold {some(loose)}")
        outcome.show_files(pending)
        staged = target if move is Move.STAGE else None
        if staged != self.sets.staged or (staged and not self._folder(staged).exists()):
            outcome.changes.append(
                f"stage {self.component} {target.version}" if staged else f"drop the staged {self.component}"
            )
        if apply:
            if staged:
                self._download(staged, catalogue)
            files.replace_all(pending)
            self.manager.hold(loose, True)
            self.sets.staged = staged
            self._save()

    def switch(
        self, target: PackageSet, new_files: Mapping[str, str | None], guard: AbstractContextManager[None]
    ) -> None:
        """Install a downloaded set in one transaction, or put back what was there."""
        old_files = {path: files.read(path) for path in new_files}
        before = self.installed
        removing = [name for name in self._names(target) if name not in target.packages and name in before]
        self.sets.installing = target
        self._save()
        try:
            files.replace_all(new_files)
            self.manager.refresh()
            with guard:
                self._transact(target, [name for name in target.helpers if name not in before], removing)
        except Refusal as refusal:
            files.replace_all(old_files)
            raise self._undo(refusal, set(before)) from refusal
        previous = self.sets.previous if self.sets.active == target else self.sets.active
        self.sets = Sets(active=target, previous=previous)
        self._save()

    def _transact(self, target: PackageSet | None, helpers: list[str], removing: list[str]) -> None:
        self.manager.install(sorted(self._folder(target).iterdir()) if target else [], helpers, removing)
        self.installed = self.manager.installed()
        if target:
            if not is_intact(target, self.installed):
                raise Refusal("install_failed", f"The {self.component} packages are not all at {target.version}.")
            self.manager.hold(list(target.packages), True)

    def _undo(self, refusal: Refusal, names_before: set[str]) -> Refusal:
        cause = refusal.finding
        try:
            added = (self.manager.brought - names_before) & self.manager.installed().keys()
            self._transact(self.sets.active, [], sorted(added))
            self.sets.installing = None
            self._save()
            ending = "The host's packages are as they were."
        except (Refusal, OSError) as second:
            reason = second.finding.evidence if isinstance(second, Refusal) else second
            ending = f"Putting the old packages back failed too: {reason}"
        return Refusal(cause.code, f"{cause.evidence} {ending}", remedy=cause.remedy)

    def _names(self, target: PackageSet) -> list[str]:
        ours = (self.sets.active, self.sets.installing, target)
        return sorted({name for each in ours if each for name in each.packages})

    def _folder(self, package_set: PackageSet) -> Path:
        return (
            CACHE
            / self.component
            / "_".join(filter(None, (package_set.version, package_set.flavour))).replace(":", "_")
        )

    def _download(self, package_set: PackageSet, catalogue: Catalogue) -> None:
        folder = self._folder(package_set)
        if not folder.exists():  # It appears only when it is complete.
            partial = folder.with_name("partial")
            shutil.rmtree(partial, ignore_errors=True)
            files.make_folder(partial)
            catalogue.download(package_set.packages, partial)
            partial.rename(folder)

    def _save(self) -> None:
        self._record.put(self.component, self.sets if self.sets != Sets() else None)
        wanted = {self._folder(each) for each in vars(self.sets).values() if each}
        for folder in set((CACHE / self.component).glob("*")) - wanted:
            shutil.rmtree(folder)


def _listing(packages: Mapping[str, str]) -> str:
    return "".join(f"{name} {version}\n" for name, version in sorted(packages.items()))
