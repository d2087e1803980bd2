"""What a change needs of the host, checked while the node still serves: room, whole packages, and rollback packages."""

from __future__ import annotations

from collections.abc import Callable

from ..basics import disks
from ..basics.findings import Refusal, some
from ..driver import dkms
from ..driver.ensure import Driver
from ..host import boot
from ..packages import space
from ..packages.model import PackageSet
from ..packages.pinned import Pinned

# Other causes of a failed download have next steps of their own.
NOT_TO_BE_HAD = ("version_unknown", "repository_unreachable", "repository_untrusted", "package_damaged")


def check_driver(driver: Driver) -> None:
    pinned = driver.pinned
    if target := pinned.next_set(restoring=False):
        needs = driver.kernel.space(target)
        disks.check(space.going_back(needs) if pinned.sets.installing else needs)
        driver.kernel.admit(target)
        helpers = [name for name in target.helpers if name not in pinned.installed]
        running = driver.host.system.kernel
        if pinned.manager.kernel_headers(boot.next_kernel(running)) not in helpers:  # A kernel may have come since.
            dkms.require_headers(target, running)
        with driver.catalogue(target.source) as catalogue:
            pinned.cache.mend(target, catalogue)
            pinned.check_plan(target, catalogue)
    check_rollback_packages(driver)


def check_rollback_packages(driver: Driver) -> None:
    def fetch(active: PackageSet) -> None:
        with driver.catalogue(active.source) as catalogue:
            driver.pinned.cache.fill(active, catalogue)

    _check_rollback(driver.pinned, fetch, driver.request.require_rollback)


def check_toolkit(toolkit: Pinned) -> None:
    """A maintenance is not told the toolkit's repository, which is one of the host's own sources by then."""
    disks.check(space.transaction())
    if target := toolkit.next_set(restoring=False):
        toolkit.cache.mend(target, toolkit.manager)
    # An adopted toolkit may be in no repository, and only the driver's rollback packages are required.
    _check_rollback(toolkit, lambda active: toolkit.cache.fill(active, toolkit.manager), required=False)


def _check_rollback(pinned: Pinned, fetch: Callable[[PackageSet], None], required: bool) -> None:
    active = pinned.sets.active
    if not active or not (lacking := pinned.cache.verify(active)):
        return
    try:
        fetch(active)
    except Refusal as refusal:
        if required and refusal.finding.code in NOT_TO_BE_HAD:
            evidence = f"The host has no whole copy of {some(lacking)} at {active.version}. {refusal.finding.evidence}"
            raise Refusal("rollback_unavailable", evidence) from refusal
        if required:
            raise
