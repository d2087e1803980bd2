"""One reboot seen through in one task, for the node_reboot module."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Refusal
from ...module_utils.host import system
from ...module_utils.maintenance.reboot import Permission, Reboot
from ..basics.remote import Remote

POLL_SECONDS = 2


def reboot(
    remote: Remote, request_id: str, reason: str, force: bool, timeout: int, apply: bool, excused: Sequence[str] = ()
) -> dict[str, Any]:
    permission = serial.dump(Permission(system.boot_id(), force=force, excused=list(excused)))
    request = {"request_id": request_id, "reason": reason, "permission": permission}
    answer = remote.call("host_operation", {"task": "reboot", "arguments": request})
    old = serial.load(Reboot, answer["reboot"]).old_boot_id
    boot_id = answer["host"]["system"]["boot_id"]
    due = boot_id == old
    if apply:
        boot_id = _await_new_boot(remote, old, timeout)
    return {"changed": due, "rebooted": due and apply, "old_boot_id": old, "boot_id": boot_id}


def _await_new_boot(remote: Remote, old: str, timeout: int) -> str:
    deadline = time.monotonic() + timeout
    while True:
        try:
            boot_id = remote.call("host_operation", {"task": "confirm"})["host"]["system"]["boot_id"]
            if system.is_boot_id(boot_id) and boot_id != old:
                return str(boot_id)
            last_seen = f"it still reports boot {boot_id!r}."
        except Refusal as refusal:
            last_seen = refusal.finding.evidence
        if time.monotonic() > deadline:
            raise Refusal("reboot_timed_out", f"After {timeout} s: {last_seen}")
        remote.disconnect()
        time.sleep(POLL_SECONDS)
