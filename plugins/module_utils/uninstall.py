"""Removing the driver, the toolkit, DCGM and the host's record."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

from .basics import commands, files, record, systemd
from .basics.findings import Refusal, finding, some
from .basics.outcome import Outcome
from .basics.record import Record
from .dcgm import ensure as dcgm
from .driver import daemons
from .driver.kernel_side import KernelSide
from .gpu_settings import switch as gpu_settings
from .host.observation import Observation
from .packages import cache, managers, transaction_log
from .packages.pinned import Pinned
from .runtimes import ensure as runtimes
from .runtimes.interface import Request
from .slurm import install as slurm
from .toolkit import cdi, refresh
from .updates import model as updates
from .verify import runs

MODULES = ("nvidia_peermem", "nvidia_uvm", "nvidia_drm", "nvidia_modeset", "nvidia")


def uninstall(request: Request, host: Observation, stored: Record, apply: bool) -> dict[str, Any]:
    outcome = Outcome()
    if jobs := host.workload.gpu_jobs:
        raise Refusal("uninstall_refused", f"It runs {some(jobs)}.")
    if not record.PATH.exists() and not runs.folder().exists():
        return outcome.result()
    manager = managers.for_system(host.system)
    toolkit, driver = Pinned("toolkit", manager, stored), Pinned("driver", manager, stored)
    # All get a dry run first, so that a refusal of any finds the host whole.
    dcgm.remove(host, stored, Outcome(), apply=False)
    toolkit.remove(Outcome(), apply=False)
    driver_goes = driver.remove(Outcome(), apply=False)
    dcgm.remove(host, stored, outcome, apply)
    gpu_settings.remove(host, stored, outcome, apply)
    if driver_goes and apply and not _unload():
        evidence = "The driver's module is still in use, and stays loaded."
        outcome.findings.append(finding("change_deferred", evidence, remedy="Reboot the host."))
    toolkit_goes = toolkit.remove(outcome, apply)
    if toolkit_goes and apply:
        files.replace(cdi.HOST_SPEC, None)
    driver.remove(outcome, apply)
    for service in (refresh.service(), *daemons.every_one()):
        service.remove(outcome, apply)
    slurm.remove(outcome, apply)
    KernelSide(host, stored).configure(None, outcome, apply)
    if toolkit_goes:
        runtimes.forget_toolkit(request, host, stored, outcome, apply)
    if held := updates.recorded(stored).held:
        evidence = f"Kernel {held} stays the boot loader's default, since no newer one has passed its trial."
        remedy = "Once a newer kernel is known to boot, remove the files that docs/boot.md names."
        outcome.findings.append(finding("kernel_held", evidence, remedy=remedy))
    outcome.changes.append("remove the host's record")
    if apply:
        refresh.bring_back_others()
        shutil.rmtree(cache.ROOT, ignore_errors=True)
        Path(transaction_log.LOG).unlink(missing_ok=True)
        shutil.rmtree(record.PATH.parent)
    return outcome.result()


def _unload() -> bool:
    for service in daemons.every_one():
        systemd.stop(service.unit)
    loaded = [name for name in MODULES if Path("/sys/module", name).is_dir()]
    return all(commands.run(["modprobe", "--remove", name]).ok for name in loaded)
