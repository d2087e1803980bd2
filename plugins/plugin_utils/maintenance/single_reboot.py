"""One reboot seen through in one task, for the node_reboot module."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Refusal, some
from ...module_utils.host import system
from ...module_utils.host.workload import Workload
from ...module_utils.maintenance.reboot import Permission, Reboot
from ..ansible_api.remote import Remote

POLL_SECONDS = 2
# An inhibitor that was taken just too late is still seen for a while, as the host shuts down.
LONGEST_BLOCKED_SHUTDOWN = 120


def reboot(
    remote: Remote, request_id: str, reason: str, force: bool, timeout: int, apply: bool, excused: Sequence[str] = ()
) -> dict[str, Any]:
    permission = Permission(system.boot_id(), force=force, excused=list(excused))
    request = {"request_id": request_id, "reason": reason, "permission": serial.dump(permission)}
    answer = remote.call("host_operation", {"task": "reboot", "arguments": request})
    old = serial.load(Reboot, answer["reboot"]).old_boot_id
    boot_id = answer["host"]["system"]["boot_id"]
    due = boot_id == old
    if apply:
        boot_id = _await_new_boot(remote, old, timeout, permission)
    doubts = {"findings": answer["findings"]} if answer.get("findings") else {}
    return {"changed": due, "rebooted": due and apply, "old_boot_id": old, "boot_id": boot_id, **doubts}


def _await_new_boot(remote: Remote, old: str, timeout: int, permission: Permission) -> str:
    started = time.monotonic()
    while True:
        blockers: list[str] = []
        try:
            host = remote.call("host_operation", {"task": "confirm"})["host"]
            boot_id = host["system"]["boot_id"]
            if system.is_boot_id(boot_id) and boot_id != old:
                return str(boot_id)
            last_seen = f"it still reports boot {boot_id!r}."
            if not permission.force:
                blockers = serial.load(Workload, host.get("workload", {})).excusing(permission.excused).inhibitors
        except Refusal as refusal:
            last_seen = refusal.finding.evidence
        waited = time.monotonic() - started
        if blockers and waited >= min(timeout, LONGEST_BLOCKED_SHUTDOWN):
            raise Refusal("reboot_refused", f"The host was not rebooted: {some(blockers)} came at the last moment.")
        if waited > timeout:
            raise Refusal("reboot_timed_out", f"After {timeout} s: {last_seen}")
        remote.disconnect()
        time.sleep(POLL_SECONDS)
