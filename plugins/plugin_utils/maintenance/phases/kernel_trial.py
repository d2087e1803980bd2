"""The verdict on a new kernel. It becomes the default only after every other check has passed."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils.maintenance import operation as phases
from ....module_utils.maintenance.operation import Operation
from ..phase_context import PhaseContext
from ..policy import CHECK


def unless_running(step: PhaseContext, operation: Operation) -> Operation | None:
    """Return the operation of a host that has come back without its new kernel. The old one is then validated."""
    running = step.node.host.seen.system.kernel
    if not operation.is_on_trial or running == operation.kernel:
        return None
    fault = f"It was to boot once, and the host runs {running}; if it panicked, the console's log says why."
    return _rejected(step, operation, fault)


def fall_back(step: PhaseContext, operation: Operation, fault: str) -> Operation:
    """One more reboot, into the old kernel. Only if the fault is there too can it be the driver's."""
    hooks = {name: at for name, at in operation.hooks.items() if name != CHECK}
    return step.enter(phases.CHANGED, _rejected(step, operation, fault), hooks=hooks)


def accept(step: PhaseContext, operation: Operation) -> None:
    if operation.is_on_trial:
        step.node.host.accept_kernel(operation)


def _rejected(step: PhaseContext, operation: Operation, fault: str) -> Operation:
    rejected = replace(operation, kernel_failure=f"Kernel {operation.kernel} failed its trial. {fault}")
    step.node.host.reject_kernel(rejected)
    return rejected
