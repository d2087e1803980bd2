"""A host's maintenance status: all that the controller needs besides the observation."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any

from ..basics import record as records
from ..basics import staged, systemd, versions
from ..basics.record import Record
from ..basics.staged import Change
from ..host.observation import Observation
from ..packages import cache, moves
from ..packages.model import PackageSet
from ..pools.status import PoolStatus
from ..repair import history
from ..repair import state as repairs
from ..repair.history import GpuHistory
from ..repair.state import Work
from ..slurm import node as slurm
from ..slurm import reboot_request
from ..slurm.node import SlurmNode
from ..updates import model as updates
from ..updates.model import Pending
from . import kept_slots, operation, request_queue
from .operation import Operation
from .request_queue import RequestQueue

REBOOT_REQUIRED = "/var/run/reboot-required"


@dataclass(frozen=True)
class Versions:
    """One component's package versions; each is "" for none."""

    active: str = ""
    staged: str = ""
    flavour: str = ""
    staged_flavour: str = ""


@dataclass(frozen=True)
class HostStatus:
    operation: Operation | None = None
    queue: RequestQueue = field(default_factory=RequestQueue)
    driver: Versions = field(default_factory=Versions)
    toolkit: Versions = field(default_factory=Versions)
    pool: PoolStatus | None = None
    booting: bool = False
    locked: bool = False
    """Whether something, such as a package transaction, holds the host's lock."""
    slurm: SlurmNode | None = None
    slurm_wants_reboot: bool = False
    reboot_required: int = 0
    """When the system's packages last asked for a reboot."""
    has_rollback_packages: bool = False
    """Whether it keeps the package files of its active driver."""
    half_changed: bool = False
    """Whether a package transaction of ours has neither finished nor been undone."""
    updates: Pending = field(default_factory=Pending)
    half_updated: bool = False
    """Whether the transaction of an OS update has changed packages and not finished."""
    failed_kernels: list[str] = field(default_factory=list)
    staged: dict[str, Change] = field(default_factory=dict)
    """What waits for a rollout besides packages."""
    gpu_history: GpuHistory = field(default_factory=GpuHistory)
    repair_work: Work | None = None
    """The latest service restart or GPU reset."""
    kept_slots: dict[str, Any] = field(default_factory=dict)
    """Those of other hosts whose power is being cycled."""

    @property
    def awaits_rollout(self) -> bool:
        return bool(self.driver.staged or self.toolkit.staged or self.staged)

    def loaded_package(self, host: Observation) -> str | None:
        """Return the package version of the loaded driver, or its bare version if its package is gone."""
        if not host.loaded:
            return None
        installed, loaded = self.driver.active, host.loaded.version
        return installed if versions.upstream(installed) == loaded else loaded


def read(host: Observation, record: Record | None = None, ask_slurm: bool = True) -> HostStatus:
    """Pass the record only while holding the host's lock."""
    # The lock is tried first: if it is free, whatever held it has already written its result.
    locked = not record and records.is_locked()
    record = record or Record()
    driver, toolkit = (moves.recorded(record, each) for each in ("driver", "toolkit"))
    updating = updates.recorded(record)
    return HostStatus(
        operation.current(record),
        request_queue.current(record),
        _versions(driver),
        _versions(toolkit),
        record.get("pool", PoolStatus),
        systemd.is_booting(),
        locked,
        slurm.observe(host.workload) if ask_slurm else None,
        reboot_request.is_open(host.system.boot_id),
        int(os.path.getmtime(REBOOT_REQUIRED)) + 1 if os.path.exists(REBOOT_REQUIRED) else 0,
        bool(driver.active and cache.has_files_of("driver", driver.active)),
        bool(driver.installing or toolkit.installing),
        updating.staged.summary if updating.staged else Pending(),
        updating.partial,
        updating.failed,
        staged=staged.pending(record, host.system.boot_id),
        gpu_history=history.recorded(record),
        repair_work=repairs.work(record),
        kept_slots=kept_slots.current(record),
    )


def _versions(sets: moves.Sets) -> Versions:
    none = PackageSet("", {}, {})
    active, staged = sets.active or none, sets.staged or none
    return Versions(active.version, staged.version, active.flavour, staged.flavour)
