"""Asking for the test of verify.yml and the role gpu_verify. The request is kept in each host's record."""

from __future__ import annotations

import uuid
from dataclasses import replace
from typing import Any

from ....module_utils.basics import serial
from ....module_utils.basics.findings import Finding, finding
from ....module_utils.maintenance.operation import VerifyRequest
from ...cluster.nodes import Node
from ...run import census, options, survey, variable_checks, whole_request
from ...run.context import Context
from ...run.membership import nodes_of, only_finishes
from ...run.state import POOLS, HostState


def prepare(context: Context, state: HostState) -> dict[str, Any]:
    """Work out, with the host's own variables, what it should be asked for."""
    if not state.profile.has_summary:
        variable_checks.refuse_slices_without_cluster(context)
        state.findings += variable_checks.misspelt_guards(context)
        survey.survey(context, state, [])
    own, mode = context.settings.of("gpu_verify"), context.settings["gpu_maintenance_mode"]
    reason = context.settings["gpu_maintenance_reason"] or "verify its GPUs"
    state.test = VerifyRequest(uuid.uuid4().hex[:12], mode, reason, own["level"], own["duration"], own["tools"])
    return {}


def check(context: Context) -> dict[str, Any]:
    """Refuse a bad request as a whole, and otherwise list the hosts that can be tested."""
    fleet = context.fleet()
    if refused := whole_request.refusals(context, fleet, lenient=True):
        return whole_request.refusal_for(refused)
    nodes = nodes_of(context.nodes(), fleet)
    asked = {} if only_finishes(fleet) else {name: each for name, each in fleet.items() if not each.stopped}
    obstacles = {name: _obstacle(context, state, nodes.get(name)) for name, state in asked.items()}
    return {
        "to_test": [name for name, cause in obstacles.items() if not cause],
        "host_findings": serial.dump({name: [cause] for name, cause in obstacles.items() if cause}),
    }


def store(context: Context, state: HostState) -> dict[str, Any]:
    if not state.test or context.host_name not in context.registered(POOLS)["to_test"]:
        return {"skipped": True}
    queued = state.host_status.queue.test
    if queued and queued == replace(state.test, id=queued.id):  # Running a request again finishes it.
        state.test = queued
        return {}
    if context.apply:
        options.remote_host(context, state).tell("request_test", test=state.test)
    return {"changed": True}


def leave(_context: Context, state: HostState) -> dict[str, Any]:
    """A later role of the same play may start any maintenance."""
    state.test = None
    return {}


def _obstacle(context: Context, state: HostState, node: Node | None) -> Finding | None:
    if vetoes := census.vetoes(context, state, node, state.test.mode if state.test else ""):
        return finding("verify_refused", f"No test was requested, because {'; '.join(vetoes)}.")
    if state.host and not state.host.loaded and not state.operation:
        return finding("gpu_not_verified", "No NVIDIA driver is loaded.", remedy="Run site.yml, or doctor.yml.")
    return None
