"""What a node can wait for, and what would end each wait. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils.basics.findings import some
from ...module_utils.maintenance.operation import CORDONED, DRAINED, SLOT_TAKEN, WAITING, Operation


@dataclass(frozen=True)
class Wait:
    blocker: str
    """It completes "waiting for"."""
    remedy: str = ""
    patient: bool = False
    """Whether it has no end in sight, so that a run may leave it to the next."""
    ready: bool = False
    """Whether only a slot is missing."""
    on_pods: bool = False
    """Whether it is for pods that are jobs, which each round lists anew."""
    beside_pods: str = ""
    """The other jobs that it is for then."""
    code: str = ""
    """The code of the finding that interrupted the node, if that is what it waits out."""

    def continues(self, earlier: Wait | None) -> bool:
        """Tell whether the node waited for the same thing at its previous poll."""
        return earlier is not None and (earlier.code == self.code if self.code else earlier.blocker == self.blocker)


FOR_PODS = "match pods that may be evicted in gpu_maintenance_interruptible"
FOR_PROCESSES = "name units or programs that are no jobs in gpu_maintenance_excused"
FOR_BUDGETS = "Let the budget allow the eviction (`kubectl get pdb -A`), or delete the pod with kubectl."
THEN = "reconcile.yml then goes on."
BY_FORCE = "reboot.yml with gpu_maintenance_mode=immediate would end the work."
BOOT_TIMEOUT = "It gets gpu_maintenance_boot_timeout seconds for that."

SLOT = Wait("a free slot", "Raise gpu_maintenance_max_unavailable.", patient=True, ready=True)
OWN_SLOT = Wait("its slot")
CHANGE = Wait("its change to be made", "The output is in /var/log/baremetal-gpu.log on the host.")
SHUTDOWN = Wait("the host to reboot", BOOT_TIMEOUT)
SILENT_HOST = Wait("the host to come back", BOOT_TIMEOUT)
BOOT = Wait("the host to finish booting", BOOT_TIMEOUT)
PROBE = Wait("the test of its GPUs", "control.yml with baremetal_gpu_action=cancel stops it.")
DCGM_PODS = Wait("the Operator's DCGM pods to leave", "They get gpu_maintenance_eviction_timeout seconds for that.")
EVIDENCE = Wait("its evidence to be saved", "That takes six minutes at most.")
RUNG = Wait("its service restart or GPU reset")
SOAK = Wait("the end of its soak time", "Lower gpu_maintenance_soak.")
API = Wait("the Kubernetes API", "Bring it back within gpu_maintenance_boot_timeout, or run reconcile.yml afterwards.")
OTHER_PLAYBOOK = Wait("another run", "Run reconcile.yml.", patient=True)
NOTICE_PERIOD = Wait(
    "the end of the notice period",
    "Run reconcile.yml once it is over, or with a shorter gpu_maintenance_notice_period.",
    patient=True,
)
PATCH_TASKS = Wait(
    "a run that sets gpu_maintenance_patch_tasks",
    "Run reconcile.yml with gpu_maintenance_patch_tasks, as the rollout had it.",
    patient=True,
)
NEXT_ATTEMPT = Wait(
    "its next attempt, since its pods did not leave in time",
    "Raise gpu_maintenance_eviction_timeout, or set gpu_maintenance_mode to drain, which keeps trying.",
    patient=True,
)


def jobs(pods: Sequence[str], others: Sequence[str], excusable: bool, is_test: bool = False) -> Wait:
    ways = ["Let the work end", *([FOR_PODS] if pods else []), *([FOR_PROCESSES] if excusable else [])]
    blocker = ", ".join(filter(None, [some(pods), some(others)]))
    then = THEN if is_test else f"{THEN} {BY_FORCE}"
    return Wait(blocker, f"{', or '.join(ways)}; {then}", patient=True, on_pods=bool(pods), beside_pods=some(others))


def evictions(holdouts: Sequence[str], patient: bool) -> Wait:
    return Wait(some(holdouts), FOR_BUDGETS if patient else "", patient)


def window(windows: Sequence[str], timezone: str) -> Wait:
    remedy = "Run reconcile.yml during one, or with other gpu_maintenance_windows."
    return Wait(f"a maintenance window ({'; '.join(windows)}, {timezone})", remedy, patient=True)


def other_run(holder: str) -> Wait:
    remedy = (
        "A run that has died loses its nodes after gpu_maintenance_takeover_after. "
        "control.yml with baremetal_gpu_action=take_over takes them at once."
    )
    return Wait(f"{holder}, which is at work on it", remedy)


def deleted_node(name: str, patient: bool) -> Wait:
    remedy = "Restart the host's kubelet; or stop it, if the host has left the cluster."
    return Wait(f"Node {name}, which was deleted, to register again", remedy, patient)


def phase_of(operation: Operation | None) -> str:
    """Name the phase for people."""
    phase = operation.phase if operation else WAITING
    return {SLOT_TAKEN: "starting", CORDONED: "draining", DRAINED: "drained"}.get(phase, phase)


def since(operation: Operation | None) -> int:
    return 0 if not operation else operation.requested if operation.phase == WAITING else operation.since
