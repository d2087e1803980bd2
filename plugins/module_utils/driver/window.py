"""Changing the installed driver inside a maintenance window, where no job runs."""

from __future__ import annotations

from contextlib import suppress

from ..basics import commands, systemd
from ..basics.findings import Refusal, some
from ..basics.outcome import Outcome
from ..packages import transaction_log
from ..packages.cache import check_space
from ..packages.model import PackageSet
from . import adoption, daemons, ensure, kernel_side
from .ensure import Driver


def check_way_back(driver: Driver) -> None:
    """Make sure, before the node is cordoned, that the running driver can be put back."""
    active = driver.pinned.sets.active
    if not active or not driver.pinned.cache.lacks(active):
        return
    with suppress(Refusal), driver.catalogue(active.source) as catalogue:
        driver.pinned.cache.fill(active, catalogue)
    if driver.request.require_rollback and (lacking := driver.pinned.cache.lacks(active)):
        raise Refusal(
            "rollback_unavailable", f"Neither the host nor its repository has {some(lacking)} at {active.version}."
        )


def switch_to(driver: Driver, target: PackageSet, restoring: bool = False) -> None:
    """Install a set from the host's cache and prove the next boot, or put the present one back."""
    pinned = driver.pinned
    check_space({"/usr": ensure.SPACE["/usr"], "/boot": kernel_side.boot_space_needed()})
    pending = pinned.pending_files(target, None)
    with suppress(Refusal), driver.catalogue(target.source) as catalogue:  # A rollback must work without a repository.
        pending = pinned.pending_files(target, catalogue)
    if not pinned.sets.active and adoption.is_runfile_install():
        _remove_runfile()
    try:
        pinned.switch(target, pending, driver.kernel.installing(target, driver.outcome), restoring)
    except Refusal:
        driver.kernel.configure(pinned.sets.active, Outcome(), apply=True, rebuild=True)
        if pinned.sets.active and not pinned.sets.installing:
            driver.bring_up(pinned.sets.active, loadable=bool(driver.host.loaded))  # Package scripts stop services.
        raise
    for service in daemons.every_one():
        if service.unit not in {each.unit for each in daemons.needed_by(target)}:
            service.remove(driver.outcome, apply=True)
    driver.bring_up(target, loadable=False)


def _remove_runfile() -> None:
    for service in daemons.every_one():
        systemd.stop(service.unit)
    argv = [commands.which(adoption.RUNFILE_UNINSTALLER) or adoption.RUNFILE_UNINSTALLER, "--silent"]
    if not (result := transaction_log.run(argv, {})).ok:
        raise Refusal("install_failed", f"{adoption.RUNFILE_UNINSTALLER} exits {result.status}.")
