"""What each phase of the state machine works with, and what it answers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils.basics.findings import Finding, Refusal, finding
from ...module_utils.health.waivers import Waiver
from ...module_utils.maintenance.operation import Operation
from ...module_utils.verify.model import Measurement
from .intake import DesiredState
from .node_handle import NodeHandle
from .ports import INTERRUPTIONS
from .power_switch import PowerSwitch
from .slots import Slot
from .waits import Wait


@dataclass(frozen=True)
class Progress:
    operation: Operation | None
    waiting_for: Wait | None = None
    hook: str = ""
    finding: Finding | None = None
    """Why this run can do no more."""
    served: bool = False
    """Whether the operation has just ended, after a reboot."""

    @property
    def rests(self) -> bool:
        return bool(not self.operation or self.waiting_for or self.hook or self.finding)


@dataclass(frozen=True)
class HookResult:
    name: str
    error: str = ""


@dataclass
class PhaseContext:
    node: NodeHandle
    desired: DesiredState
    slot: Slot | None
    now: int
    watching_since: int = 0
    """Since when this run has been able to ask the schedulers. An outage must not use up a deadline."""
    hook_result: HookResult | None = None
    gives_way: bool = False
    """Whether other nodes need the place in which this one drains without end."""
    references: Sequence[Measurement] = ()
    """Good results of its like in the pool."""
    waivers: Sequence[Waiver] = ()
    power: PowerSwitch | None = field(default=None, kw_only=True)

    def hook(self, name: str, operation: Operation, failed: Callable[[Finding], Progress]) -> Progress | None:
        """Return None once the hook has passed, or if the user has none."""
        path = self.node.policy.hooks.get(name)
        if not path or name in operation.hooks:
            return None
        result, self.hook_result = self.hook_result, None
        if not result or result.name != name:
            return Progress(operation, hook=name)
        if result.error:
            return failed(finding("hook_failed", f"{path} failed: {result.error}"))
        return Progress(replace(operation, hooks={**operation.hooks, name: self.now}))

    def enter(self, phase: str, operation: Operation, **changes: Any) -> Operation:
        return replace(operation, phase=phase, since=self.now, **changes)


def unless_interrupted(refusal: Refusal) -> Finding:
    if refusal.finding.code in INTERRUPTIONS:
        raise refusal
    return refusal.finding
