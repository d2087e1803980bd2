"""Holding a transaction to the plan that was shown for it."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping

from ..basics.findings import Refusal, some
from ..basics.outcome import Outcome
from ..host import boot
from . import kernels
from .model import Installed, PackageSet, Plan, Transaction


def of(trial: Transaction, members: Collection[str], installed: Mapping[str, Installed]) -> Plan:
    others = {name: version for name, version in sorted(trial.installs.items()) if name not in members}
    before = {name: installed[name].version for name in others if name in installed}
    return Plan(others, before, sorted(set(trial.removals)))


def outstanding(target: PackageSet, installed: Mapping[str, Installed]) -> dict[str, str]:
    """Return the planned packages that are still to come. One that others have moved since is left as it is."""
    plan = target.plan or Plan()
    return {
        name: version
        for name, version in plan.installs.items()
        if (installed[name].version if name in installed else None) == plan.before.get(name)
    }


def unplanned_helpers(target: PackageSet, installed: Mapping[str, Installed]) -> list[str]:
    """Return what a set without a plan lacks. Of its kernel packages, only the next kernel's headers still apply."""
    lacking = [] if target.plan else [name for name in target.helpers if name not in installed]
    others = [name for name in lacking if not name.startswith(kernels.TIED_TO_A_KERNEL)]
    if others == lacking or kernels.has_headers(kernel := boot.next_kernel(os.uname().release)):
        return others
    return [name for name in lacking if name in others or name.endswith(kernel)]


def check(
    dry_run: Callable[[], Transaction],
    target: PackageSet,
    removing: Collection[str],
    installed: Mapping[str, Installed],
) -> None:
    """Refuse a transaction that would change a kernel, or anything that the set's plan does not have."""
    try:
        trial = dry_run()
    except Refusal as refusal:
        if not outstanding(target, installed):
            return  # No planned version is at fault, and the transaction itself will say what is.
        if refusal.finding.code == "package_conflict":
            evidence = f"The planned packages can no longer be installed. {refusal.finding.evidence}"
            raise Refusal("plan_outdated", evidence) from refusal
        raise
    trial.refuse_removals_beyond(removing)
    kernels.refuse_change(trial, installed)
    if not target.plan:
        return
    planned = {**target.plan.installs, **target.packages}
    surprises = [
        f"install {name} {version}" for name, version in trial.installs.items() if planned.get(name) != version
    ]
    surprises += [f"remove {name}" for name in trial.removals if name not in removing]
    if surprises:
        raise Refusal("plan_outdated", f"Beyond its plan, the transaction would {some(surprises)}.")


def show(
    component: str, target: PackageSet, removing: Collection[str], installed: Mapping[str, Installed], outcome: Outcome
) -> None:
    others = outstanding(target, installed) or dict.fromkeys(unplanned_helpers(target, installed), "")
    after = {**target.packages, **others}
    before = {name: installed[name].version for name in (*after, *removing) if name in installed}
    outcome.show(f"{component} packages", _listing(before), _listing(after))
    outcome.changes += [f"with the {component}, install {', '.join(others)}"] if others else []
    outcome.changes += [f"with the {component}, remove {', '.join(removing)}"] if removing else []


def _listing(packages: Mapping[str, str]) -> str:
    return "".join(f"{name} {version}".strip() + "\n" for name, version in sorted(packages.items()))
