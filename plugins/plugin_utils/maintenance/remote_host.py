"""The real host behind the state machine."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Finding
from ...module_utils.health.assess import Health
from ...module_utils.host.observation import Observation
from ...module_utils.maintenance.host_status import HostStatus
from ...module_utils.maintenance.operation import Operation
from ...module_utils.maintenance.quarantine import Quarantine
from ...module_utils.maintenance.reboot import Permission
from ...module_utils.repair.history import Attempt
from ...module_utils.verify.model import Request, Verdict
from ..ansible_api.remote import Remote

# A round waits for its slowest host, so a held lock is left for the next round.
LOCK_PATIENCE = 5


class RemoteHost:
    def __init__(
        self,
        remote: Remote,
        known: tuple[Observation, HostStatus] | None,
        driver: tuple[dict[str, Any], dict[str, str]],
        health: dict[str, Any],
        on_answer: Callable[[RemoteHost], None],
        visit: dict[str, Any] | None = None,
    ) -> None:
        self._remote, self._health, self._on_answer = remote, health, on_answer
        self._driver = dict(zip(("driver", "secrets"), driver, strict=True))
        if known:  # Otherwise the first call must be a poll.
            self.seen, self.host_status = known
        self._visit = visit
        self.changed = False
        self.warnings: list[Finding] = []
        """Those of the latest call, such as what the boot check could not know."""
        self.verdict: Verdict | None = None
        self._assessed: dict[str, Any] | None = None
        self._saving_evidence = False

    def poll(self, with_health: bool) -> None:
        self._call({"visit": self._visit, **({"health": self._health} if with_health else {})})

    def findings(self) -> list[Finding]:
        """Ask the host, unless its latest answer came with its health."""
        return serial.load(Health, self._assessed or self._remote.call("gpu_health_info", self._health)).findings

    def store(self, operation: Operation | None) -> None:
        self.guarded("store", new=operation)

    def prepare(self, operation: Operation) -> None:
        if not operation.needs_reboot:
            return
        # These store no operation, but the next swap compares with their answer, so they need the guard too.
        if operation.changes_packages:
            self._call({"task": "check_change", "arguments": {"new": operation}, **self._guard(), **self._driver})
        if not (operation.changes_driver or operation.patches or operation.kernel):  # These may mend the next boot.
            self.check_next_boot()

    def check_next_boot(self) -> None:
        self._call({"task": "check_boot", **self._guard()})

    def check_rollback_packages(self) -> None:
        self._call({"task": "check_rollback_packages", **self._driver})

    def change(self, operation: Operation, permission: Permission) -> None:
        self.guarded("change", self._driver, new=operation, permission=permission)

    def reboot(self, operation: Operation, permission: Permission) -> None:
        # The boot is part of the name, since a restore is the same operation's second reboot.
        request_id = f"{operation.id}/{operation.boot_id}"
        self.guarded("reboot", request_id=request_id, reason=operation.reason, permission=permission, new=operation)

    def probe(self, operation: Operation, request: Request, returning: Operation | None) -> None:
        self.guarded("probe", new=operation, request=request, returning=returning)

    def quarantine(self, case: Quarantine, operation: Operation) -> None:
        self.guarded("quarantine", case=case, new=operation)

    def save_evidence(self, incident: str, findings: list[Finding]) -> bool:
        arguments = {"incident": incident, "findings": findings}
        self._call({"task": "save_evidence", "arguments": arguments, **self._guard()})
        return not self._saving_evidence

    def repair(self, operation: Operation, attempt: Attempt, permission: Permission) -> None:
        self.guarded("repair", new=operation, attempt=attempt, permission=permission)

    def note_attempt(self, attempt: Attempt, operation: Operation | None = None) -> None:
        self.guarded("note_attempt", attempt=attempt, new=operation)

    def accept_kernel(self, operation: Operation) -> None:
        self.guarded("accept_kernel", kernel=operation.kernel)

    def reject_kernel(self, operation: Operation) -> None:
        self.guarded("reject_kernel", kernel=operation.kernel, fallback=operation.old_kernel)

    def terminate(self, permission: Permission) -> None:
        self.guarded("terminate", permission=permission)

    def guarded(self, task: str, options: dict[str, Any] | None = None, **arguments: Any) -> None:
        """Run a task only if the host's operation and boot are still the ones that were seen."""
        self._call({"task": task, "arguments": arguments, **self._guard(), **(options or {})})
        self.changed = True

    def tell(self, task: str, **arguments: Any) -> None:
        """Run a task whatever the host's operation is."""
        self._call({"task": task, "arguments": arguments})
        self.changed = True

    def _guard(self) -> dict[str, Any]:
        operation, boot_id = self.host_status.operation, self.seen.system.boot_id
        return {"expect": operation or {}, "expect_boot": boot_id, "patience": LOCK_PATIENCE}

    def _call(self, options: dict[str, Any]) -> None:
        answer = self._remote.call("host_operation", serial.dump(options))
        self.seen, self.host_status = (
            serial.load(Observation, answer["host"]),
            serial.load(HostStatus, answer["host_status"]),
        )
        self._assessed = answer.get("health")
        self._saving_evidence = bool(answer.get("saving_evidence"))
        self.verdict = serial.load(Verdict, answer["verdict"]) if answer.get("verdict") else None
        self.warnings = [serial.load(Finding, each) for each in answer.get("findings", [])]
        self._on_answer(self)
