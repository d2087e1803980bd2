"""Changing the installed driver during a maintenance, when no job runs."""

from __future__ import annotations

from contextlib import suppress

from ..basics import commands, disks, systemd
from ..basics.findings import Refusal
from ..basics.outcome import Outcome
from ..packages import space, transaction_log, trouble
from ..packages.model import PackageSet
from . import adoption, daemons
from .ensure import Driver


def switch_to(driver: Driver, target: PackageSet, restoring: bool = False) -> None:
    """Install a set from the host's cache and run the boot check, or put the present one back."""
    pinned, needs = driver.pinned, driver.kernel.space(target)
    disks.check(space.going_back(needs) if restoring or pinned.sets.installing else needs)
    driver.kernel.admit(target)
    pending = pinned.pending_files(target, None)
    # A rollback must work without a repository.
    with suppress(Refusal, OSError), driver.catalogue(target.source) as catalogue:
        pinned.cache.mend(target, catalogue)
        pending = pinned.pending_files(target, catalogue)
    pinned.cache.require(target)
    replaces_runfile = not pinned.sets.active and adoption.is_runfile_install()
    if replaces_runfile:
        _remove_runfile()
    try:
        pinned.switch(target, pending, driver.outcome, restoring)
    except Refusal as refusal:
        with suppress(Refusal, OSError):  # What stopped the change may stop this, and says more.
            driver.kernel.configure(pinned.sets.active, Outcome(), apply=True, rebuild=True)
        if pinned.sets.active and not pinned.sets.installing:
            with suppress(Refusal, OSError):  # Package scripts stop services.
                driver.bring_up(pinned.sets.active, loadable=bool(driver.host.loaded))
        if replaces_runfile:
            cause = refusal.finding
            evidence = f"{cause.evidence} The driver from the .run installer is gone, so the host has none."
            raise Refusal(cause.code, evidence, remedy=cause.remedy) from refusal
        raise driver.kernel.after_undo(refusal) from refusal
    for service in daemons.every_one():
        if service.unit not in {each.unit for each in daemons.needed_by(target)}:
            service.remove(driver.outcome, apply=True)
    driver.bring_up(target, loadable=False)


def _remove_runfile() -> None:
    for service in daemons.every_one():
        systemd.stop(service.unit)
    argv = [commands.which(adoption.RUNFILE_UNINSTALLER) or adoption.RUNFILE_UNINSTALLER, "--silent"]
    if not (result := transaction_log.run(argv, {})).ok:
        raise trouble.refusal(result.output, adoption.RUNFILE_UNINSTALLER, "command_failed", result.output[-500:])
