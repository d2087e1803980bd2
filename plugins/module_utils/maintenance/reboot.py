"""Starting a reboot at most once for each request."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from signal import SIGTERM

from ..basics import commands
from ..basics.findings import Finding, Refusal, some
from ..basics.record import Record
from ..driver import boot_check
from ..host import boot_order, inhibitors
from ..host.observation import Observation
from ..packages import moves


@dataclass(frozen=True)
class Reboot:
    """The host's latest reboot, stored before it is started."""

    request_id: str
    old_boot_id: str
    reason: str
    started: int
    confirmed: bool = False


@dataclass(frozen=True)
class Permission:
    controller_boot_id: str
    asked: list[str] = field(default_factory=list)
    """The schedulers that the controller has asked about their jobs."""
    excused_pods: list[str] = field(default_factory=list)
    """The uids of the pods whose GPU processes are no jobs."""
    control_plane: bool = False
    ends_jobs: bool = False
    force: bool = False
    excused: list[str] = field(default_factory=list)
    """The systemd units and programs whose work is no job."""
    only_prepares: bool = False
    """Whether the controller goes on to cycle the power, in place of the reboot."""


def latest(record: Record) -> Reboot | None:
    return record.get("reboot", Reboot)


def is_controller(host: Observation, permission: Permission) -> bool:
    # A container on the host shares its boot ID, so an AWX job on a GPU node is recognised too.
    return host.system.boot_id == permission.controller_boot_id


def vetoes(host: Observation, permission: Permission) -> list[str]:
    """List what speaks against a reboot and that no waiting will change."""
    work = host.workload
    reasons = [
        f"it takes jobs from {name}, which cannot be asked whether it is idle"
        for name in work.schedulers
        if name not in permission.asked and not permission.ends_jobs
    ]
    if work.control_plane and not permission.control_plane:
        reasons.append(f"it is a control-plane host ({some(work.control_plane)})")
    return reasons


def gpu_jobs(host: Observation, permission: Permission) -> list[str]:
    work = host.workload.excusing(permission.excused)
    return [each for each in work.gpu_jobs if work.gpu_job_pods.get(each) not in permission.excused_pods]


def jobs(host: Observation, permission: Permission) -> list[str]:
    """List the work that a reboot would stop, as far as the host itself can tell."""
    work = host.workload.excusing(permission.excused)
    orphans = ["pods whose kubelet is down"] if work.pod_sandboxes and "kubernetes" not in work.schedulers else []
    return gpu_jobs(host, permission) + work.other_jobs + orphans


def to_signal(host: Observation, permission: Permission) -> list[int]:
    """List the GPU processes that are jobs, and that no scheduler will signal."""
    work = host.workload.excusing(permission.excused)
    slurms = {job.pid for job in work.details.values() if job.in_slurm and "slurm" in permission.asked}
    return [pid for pid in work.loose_gpu_pids if pid not in slurms]


def signal(host: Observation, permission: Permission) -> None:
    for pid in to_signal(host, permission):
        with suppress(ProcessLookupError):
            os.kill(pid, SIGTERM)


def objections(host: Observation, permission: Permission) -> list[str]:
    running = [] if permission.ends_jobs else jobs(host, permission)
    return [] if permission.force else vetoes(host, permission) + ([f"it runs {some(running)}"] if running else [])


def refuse_unless_idle(host: Observation, permission: Permission) -> None:
    if reasons := objections(host, permission):
        raise Refusal("reboot_refused", f"The host was not rebooted: {'; '.join(reasons)}.")


def check_next_boot(record: Record, host: Observation) -> list[Finding]:
    if driver := moves.recorded(record, "driver").active:
        return boot_check.check(driver, host.system.kernel)
    return boot_check.check_boot(host.system.kernel)


def start(
    record: Record,
    host: Observation,
    request_id: str,
    reason: str,
    permission: Permission,
    apply: bool = True,
    warn: Callable[[list[Finding]], None] = lambda _doubts: None,
) -> Reboot:
    """Return the reboot that serves this request, starting it unless it has happened."""
    last = latest(record)
    # Without an id, a request is the same one for as long as nobody has seen its reboot finish.
    same_request = last and (
        last.request_id == request_id if request_id else not last.request_id and not last.confirmed
    )
    if last and same_request and last.old_boot_id != host.system.boot_id:
        return last
    if is_controller(host, permission):
        raise Refusal("reboot_refused", "The host was not rebooted: it is the machine that runs Ansible.")
    refuse_unless_idle(host, permission)
    if not permission.force:
        warn(check_next_boot(record, host))
    reboot = Reboot(request_id, host.system.boot_id, reason, int(time.time()))
    if apply:
        boot_order.mend()
        record.put("reboot", reboot)
    if apply and permission.only_prepares:
        commands.run(["sync"], timeout=30)  # The shutdown may have to be forced.
    elif apply:
        # The delay lets this module's answer reach the controller.
        timer = ["systemd-run", "--on-active=1", "--timer-property=AccuracySec=100ms"]
        commands.must([*timer, "/bin/sh", "-c", _command(host, permission)])
    return reboot


def _command(host: Observation, permission: Permission) -> str:
    if permission.force or permission.ends_jobs:
        return inhibitors.OVERRIDE
    # The boot check takes a while, and work may have begun since the host was observed.
    known = host.workload.details.values()
    return inhibitors.reboot_unless_blocked(
        [job.inhibitor for job in known if job.inhibitor and job.is_among(permission.excused)]
    )


def confirm(record: Record, boot_id: str) -> None:
    last = latest(record)
    if last and last.old_boot_id != boot_id:
        record.put("reboot", replace(last, confirmed=True))
