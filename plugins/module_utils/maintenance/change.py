"""The package work of a maintenance. It runs detached, so it holds no fork and outlives the controller."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ..basics import disks
from ..basics.detach import detach
from ..basics.entry import cause_of_failure
from ..basics.findings import Refusal
from ..basics.outcome import Outcome
from ..basics.record import Record
from ..driver import switch
from ..driver.ensure import Driver
from ..driver.request import Request
from ..gpu_settings import kept
from ..gpu_settings import switch as gpu_settings
from ..host.observation import Observation
from ..packages import managers, space
from ..packages.pinned import Pinned
from ..runtimes import ensure as runtimes
from ..runtimes import table as runtime_table
from ..toolkit import refresh
from ..updates import applying, staging
from ..updates import model as updates
from . import request_queue, supplies
from .operation import CHANGED, Operation

SWITCHES: dict[str, Callable[[Observation, Record, bool], None]] = {
    runtimes.STAGED: runtimes.switch,
    kept.SECTION: gpu_settings.switch,
}
"""What makes each staged change that takes more than a reboot, and withdraws it; with True, what undoes it."""


def check_rollback_packages(options: dict[str, Any], host: Observation, record: Record) -> None:
    supplies.check_rollback_packages(Driver(Request.from_options(options), host, record, apply=True))


def check(operation: Operation, options: dict[str, Any], host: Observation, record: Record) -> None:
    """Refuse, before the node is cordoned, a change that the host lacks the room or the files for."""
    driver = Driver(Request.from_options(options), host, record, apply=True)
    if operation.changes_driver:
        supplies.check_driver(driver)
    if operation.changes_toolkit:
        supplies.check_toolkit(Pinned("toolkit", driver.pinned.manager, record))
    if operation.updates:
        staging.check(host, record)


def start(operation: Operation, options: dict[str, Any], host: Observation, record: Record) -> None:
    """Make the change in a process of its own, which keeps the host's lock and stores how it went."""
    # What still has a GPU open was excused or told to end, and must not defer any part of the change.
    idle = replace(host, workload=replace(host.workload, gpu_jobs=[]))
    driver = Driver(Request.from_options(options), idle, record, apply=True)
    if runtimes.STAGED in operation.switches:
        list(runtime_table.found(host.workload))  # It imports their files, which cannot be done once detached.
    request_queue.store(record, operation)

    def work() -> None:
        cause = cause_of_failure(lambda: _make(operation, driver, record))
        request_queue.store(record, replace(operation, refusal=cause) if cause else replace(operation, phase=CHANGED))

    _detach(work)


def _make(operation: Operation, driver: Driver, record: Record) -> None:
    """Each part may be repeated after a power cut, and then finds its work done."""
    restoring = bool(operation.failure)
    toolkit = Pinned("toolkit", managers.for_system(driver.host.system), record)
    undo: list[Callable[[], None]] = []

    def make_staged(names: list[str]) -> None:
        for name in names:
            SWITCHES[name](driver.host, record, restoring)
            undo.append(partial(SWITCHES[name], driver.host, record, True))

    # The GPUs' settings need nvidia-smi, which works only while the installed driver is the loaded one.
    first = [name for name in operation.switches if name == kept.SECTION and (operation.rebooted or not restoring)]
    try:
        make_staged(first)
        if operation.changes_driver:
            _switch_driver(driver, restoring)
            undo.append(lambda: _switch_driver(driver, restoring=True))
        if operation.changes_toolkit:
            _switch_toolkit(toolkit, driver.host, restoring)
            undo.append(lambda: _switch_toolkit(toolkit, driver.host, restoring=True))
        make_staged([name for name in operation.switches if name not in first])
        if operation.updates and not restoring:  # Last, so that a new kernel meets only the new driver.
            applying.apply(driver.host, record)
    except (Refusal, OSError):
        # A maintenance makes all of its change or none of it. After half an update, the node is parked instead.
        for step in () if restoring or updates.recorded(record).partial else reversed(undo):
            step()
        raise


def _switch_driver(driver: Driver, restoring: bool) -> None:
    driver.pinned.installed = driver.pinned.manager.installed()
    if target := driver.pinned.next_set(restoring):
        switch.switch_to(driver, target, restoring)


def _switch_toolkit(toolkit: Pinned, host: Observation, restoring: bool) -> None:
    toolkit.installed = toolkit.manager.installed()
    if target := toolkit.next_set(restoring):
        disks.check(space.going_back(space.transaction()))
        toolkit.switch(target, toolkit.pending_files(target, None), Outcome(), restoring)
    refresh.service().configure(host.workload, Outcome(), apply=True)  # Its drop-in follows the packaged unit.


def _detach(work: Callable[[], None]) -> None:
    # Ansible deletes the module's archive when the caller exits, so nothing can be imported from it later.
    import ansible.module_utils.urls  # noqa: F401  # pylint: disable=unused-import

    detach(work)
