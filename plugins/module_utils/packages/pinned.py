"""Carrying out decisions about one component's pinned packages, such as the driver's."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace

from ..basics import disks, files
from ..basics.codes.entry import WARNING
from ..basics.findings import Finding, Refusal, finding, some
from ..basics.outcome import Outcome
from ..basics.record import Record
from . import kernels, plans, space
from .cache import Cache
from .model import Catalogue, Downloader, Installed, PackageManager, PackageSet, Transaction
from .moves import Move, Sets, is_intact, recorded

EARLIER_SETS_KEPT = 2
OF_THE_PACKAGES = ("install_failed", "module_build_failed", "module_missing")


class Guard:
    """What a component adds to its transactions. This one adds nothing."""

    def space(self, target: PackageSet) -> dict[str, int]:
        return space.transaction()

    def installing(self, target: PackageSet, outcome: Outcome) -> AbstractContextManager[None]:
        """Surround the transaction. A refusal undoes it."""
        return nullcontext()

    def putting_back(self, active: PackageSet) -> AbstractContextManager[None]:
        """Surround the undo, and refuse unless the old set is of use again."""
        return nullcontext()


class Pinned:
    def __init__(self, component: str, manager: PackageManager, record: Record, guard: Guard | None = None) -> None:
        self.component = component
        self.guard = guard or Guard()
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
        adds_source: bool = True,
    ) -> None:
        """Report the move, and make it if `apply` is set."""
        source = catalogue if adds_source else None
        if move is Move.INSTALL:
            pending = self.pending_files(target, source)
            outcome.changes.append(f"install {self.component} {target.version}")
            plans.show(self.component, target, self.removing(target), self.installed, outcome)
            outcome.show_files(pending)
            if apply:
                self.cache.mend(target, catalogue)
                self.switch(target, pending, outcome)
            return
        active, staged = self.sets.active, target if move is Move.STAGE else None
        # Until its maintenance, a staged set's repository is none of the host's business.
        same_source = active is not None and active.source == target.source
        pending = self.pending_files(active, source if same_source else None)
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
            if staged:
                outcome.stagings += 1
                plans.show(self.component, staged, self.removing(staged), self.installed, outcome)
        if apply:
            if staged:
                self.cache.fill(staged, catalogue)
            files.replace_all(pending)
            self.manager.hold(loose, True)
            self.sets.staged = staged
            self.save()

    def extend(self, target: PackageSet, catalogue: Catalogue, outcome: Outcome, apply: bool) -> None:
        """Add packages to the active set. That is no change of set, so a rollback still leads to the one before."""
        present = self.sets.active.packages if self.sets.active else {}
        added = replace(target, packages={name: each for name, each in target.packages.items() if name not in present})
        outcome.changes.append(f"add {', '.join(added.packages)} to the {self.component}")
        plans.show(self.component, added, [], self.installed, outcome)
        pending, before = self.pending_files(target, catalogue), self.installed
        outcome.show_files(pending)
        if not apply:
            return
        self.cache.mend(added, catalogue)
        old_files = files.snapshot(pending)
        try:
            files.replace_all(pending)
            self.manager.refresh()
            self._transact(added, [])
        except (Refusal, OSError):
            files.replace_all(old_files)
            if unwanted := sorted(self.manager.installed().keys() & self.manager.brought - before.keys()):
                self.manager.install([], [], unwanted)
            raise
        self.sets.active, self.sets.brought = replace(target, plan=None), self._brought(before, target)
        self.save()

    def removing(self, target: PackageSet) -> list[str]:
        names = {*self._names(target), *(target.plan.removals if target.plan else ())}
        return sorted(self.installed.keys() & names - target.packages.keys())

    def needs_new_plan(self, target: PackageSet) -> bool:
        """Tell whether a recorded set's plan is absent, or may not hold any more."""
        if not (plan := target.plan):
            return target is not self.sets.staged and target is not self.sets.installing
        unplanned = set(self.removing(target)) - set(plan.removals)
        return plan.outdated or bool(unplanned or plans.outstanding(target, self.installed))

    def check_plan(self, target: PackageSet, catalogue: Catalogue) -> None:
        """Refuse, with nothing changed, a downloaded set whose transaction would be refused."""
        removing, archives = self.removing(target), list(self.cache.archives(target).values())
        if others := plans.outstanding(target, self.installed):  # The host may not have their repository yet.
            pins = {**target.pins, **others}
            self._check(lambda: catalogue.simulate([*map(str, archives), *others], pins, removing), target, removing)
        else:
            self._check(lambda: self.manager.dry_run(archives, self._others(target), removing), target, removing)

    def pending_files(self, held: PackageSet | None, catalogue: Catalogue | None) -> dict[str, str | None]:
        sources = catalogue.source_files() if catalogue else {}
        return {**sources, **files.differing(self.manager.pin_files(self.component, held))}

    def put_back(self, source: Downloader, outcome: Outcome, apply: bool) -> None:
        """Finish an undo that failed or was cut off, before another set is staged."""
        if not (active := self.sets.active) or not self.sets.installing:
            return
        outcome.changes.append(f"put {self.component} {active.version} back")
        try:
            if apply:
                disks.check(space.going_back(self.guard.space(active)))
                self.cache.mend(active, source)
                self.switch(active, self.pending_files(active, None), outcome, self.sets.restored, self.sets.staged)
        except Refusal as refusal:  # The set that is about to be staged may be the cure.
            outcome.findings.append(replace(refusal.finding, severity=WARNING))

    def switch(
        self,
        target: PackageSet,
        new_files: Mapping[str, str | None],
        outcome: Outcome,
        restoring: bool = False,
        still_staged: PackageSet | None = None,
    ) -> None:
        """Install a downloaded set in one transaction, or put back what was there."""
        self.cache.require(target)
        old_files, before, unfinished = files.snapshot(new_files), self.installed, self.sets.installing
        removing = self.removing(target)
        if not self.sets.active and not unfinished:
            self.sets.adopted = bool(before.keys() & target.packages.keys())
        # A repair keeps the mark of the set that failed, since it has to remove that set's packages.
        self.sets.installing = unfinished if unfinished and target == self.sets.active else target
        self.save()
        try:
            files.replace_all(new_files)
            self.manager.refresh()
            with self.guard.installing(target, outcome):
                self._transact(target, removing)
        except (Refusal, OSError) as error:
            cause = self._cause(error, target, before)
            raise self._undo(cause, target, old_files, before, bool(unfinished)) from error
        active, target = self.sets.active, replace(target, plan=None)
        previous, brought = self.sets.previous if active == target else active, self._brought(before, target)
        earlier = [each for each in (self.sets.previous, *self.sets.earlier) if each and each not in (target, previous)]
        self.sets = Sets(
            target, still_staged, previous, None, restoring, self.sets.adopted, brought, earlier[:EARLIER_SETS_KEPT]
        )
        self.save()

    def next_set(self, restoring: bool) -> PackageSet | None:
        """Return what a maintenance still has to install: the staged set or, after a failure, the previous one."""
        sets = self.sets
        if not restoring:
            return sets.staged or sets.installing
        if sets.restored:
            return None
        if not sets.previous or self.cache.lacks(sets.previous):
            evidence = f"The host has no earlier {self.component} to go back to."
            raise Refusal("rollback_unavailable", evidence, remedy="Ask for a version that works, and run rollout.yml.")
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
                self.manager.forget([name for each in self.sets.held for name in each.packages])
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
        extras = [name for name in self.sets.brought if name in self.installed and not kernels.ANY_PART.match(name)]
        for names in (ours + extras, ours):
            others = Transaction({}, list(self.manager.would_remove(names) if names else [])).removals_beyond(names)
            if not others:
                return names
        raise Refusal("package_conflict", f"Removing the {self.component} would also remove {some(others)}.")

    def _transact(self, target: PackageSet | None, removing: list[str]) -> None:
        archives, others = (list(self.cache.archives(target).values()), self._others(target)) if target else ([], [])
        if target:
            self.cache.require(target)
            self._check(lambda: self.manager.dry_run(archives, others, removing), target, removing)
        self.manager.install(archives, others, removing)
        self.installed = self.manager.installed()
        if target:
            if not is_intact(target, self.installed):
                raise Refusal("install_failed", f"The {self.component} packages are not all at {target.version}.")
            self.manager.hold(list(target.packages), True)

    def _others(self, target: PackageSet) -> list[str]:
        planned = [self.manager.exact(*each) for each in plans.outstanding(target, self.installed).items()]
        return [*planned, *plans.unplanned_helpers(target, self.installed)]

    def _check(self, dry_run: Callable[[], Transaction], target: PackageSet, removing: list[str]) -> None:
        try:
            plans.check(dry_run, target, removing, self.installed)
        except Refusal:
            if target.plan and target == self.sets.staged:
                self.sets.staged = replace(target, plan=replace(target.plan, outdated=True))
                self._record.put(self.component, self.sets)
            raise

    def _brought(self, before: Mapping[str, Installed], target: PackageSet) -> list[str]:
        return sorted({*self.sets.brought, *(self.manager.brought - before.keys() - target.packages.keys())})

    def _cause(self, error: Refusal | OSError, target: PackageSet, before: Mapping[str, Installed]) -> Finding:
        """Blame the packages only if the host itself shows no cause. The undo would hide one, so this comes first."""
        cause = _finding(error)
        if cause.code not in OF_THE_PACKAGES:
            return cause
        if disk := disks.exhausted(self.guard.space(target)):
            return replace(disk, evidence=f"{disk.evidence} {cause.evidence}")
        theirs = [name for name, each in before.items() if not each.complete and name not in self._names(target)]
        now = self.manager.installed() if theirs and cause.code == "install_failed" else {}
        if broken := [name for name in theirs if name in now and not now[name].complete]:
            evidence = f"Left half installed before this change: {some(broken)}. {cause.evidence}"
            return finding("command_failed", evidence, remedy="Repair or remove those packages, then run again.")
        return cause

    def _undo(
        self,
        cause: Finding,
        target: PackageSet,
        old_files: Mapping[str, str | None],
        before: Mapping[str, Installed],
        was_unfinished: bool,
    ) -> Refusal:
        active = self.sets.active
        try:
            files.replace_all(old_files)
            self.installed = self.manager.installed()
            if was_unfinished or _differences(before, self.installed):
                with self.guard.putting_back(active) if active else nullcontext():
                    self._go_back(before, was_unfinished)
                self._restore_others(before, target)
            ours = self.installed.keys() & (active.packages if active else ())
            self.manager.hold(sorted(name for name in ours if not self.installed[name].held), True)
            self.sets.installing = None
            self.save()
        except (Refusal, OSError) as error:
            second = _finding(error)
            if second.code == "module_build_failed" and cause.code == second.code and target != active:
                cause = finding("module_unbuildable", cause.evidence)
            ending = f"Putting the old packages back failed too, so the {self.component} may be half installed"
            ending += "." if second.evidence == cause.evidence else f": {second.evidence}"
            return Refusal(cause.code, f"{cause.evidence} {ending}", remedy=cause.remedy)
        ending = f"The {self.component}'s packages are as they were."
        if different := _differences(before, self.installed):
            back = f"The {self.component} is back at {active.version}" if active else "The install was undone"
            ending = f"{back}, but these packages are not as before: {some(different)}."
        return Refusal(cause.code, f"{cause.evidence} {ending}", remedy=cause.remedy)

    def _go_back(self, before: Mapping[str, Installed], was_unfinished: bool) -> None:
        active = self.sets.active
        failed = self._names(None) if active and was_unfinished else ()
        added = {*failed, *(self.manager.brought - before.keys())} - set(active.packages if active else ())
        removing = sorted(added & self.installed.keys())
        try:
            self._transact(active, removing)
        except Refusal:  # apt also fails for someone else's broken package, with all of ours in place.
            self.installed = self.manager.installed()
            if not active or not is_intact(active, self.installed) or self.installed.keys() & removing:
                raise

    def _restore_others(self, before: Mapping[str, Installed], failed: PackageSet) -> None:
        """Fetch again what went with the old set, such as metapackages. The undo's message names what stays away."""
        lost = (before.keys() - self.installed.keys()) & set(failed.plan.removals if failed.plan else ())
        if names := [self.manager.exact(name, before[name].version) for name in sorted(lost)]:
            with suppress(Refusal):
                if (trial := self.manager.dry_run([], names, [])).installs.keys() <= lost and not trial.removals:
                    self.manager.install([], names, [])
            self.installed = self.manager.installed()

    def _names(self, target: PackageSet | None) -> list[str]:
        ours = (self.sets.active, self.sets.installing, target)
        return sorted({name for each in ours if each for name in each.packages})


def _finding(error: Refusal | OSError) -> Finding:
    return error.finding if isinstance(error, Refusal) else disks.cause_of(error)


def _differences(before: Mapping[str, Installed], after: Mapping[str, Installed]) -> list[str]:
    old, new = ({(name, each.version, each.complete) for name, each in side.items()} for side in (before, after))
    return sorted({name for name, _version, _complete in old ^ new})
