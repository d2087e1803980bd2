"""What the controller asks of a host during maintenance. Every task but a poll runs under the host's lock."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

from ..basics import record as records
from ..basics import serial
from ..basics.findings import Finding, Refusal
from ..basics.record import Record
from ..host import observation
from ..host.observation import Observation
from ..host.pci import KnownGpus
from ..pools.status import PoolStatus
from ..repair import history
from ..repair.history import Attempt
from ..slurm import node as slurm
from ..slurm import reboot_request
from ..verify import model as verify
from . import host_status, kept_slots, operation, outages, reboot, request_queue, visits
from .operation import RECONFIGURE, Operation, VerifyRequest
from .quarantine import Quarantine
from .reboot import Permission, Reboot
from .request_queue import Request


@dataclass
class Tasks:
    """Each public method is a task, and takes the arguments that the controller sends."""

    host: Observation
    record: Record
    apply: bool
    driver_options: dict[str, Any]
    started: Reboot | None = None
    warnings: list[Finding] = field(default_factory=list)
    afterwards: Callable[[], verify.Verdict | None] | None = None
    """What a task has left to do once the lock is free."""
    saving_evidence: bool = False
    detached: bool = False
    """Whether the task has left work running that keeps the lock."""

    def store(self, new: dict[str, Any] | None) -> None:
        request_queue.store(self.record, serial.load(Operation, new) if new else None)

    def check_rollback_packages(self) -> None:
        self._package_work().check_rollback_packages(self.driver_options, self.host, self.record)

    def check_change(self, new: dict[str, Any]) -> None:
        self._package_work().check(serial.load(Operation, new), self.driver_options, self.host, self.record)

    def check_boot(self) -> None:
        reboot.check_next_boot(self.record, self.host)

    def change(self, new: dict[str, Any], permission: dict[str, Any]) -> None:
        allowed = serial.load(Permission, permission)
        reboot.refuse_unless_idle(self.host, allowed)
        self._package_work().start(serial.load(Operation, new), self.driver_options, self.host, self.record)

    def reboot(self, request_id: str, reason: str, permission: dict[str, Any], new: Any = None) -> None:
        allowed = serial.load(Permission, permission)
        asked = serial.load(Operation, new) if new else None
        on_trial = asked.kernel if asked and asked.is_on_trial and self.apply else ""
        with self._trial().booting_once(on_trial, self.record) if on_trial else nullcontext():
            self.started = reboot.start(
                self.record, self.host, request_id, reason, allowed, self.apply, self.warnings.extend
            )
        if new:
            self.store(new)

    def probe(self, new: dict[str, Any], request: dict[str, Any], returning: dict[str, Any] | None) -> None:
        started, asked = serial.load(Operation, new), serial.load(verify.Request, request)
        onward = serial.load(Operation, returning) if returning else None
        _probing().start(started, asked, self.host, self.record)
        self.afterwards = lambda: _probing().see_through(started, asked.level, onward)

    def quarantine(self, case: dict[str, Any], new: dict[str, Any]) -> None:
        request_queue.store(self.record, serial.load(Operation, new), serial.load(Quarantine, case))

    def save_evidence(self, incident: str, findings: list[dict[str, Any]]) -> None:
        progress = self._evidence().save(incident, [serial.load(Finding, each) for each in findings], self.host)
        self.saving_evidence = progress.under_way
        self.warnings += progress.warnings

    def repair(self, new: dict[str, Any], attempt: dict[str, Any], permission: dict[str, Any]) -> None:
        asked = serial.load(Operation, new), serial.load(Attempt, attempt), serial.load(Permission, permission)
        self.detached = self._rungs().start(*asked, self.host, self.record)

    def note_attempt(self, attempt: dict[str, Any], new: dict[str, Any] | None = None) -> None:
        history.note_attempt(self.record, serial.load(Attempt, attempt))
        if new:
            self.store(new)

    def request_test(self, test: dict[str, Any]) -> None:
        self.record.put("agenda", replace(request_queue.current(self.record), test=serial.load(VerifyRequest, test)))

    def accept_kernel(self, kernel: str) -> None:
        self.warnings += self._trial().accept(kernel, self.record)

    def reject_kernel(self, kernel: str, fallback: str) -> None:
        self._trial().reject(kernel, fallback, self.record)

    def confirm(self) -> None:
        reboot.confirm(self.record, self.host.system.boot_id)

    def terminate(self, permission: dict[str, Any]) -> None:
        reboot.signal(self.host, serial.load(Permission, permission))

    def slurm(self, action: str, reason: str = "") -> None:
        node = slurm.observe(self.host.workload)
        if not node or node.problem:
            raise Refusal("slurm_unreachable", node.problem if node else "slurmd has stopped.")
        actions: dict[str, Callable[[], None]] = {
            "cordon": lambda: slurm.cordon(node, reason),
            "quarantine": lambda: slurm.quarantine(node, reason),
            "uncordon": lambda: slurm.uncordon(node),
            "terminate": lambda: slurm.terminate(node),
            "park": lambda: slurm.park(node, reason),
            "unpark_closed": lambda: _hand_to_maintenance(node, reason),
        }
        actions[action]()

    def amend(self, add: list[dict[str, Any]], drop: list[str]) -> None:
        added = [serial.load(Request, each) for each in add]
        self.record.put("agenda", request_queue.current(self.record).amended(added, drop))

    def keep_slot(self, slot: dict[str, Any], ended: bool) -> None:
        kept_slots.keep(self.record, slot, ended)

    def cancel(self) -> None:
        reboot_request.withdraw()
        queue = request_queue.current(self.record)
        case = queue.quarantine and replace(queue.quarantine, requested_mode="")
        self.record.put("agenda", replace(queue, requests=[], test=None, quarantine=case))
        if (current := operation.current(self.record)) and current.probing:
            self.afterwards = lambda: _probing().stop(current)

    def park(self, reason: str) -> None:
        self.record.put("agenda", replace(request_queue.current(self.record), parked=reason))

    def join(self, pool: dict[str, Any]) -> None:
        new, old = serial.load(PoolStatus, pool), self.record.get("pool", PoolStatus)
        if not old or old.uid != new.uid or old.rank < new.rank:
            self.record.put("pool", new)

    def enqueue(self, pool: dict[str, Any], request: dict[str, Any], drop: list[str]) -> None:
        self.join(pool)  # First, since a rollout request is void without its rollout.
        self.amend([request], drop)

    def delete_pool(self) -> None:
        """Only what the pool asked for goes with it. Reboot requests and reasons to stay parked are the host's."""
        asked, current = request_queue.current(self.record), self.record.get("operation", Operation)
        rest = replace(asked, requests=[each for each in asked.requests if not each.rollout], result=None)
        is_the_pools = current and current.purpose == RECONFIGURE and not current.parked_because
        self.record.put_all({"pool": None, "agenda": rest})
        request_queue.store(self.record, None if is_the_pools else current)

    def retire(self) -> None:
        self.record.put_all({"pool": None, "agenda": None, "operation": None})

    def accept_hardware(self) -> None:
        from ..host import rdma  # Like the package work, it is not worth compiling for every call.
        from ..repair import noting

        gpus = KnownGpus([gpu.address for gpu in self.host.gpus])
        self.record.put_all({"gpus": gpus, "ports": rdma.accepted(rdma.ports())})
        self.record.put(
            history.SECTION, noting.without(history.recorded(self.record), gpus.addresses, int(time.time()))
        )

    def _package_work(self) -> ModuleType:
        from . import change  # Hosts compile each import afresh, and most calls of a maintenance do not need it.

        return change

    def _evidence(self) -> ModuleType:
        from ..support import evidence

        return evidence

    def _rungs(self) -> ModuleType:
        from ..repair import rungs

        return rungs

    def _trial(self) -> ModuleType:
        from ..updates import trial

        return trial


TASKS = [name for name, member in vars(Tasks).items() if callable(member) and not name.startswith("_")]


def work(options: dict[str, Any], apply: bool) -> dict[str, Any]:
    visits.note(options["visit"] if apply else None)
    if options["with_past"]:
        return _poll(None) | dict(serial.dump({"visits": visits.latest(), "outages": outages.recorded(Record())}))
    if not options["task"]:
        return _poll(options["health"] and options["health"] | {"remember": apply})
    with records.opened(writable=apply, patience=options["patience"]) as record:
        if options["expect"] is not None:
            operation.expect(record, serial.load(Operation, options["expect"]) if options["expect"] else None)
        driver_options = (options["driver"] or {}) | options["secrets"]
        tasks = Tasks(observation.observe(), record, apply, driver_options)
        if options["expect_boot"] not in (None, tasks.host.system.boot_id):
            raise Refusal("host_locked", "The host has booted since this run polled it.")
        if apply or options["task"] == "reboot":
            getattr(tasks, options["task"])(**options["arguments"])
        now = replace(host_status.read(tasks.host, record), locked=tasks.detached or options["task"] == "change")
    verdict = tasks.afterwards() if tasks.afterwards else None
    if verdict:
        stored = Record()
        now = replace(now, operation=operation.current(stored), queue=request_queue.current(stored))
    answer = {"host": tasks.host, "host_status": now, "reboot": tasks.started, "findings": tasks.warnings}
    return dict(serial.dump({**answer, "verdict": verdict, "saving_evidence": tasks.saving_evidence}))


def _hand_to_maintenance(node: slurm.SlurmNode, reason: str) -> None:
    if node.cordoned and node.reason.startswith(slurm.PARKED):
        slurm.drain(node, slurm.MAINTENANCE + reason)


def _poll(health_options: dict[str, Any] | None) -> dict[str, Any]:
    records.require_root()
    host = observation.observe()
    now = host_status.read(host)
    health = _assess(host, health_options) if health_options and not now.booting else None
    now = replace(now, gpu_history=history.recorded(Record())) if health else now
    verdict = _probing().result(now.operation) if now.operation and now.operation.probing else None
    return dict(serial.dump({"host": host, "host_status": now, "health": health, "verdict": verdict}))


def _probing() -> ModuleType:
    from . import probing  # Like the package work, it is too slow to import for every call.

    return probing


def _assess(host: Observation, options: dict[str, Any]) -> object:
    from ..health import assess, request  # So is this.

    return assess.assess(host, request.Request.from_options(options))
