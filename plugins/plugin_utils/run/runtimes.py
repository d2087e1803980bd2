"""The component for container runtimes other than plain containerd."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.findings import some
from ..settings.runtimes import request_of
from .context import Context
from .state import HostState

NAME = "runtimes"


def request(context: Context, _state: HostState, agents: Sequence[str] = ()) -> dict[str, Any]:
    return dict(serial.dump(request_of(context.settings, agents)))


def apply(context: Context, state: HostState, agents: list[str]) -> dict[str, Any]:
    plan = state.plans[NAME]
    if not plan.get("runtimes") and not plan.get("changed"):  # No earlier component installs one.
        return dict(plan)
    return context.remote.call("container_runtimes", {"request": request(context, state, agents)})


def remove(context: Context, state: HostState) -> dict[str, Any]:
    result = context.remote.call("container_runtimes", {"request": request(context, state), "undo": True})
    state.note(result)
    return result


def of_host(state: HostState) -> list[str]:
    return [f"{name} {release}".strip() for name, release in state.results.get(NAME, {}).get("runtimes", {}).items()]


def lines(fleet: Mapping[str, HostState]) -> str:
    """Say for the summary which hosts run what."""
    hosts: dict[str, list[str]] = {}
    for name, state in fleet.items():
        for each in of_host(state):
            hosts.setdefault(each, []).append(name)
    return "\n".join(f"Runtime {each}: {some(names)}" for each, names in hosts.items())
