"""What the controller's state machine asks of a host, done under the host's lock."""

from __future__ import annotations

from typing import Any

from ..basics import serial, systemd
from ..basics.findings import Refusal
from ..basics.record import Record
from ..driver import window
from ..driver.ensure import Driver
from ..driver.request import Request
from ..host.observation import Observation
from . import operation, reboot
from .operation import Operation

PREPARE, APPLY_STAGED, RESTORE = DRIVER_TASKS = ("prepare", "apply_staged", "restore")


def work(options: dict[str, Any], host: Observation, record: Record, apply: bool) -> dict[str, Any]:
    started = None
    new = serial.load(Operation, options["store"]) if options["store"] else None
    if new:
        operation.expect(record, options["replacing"] and serial.load(Operation, options["replacing"]))
    if options["driver_task"] and apply:
        driver = Driver(Request.from_options(options["driver"] | options["secrets"]), host, record, apply)
        _driver_task(options["driver_task"], driver)
    if request := options["reboot"]:
        permission = serial.load(reboot.Permission, request["permission"])
        started = reboot.start(record, host, request["request_id"], request["reason"], permission, apply)
    if new and apply:
        operation.store(record, new)
    if options["confirm"] and apply:
        reboot.confirm(record, host.system.boot_id)
    answer = {"host": host, "booting": systemd.is_booting(), "operation": operation.current(record), "reboot": started}
    return dict(serial.dump(answer))


def _driver_task(task: str, driver: Driver) -> None:
    """Each task may be repeated after a killed run, and then finds its work done."""
    sets = driver.pinned.sets
    if task == PREPARE:
        window.check_way_back(driver)
    elif task == APPLY_STAGED and (target := sets.installing or sets.staged):
        window.switch_to(driver, target)
    elif task == RESTORE and not sets.restored:
        if not sets.previous or driver.pinned.cache.lacks(sets.previous):
            raise Refusal("rollback_unavailable", "The host has no earlier driver to go back to.")
        window.switch_to(driver, sets.previous, restoring=True)
