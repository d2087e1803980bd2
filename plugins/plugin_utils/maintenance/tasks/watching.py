"""Glancing at the hosts that only wait. It happens inside the task that runs once, so Ansible reports none of it."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ....module_utils.basics import serial
from ....module_utils.basics.findings import Refusal
from ...run.context import Context
from ...run.state import HostState
from ..planner import FOR_JOBS, Order, is_time
from ..waits import Wait
from .polling import Poll


@dataclass(frozen=True)
class Glance:
    at: float
    needs_poll: bool = False
    waiting_for: Wait | None = None
    """Set if that is no longer what the host's latest poll found."""


def glance(context: Context, situation: dict[str, Any]) -> dict[str, Any]:
    """Run for one host. Any trouble is left to a poll, which names it."""
    state = HostState.registered(context.variables, context.play.path)
    try:
        wait = state and Poll(context, state, {"references": {}, "power_storage": {}, **situation}, Order()).glance()
    except Refusal:
        return {}
    return {"waiting_for": serial.dump(wait)}


def due(names: Sequence[str], fleet: Mapping[str, HostState], glances: Mapping[str, Glance]) -> list[str]:
    """List them in the order of their latest poll or glance."""
    latest = {name: max(fleet[name].poll_state.polled_at, glances.get(name, Glance(0)).at) for name in names}
    listed = (
        name for name in names if is_time(FOR_JOBS, latest[name], fleet[name].poll_state.waiting_since, time.time())
    )
    return sorted(listed, key=latest.__getitem__)


def take(context: Context, situations: Mapping[str, Any], polled: Mapping[str, Wait | None]) -> dict[str, Glance]:
    began = time.time()
    asked = {name: {"task": "glance", "situation": each} for name, each in situations.items()}
    answers = context.play.run_on_hosts(asked)

    def of(name: str) -> Glance:
        said = answers.get(name, {}).get("waiting_for")
        wait = serial.load(Wait, said) if said else None
        return Glance(began, not wait, None if wait == polled[name] else wait)

    return {name: of(name) for name in situations}


def apply(state: HostState, latest: Glance, polled: Wait | None) -> None:
    """Bring the round's own copy of a host's state up to date."""
    poll_state = state.poll_state
    wait = latest.waiting_for or polled
    state.poll_state = replace(poll_state, waiting_for=wait, polled_at=0 if latest.needs_poll else poll_state.polled_at)
