"""Starting a reboot at most once for each request."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

from ..basics import commands
from ..basics.findings import Refusal, some
from ..basics.record import Record
from ..driver import boot_proof
from ..host.observation import Observation
from ..packages.moves import Sets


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
    scheduler_asked: bool = False
    force: bool = False


def latest(record: Record) -> Reboot | None:
    return record.get("reboot", Reboot)


def objections(host: Observation, permission: Permission) -> list[str]:
    """List what a reboot would stop, as far as the host itself can tell."""
    if host.system.boot_id == permission.controller_boot_id:
        return ["it is the machine that runs Ansible"]
    if permission.force:
        return []
    planes = host.workload.control_plane
    return ([f"it is a control-plane host ({some(planes)})"] if planes else []) + work_at_risk(
        host, permission.scheduler_asked
    )


def work_at_risk(host: Observation, scheduler_asked: bool) -> list[str]:
    work = host.workload
    unasked = [name for name in work.schedulers if not (name == "kubernetes" and scheduler_asked)]
    reasons = [f"it runs {some(work.gpu_jobs + work.other_jobs)}"] if work.gpu_jobs or work.other_jobs else []
    reasons += [f"it takes jobs from {name}, which cannot be asked whether it is idle" for name in unasked]
    if work.pod_sandboxes and "kubernetes" not in work.schedulers:
        reasons.append("it runs pods whose kubelet is down")
    return reasons


def start(
    record: Record, host: Observation, request_id: str, reason: str, permission: Permission, apply: bool = True
) -> Reboot:
    """Return the reboot that serves this request, starting it unless it has happened."""
    last = latest(record)
    # Without an id, a request is the same one for as long as nobody has seen its reboot finish.
    same_request = last and (
        last.request_id == request_id if request_id else not last.request_id and not last.confirmed
    )
    if last and same_request and last.old_boot_id != host.system.boot_id:
        return last
    if reasons := objections(host, permission):
        raise Refusal("reboot_refused", f"The host was not rebooted: {'; '.join(reasons)}.")
    if not permission.force and (driver := (record.get("driver", Sets) or Sets()).active):
        boot_proof.prove(driver, host.system.kernel)
    reboot = Reboot(request_id, host.system.boot_id, reason, int(time.time()))
    if apply:
        record.put("reboot", reboot)
        # The delay lets this module's answer reach the controller.
        commands.must(["systemd-run", "--on-active=1", "--timer-property=AccuracySec=100ms", "systemctl", "reboot"])
    return reboot


def confirm(record: Record, boot_id: str) -> None:
    last = latest(record)
    if last and last.old_boot_id != boot_id:
        record.put("reboot", replace(last, confirmed=True))
