"""Carrying out decisions about one component's pinned packages, the driver's or the toolkit's."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext

from ..basics import files
from ..basics.findings import Refusal, some
from ..basics.outcome import Outcome
from ..basics.record import Record
from .cache import Cache
from .model import Catalogue, PackageManager, PackageSet, Transaction
from .moves import Move, Sets, is_intact, recorded

NO_GUARD: AbstractContextManager[None] = nullcontext()
EARLIER_SETS_KEPT = 2
KERNEL = re.compile(r"linux-(image|modules-(?!nvidia))|kernel(-64k)?($|-core|-modules)")


class Pinned:
    def __init__(self, component: str, manager: PackageManager, record: Record) -> None:
        self.component = component
        self.manager = manager
        self.cache = Cache(component, manager.suffix)
        self.installed = manager.installed()
        self.sets = recorded(record, component)
        self._record = record

    def carry_out(
        self,
        move: Move,
        target: PackageSet,
        catalogue: Catalogue,
        outcome: Outcome,
        apply: bool,
        guard: AbstractContextManager[None] = NO_GUARD,
    ) -> None:
        """Report the move, and make it if `apply` is set. `guard` may refuse an install, which is then undone."""
        if move is Move.INSTALL:
            pending = self.pending_files(target, catalogue)
            outcome.changes.append(f"install {self.component} {target.version}")
            before = {name: self.installed[name].version for name in self._names(target) if name in self.installed}
            outcome.show(f"{self.component} packages", _listing(before), _listing(target.packages))
            outcome.show_files(pending)
            if apply:
                self.cache.fill(target, catalogue)
                self.switch(target, pending, guard)
            return
        active, staged = self.sets.active, target if move is Move.STAGE else None
        # Until its window, a staged set's repository is none of the host's business.
        same_source = active is not None and active.source == target.source
        pending = self.pending_files(active, catalogue if same_source else None)
        outcome.show_files(pending)
        if loose := [
            name
            for name in (active.packages if active else ())
            if name in self.installed and not self.installed[name].held
        ]:
            outcome.changes.append(f"hold {some(loose)}")
        if staged != self.sets.staged or (staged and self.cache.lacks(staged)):
            outcome.changes.append(
                f"stage {self.component} {target.version}" if staged else f"drop the staged {self.component}"
            )
        if apply:
            if staged:
                self.cache.fill(staged, catalogue)
            files.replace_all(pending)
            self.manager.hold(loose, True)
            self.sets.staged = staged
            self.save()

    def pending_files(self, held: PackageSet | None, catalogue: Catalogue | None) -> dict[str, str | None]:
        sources = catalogue.source_files() if catalogue else {}
        return {**sources, **files.differing(self.manager.pin_files(self.component, held))}

    def switch(
        self,
        target: PackageSet,
        new_files: Mapping[str, str | None],
        guard: AbstractContextManager[None],
        restoring: bool = False,
    ) -> None:
        """Install a downloaded set in one transaction, or put back what was there."""
        old_files, before = files.snapshot(new_files), set(self.installed)
        removing = [name for name in self._names(target) if name not in target.packages and name in before]
        if not self.sets.active and not self.sets.installing:
            self.sets.adopted = bool(before & target.packages.keys())
        self.sets.installing = target
        self.save()
        try:
            files.replace_all(new_files)
            self.manager.refresh()
            with guard:
                self._transact(target, removing)
        except Refusal as refusal:
            files.replace_all(old_files)
            raise self._undo(refusal, before) from refusal
        active = self.sets.active
        previous = self.sets.previous if active == target else active
        brought = sorted({*self.sets.brought, *(self.manager.brought - before - target.packages.keys())})
        earlier = [each for each in (self.sets.previous, *self.sets.earlier) if each and each not in (target, previous)]
        self.sets = Sets(
            target, None, previous, None, restoring, self.sets.adopted, brought, earlier[:EARLIER_SETS_KEPT]
        )
        self.save()

    def next_set(self, restoring: bool) -> PackageSet | None:
        """Return what a window still has to install: the staged set or, after a failure, the previous one."""
        sets = self.sets
        if not restoring:
            return sets.installing or sets.staged
        if sets.restored:
            return None
        if not sets.previous or self.cache.lacks(sets.previous):
            raise Refusal("rollback_unavailable", f"The host has no earlier {self.component} to go back to.")
        return sets.previous

    def remove(self, outcome: Outcome, apply: bool) -> bool:
        """Take away what the collection added, and tell whether that included the packages."""
        ours = [name for name in self._names(None) if name in self.installed]
        going = [] if self.sets.adopted else self._removable(ours)
        outcome.changes += [f"remove {some(going)}"] if going else []
        unpinned = self.manager.pin_files(self.component, None)
        pending = files.differing({**dict.fromkeys(self.manager.own_source_files(self.component)), **unpinned})
        outcome.show_files(pending)
        if apply:
            if going:
                self.manager.install([], [], going)
            self.manager.hold([name for name in ours if name not in going], False)
            files.replace_all(pending)
            self.sets = Sets()
            self.save()
        return bool(going)

    def save(self) -> None:
        sets = self.sets
        self._record.put(self.component, sets if sets != Sets() else None)
        self.cache.keep_only(sets.held)

    def _removable(self, ours: list[str]) -> list[str]:
        """Add what was installed for our packages, unless something else has come to need it. Kernels always stay."""
        extras = [name for name in self.sets.brought if name in self.installed and not KERNEL.match(name)]
        for names in (ours + extras, ours):
            others = Transaction({}, list(self.manager.would_remove(names) if names else [])).removals_beyond(names)
            if not others:
                return names
        raise Refusal("package_conflict", f"Removing the {self.component} would also remove {some(others)}.")

    def _transact(self, target: PackageSet | None, removing: list[str]) -> None:
        if target and (lacking := self.cache.lacks(target)):
            raise Refusal("rollback_unavailable", f"The host has no copy of {some(lacking)}.")
        archives = list(self.cache.archives(target).values()) if target else []
        helpers = [name for name in (target.helpers if target else ()) if name not in self.installed]
        self.manager.install(archives, helpers, removing)
        self.installed = self.manager.installed()
        if target:
            if not is_intact(target, self.installed):
                raise Refusal("install_failed", f"The {self.component} packages are not all at {target.version}.")
            self.manager.hold(list(target.packages), True)

    def _undo(self, refusal: Refusal, names_before: set[str]) -> Refusal:
        cause = refusal.finding
        try:
            self.installed = self.manager.installed()
            self._transact(self.sets.active, sorted((self.manager.brought - names_before) & self.installed.keys()))
            self.sets.installing = None
            self.save()
            ending = "The host's packages are as they were."
        except (Refusal, OSError) as second:
            reason = second.finding.evidence if isinstance(second, Refusal) else second
            ending = f"Putting the old packages back failed too: {reason}"
        return Refusal(cause.code, f"{cause.evidence} {ending}", remedy=cause.remedy)

    def _names(self, target: PackageSet | None) -> list[str]:
        ours = (self.sets.active, self.sets.installing, target)
        return sorted({name for each in ours if each for name in each.packages})


def _listing(packages: Mapping[str, str]) -> str:
    return "".join(f"{name} {version}\n" for name, version in sorted(packages.items()))
