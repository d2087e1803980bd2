"""Slurm behind the state machine. Its commands run on the host itself."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils.basics.findings import Refusal
from ....module_utils.maintenance.operation import Operation
from ....module_utils.maintenance.quarantine import Quarantine
from ....module_utils.slurm.node import SlurmNode
from ...operator.service import Awaited
from .. import ladder
from ..ports import Occupancy
from ..remote_host import RemoteHost


class Slurm:
    name = "slurm"

    def __init__(self, host: RemoteHost) -> None:
        self._host = host

    def vetoes(self, operation: Operation) -> list[str]:
        return []

    def occupancy(self, operation: Operation) -> Occupancy:
        node = self._host.host_status.slurm
        if not node or node.problem:  # Unknown is not idle.
            return Occupancy([f"an answer from Slurm ({node.problem if node else 'slurmd does not run'})"])
        return Occupancy(list(node.jobs.values()))

    def note_service(self, operation: Operation) -> Operation:
        return replace(operation, served_slurm=True)

    def cordon(self, operation: Operation) -> None:
        # Without slurmd no job can start.
        if self._host.host_status.slurm and not self._node().cordoned:
            self._host.guarded("slurm", action="cordon", reason=operation.reason)

    def is_cordoned(self) -> bool:
        return not self._host.host_status.slurm or self._node().cordoned

    def evict(self, dry_run: bool) -> list[str]:
        return []

    def terminate(self, grace: int) -> None:
        if self._node().jobs:
            self._host.guarded("slurm", action="terminate")

    def revive(self) -> None:
        pass  # The health check lifts its own drain.

    def pause_dcgm(self) -> bool:
        return True

    def restore_dcgm(self) -> None:
        pass

    def quarantine(self, case: Quarantine) -> None:
        reason = f"{'needs replacement' if case.needs_replacement else 'quarantined'}: {ladder.summary(case)}".strip()
        if self._host.host_status.slurm and self._node().lacks_quarantine(reason):
            self._host.guarded("slurm", action="quarantine", reason=reason)

    def free_gpus(self, operation: Operation) -> list[str]:
        return []

    def restore_gpus(self) -> None:
        pass

    def before_reboot(self, operation: Operation) -> None:
        pass

    def awaited(self, operation: Operation) -> Awaited:
        if not self._host.host_status.slurm:
            return Awaited("slurmd to start")
        node = self._node()
        refused = f"Slurm to accept the node, which is {'+'.join(node.state)}: {node.reason}"
        return Awaited("" if node.registered else refused)

    def uncordon(self, operation: Operation) -> None:
        if self._host.host_status.slurm and self._node().cordoned_by_us:
            self._host.guarded("slurm", action="uncordon")

    def announce(self, before: Operation | None, after: Operation | None) -> None:
        pass  # The drain's reason says it.

    def conclude(self, operation: Operation) -> None:
        pass  # Slurm's request named the boot that has ended.

    def _node(self) -> SlurmNode:
        node = self._host.host_status.slurm or SlurmNode(problem="slurmd does not run.")
        if node.problem:
            raise Refusal("slurm_unreachable", node.problem)
        return node
