"""One round of a host's maintenance operation. Waiting happens between rounds, where it holds no fork."""

from __future__ import annotations

import time
from typing import Any

from ...module_utils.basics.findings import Refusal, finding
from ...module_utils.host.observation import Observation
from ...module_utils.maintenance import operation as phases
from ...module_utils.maintenance.operation import Operation
from ..cluster.nodes import Nodes
from ..maintenance.machine import INTERRUPTIONS, Progress, Scheduler, Step
from ..maintenance.ports import Kubernetes, NoScheduler, RemoteHost
from . import preflight
from .context import Context
from .state import HostState


def advance(context: Context, state: HostState) -> dict[str, Any]:
    if not state.host:
        preflight.survey(context, state, [])
    if not state.operation or not state.host:
        return {}
    scheduler = _scheduler(context, state, state.host, state.operation)
    host = remote_host(context, scheduler_asked=isinstance(scheduler, Kubernetes))
    if not context.apply:
        return _predict(state, Step(host, scheduler, state.host), state.operation)
    state.had_window = True
    try:
        progress = _step(state, host, scheduler, state.operation)
    except Refusal as refusal:
        if refusal.finding.code not in INTERRUPTIONS or refusal.finding.code == "host_locked":
            raise
        progress = Progress(state.operation, f"an answer; last seen: {refusal.finding.evidence}")
    state.operation = None if progress.operation.phase == phases.RETURNED else progress.operation
    state.touched |= host.changed
    if progress.finding:
        state.findings.append(progress.finding)
        state.stopped = progress.operation.phase == phases.PARKED
    return {
        "changed": host.changed,
        "phase": progress.operation.phase,
        **_pause(context, state, progress, host.changed and progress.operation.phase == phases.REBOOTING),
    }


def remote_host(context: Context, scheduler_asked: bool) -> RemoteHost:
    driver = preflight.without_secrets(preflight.module_options(context.settings, "driver"))
    health = preflight.health_options(context) | {"expected_version": ""}
    return RemoteHost(context.remote, scheduler_asked, driver, health)


def _step(state: HostState, host: RemoteHost, scheduler: Scheduler, operation: Operation) -> Progress:
    state.host = host.observe()
    if (
        state.waiting_since
        and host.stored
        and (host.stored.phase, host.stored.boot_id) == (phases.REBOOTING, state.host.system.boot_id)
    ):
        operation = host.stored
        return Progress(operation, "the host to shut down")
    return Step(host, scheduler, state.host).take(host.stored or operation)


def _scheduler(context: Context, state: HostState, host: Observation, operation: Operation) -> Scheduler:
    if not context.cluster:
        return NoScheduler()
    if not state.node_name:
        node = Nodes.of(context.cluster).find(host.system, operation.boot_id)
        state.node_name = node.name if node else ""
    return (
        Kubernetes(context.cluster, state.node_name, context.settings["baremetal_gpu_label_prefix"])
        if state.node_name
        else NoScheduler()
    )


def _predict(state: HostState, step: Step, operation: Operation) -> dict[str, Any]:
    if step.seen.system.boot_id != operation.boot_id:
        return {"changed": bool(step.seen.loaded), "msg": "Would return the host to service if it is fit."}
    if evidence := step.obstacles():
        code = "reboot_required" if operation.purpose == phases.FIRST_INSTALL else "host_busy"
        state.findings.append(finding(code, evidence, severity="warning"))
        return {}
    return {"changed": True, "msg": f"Would reboot the host to {operation.reason}."}


def _pause(context: Context, state: HostState, progress: Progress, new_reboot: bool) -> dict[str, Any]:
    if not progress.waiting_for:
        state.waiting_since = None
        return {}
    context.remote.disconnect()
    timeout = context.settings["gpu_maintenance_boot_timeout"]
    if not state.waiting_since or new_reboot:
        state.waiting_since = time.time()
    waited = time.time() - state.waiting_since
    if waited > timeout:
        state.waiting_since = None
        raise Refusal("reboot_timed_out", f"After {timeout} s the run was still waiting for {progress.waiting_for}")
    return {"msg": f"Waiting for {progress.waiting_for}", "pause": pause_after(waited, timeout)}


def pause_after(waited: float, timeout: int) -> int:
    """Look often at first, then less, so that any deadline takes fewer than a hundred rounds."""
    return int(max(2, min(waited / 8, max(15, timeout / 30))))
