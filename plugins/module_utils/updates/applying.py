"""Installing a staged update on a drained node. Each part may be repeated after a power cut."""

from __future__ import annotations

from contextlib import nullcontext, suppress
from dataclasses import replace

from ..basics.entry import cause_of_failure
from ..basics.findings import Refusal, some
from ..basics.record import Record
from ..driver import boot_check, dkms, kernel_side
from ..host import boot, trial_boot
from ..host.observation import Observation
from ..packages import moves
from ..packages.model import PackageSet
from . import model, staging, trial
from .model import Update, Updater

# Any other cause is the host's, and has a next step of its own.
OF_THE_PACKAGES = ("install_failed", "module_build_failed", "module_missing", "package_conflict")


def apply(host: Observation, record: Record) -> None:
    if not (update := model.recorded(record).staged):
        return
    updater = staging.updater_for(host)
    if update.kernel:
        _add_kernel(updater, update, host.system.kernel, record)
    was_partial, before = model.recorded(record).partial, updater.installed()
    model.save(record, replace(model.recorded(record), partial=True))
    if cause := cause_of_failure(lambda: updater.install(update, update.packages)):
        after = updater.installed()
        changed = [name for name in update.packages if before.get(name) != after.get(name)]
        model.save(record, replace(model.recorded(record), partial=was_partial or bool(changed)))
        ending = f"These have changed, and are not put back: {some(changed)}." if changed else "Nothing was upgraded."
        raise _refusal(cause.code, f"{cause.evidence} {ending}", cause.remedy)
    staging.drop(record)


def _add_kernel(updater: Updater, update: Update, running: str, record: Record) -> None:
    """The kernel goes first and alone. Until a metapackage depends on it, it can be taken away without a trace."""
    own = {name: each for name, each in update.packages.items() if updater.is_part_of_kernel(name, each, update.kernel)}
    own = {name: each for name, each in own.items() if name not in update.before}
    was_held = bool(model.recorded(record).held)
    if update.trial:
        trial.hold(running, record)

    def add() -> None:
        driver = moves.recorded(record, "driver").active
        with dkms.building(driver, running) if driver else nullcontext():  # It finds the compiler's own error.
            updater.install(update, own)
        _check_boot(update, driver, running, record)

    if not (cause := cause_of_failure(add)):
        return
    evidence = f"For kernel {update.kernel}: {cause.evidence}"
    if second := cause_of_failure(lambda: updater.remove(own) if own else None):
        model.save(record, replace(model.recorded(record), partial=True))
        raise _refusal(cause.code, f"{evidence} Removing that kernel failed too: {second.evidence}", cause.remedy)
    if own and update.trial and not was_held:
        trial.release(record)
    elif not update.trial and boot.next_kernel(running) != running:
        with suppress(Refusal):  # The boot check then finds the next boot unsafe.
            trial.hold(running, record)
    raise _refusal(cause.code, f"{evidence} The host stays on kernel {running}.", cause.remedy)


def _check_boot(update: Update, driver: PackageSet | None, running: str, record: Record) -> None:
    if driver and dkms.is_used_by(driver) and dkms.lacking(driver, [update.kernel]):
        dkms.build_for(driver, update.kernel)
        kernel_side.rebuild_initramfs(update.kernel)
    if update.trial:
        trial_boot.arm(update.kernel)
    elif boot.next_kernel(running) != update.kernel:
        trial.accept(update.kernel, record)
    try:
        if driver:
            boot_check.check(driver, running)
    finally:
        if update.trial:  # Until the reboot is started, a power cut must bring the old kernel.
            trial_boot.disarm()


def _refusal(code: str, evidence: str, remedy: str) -> Refusal:
    # Under the codes of the driver's packages, the failure would mark the pool's revision bad.
    return Refusal("update_failed", evidence) if code in OF_THE_PACKAGES else Refusal(code, evidence, remedy=remedy)
