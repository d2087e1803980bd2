"""Slurm's RebootProgram and HealthCheckProgram. slurmd runs them from an archive of this package, without Ansible."""

from __future__ import annotations

import os
import syslog
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..basics import record as records
from ..basics.entry import cause_of_failure
from ..basics.findings import Refusal
from ..health.assess import assess
from ..health.request import Request
from ..host import observation
from ..maintenance import operation, reboot
from ..maintenance.reboot import Permission
from . import node as slurm
from . import reboot_request

# slurmd kills a health check after 60 s, and then lets the node resume.
LONGEST_SMI_CALL = 40


def main(program: str, health_options: dict[str, Any], excused: Sequence[str] = ()) -> int:
    cause = cause_of_failure(lambda: reboot_when_safe(excused) if program == "reboot" else check_health(health_options))
    if cause:
        syslog.openlog("baremetal-gpu")
        syslog.syslog(syslog.LOG_WARNING, f"{cause.code}: {cause.evidence}")
    return 1 if cause else 0


def reboot_when_safe(excused: Sequence[str] = ()) -> None:
    """Slurm knows only its own jobs. If anything else speaks against a reboot, reconcile.yml takes over."""
    host, permission = observation.observe(), Permission("", ["slurm"], excused=list(excused))
    if "slurmctld" in host.workload.control_plane and slurm.reboots_from_controller(slurm.settings()):
        raise Refusal("reboot_refused", "slurmctld ran the program for other nodes (reboot_from_controller).")
    try:
        with records.opened(writable=True, patience=5) as record:
            if (current := operation.current(record)) and current.is_in_maintenance:
                raise Refusal("host_locked", f"Its operation to {current.reason} is at {current.phase}.")
            reboot.start(record, host, f"slurm/{host.system.boot_id}", "scontrol reboot", permission)
    except Refusal:
        reboot_request.make(host.system.boot_id)
        raise


def check_health(options: dict[str, Any]) -> None:
    host, request = observation.observe(), Request.from_options(options)
    health = assess(host, replace(request, timeout=min(request.timeout, LONGEST_SMI_CALL)))
    node = slurm.describe(os.environ.get("SLURMD_NODENAME") or slurm.name_of(), with_jobs=False)
    fault = next((each for each in health.findings if each.fatal), None)
    # Slurm keeps a reason after its drain has gone, so a reason alone says nothing.
    drained_here = node.cordoned and node.reason.startswith(slurm.SICK) and "REBOOT" not in "+".join(node.state)
    if not fault:
        current = operation.current(records.Record())
        if drained_here and not (current and current.is_out):
            slurm.resume(node)
        return
    reason = f"{slurm.SICK}{fault.code}" + (f" on GPU {fault.gpu}" if fault.gpu else "")
    if "REBOOT_ISSUED" in node.state and not reboot_request.is_open(host.system.boot_id):
        if "DRAIN" in node.state and not node.reason.startswith(("Reboot ASAP", "reboot requested", "baremetal.gpu")):
            reason = f"{node.reason.removesuffix(' : reboot issued')} : {reason}"
        # Registering after `scontrol reboot ASAP` clears any drain. Resuming first ends that reboot, and
        # gives the node no job, because slurmd registers only after this check.
        slurm.resume(node)
        slurm.drain(node, reason)
    elif not node.cordoned or (drained_here and node.reason != reason):
        slurm.drain(node, reason)
