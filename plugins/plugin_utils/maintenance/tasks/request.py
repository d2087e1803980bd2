"""Raising reboot requests: the user's own in reboot.yml, and those that the hosts call for in reconcile.yml."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ....module_utils.basics import serial
from ....module_utils.basics.codes.entry import WARNING
from ....module_utils.basics.findings import Finding, finding, some
from ....module_utils.maintenance.operation import MODES, SAFE
from ....module_utils.maintenance.request_queue import Request, batch_of
from ...cluster import conditions
from ...cluster.nodes import Node, Nodes
from ...run import census, health, options, triage, whole_request
from ...run.context import Context
from ...run.membership import nodes_of, only_finishes
from ...run.state import POOLS, HostState
from .. import batches, ladder
from . import repair

USER, HOST = "user", "host"
# Stored batch names are digests of it. If it changed, a repeated run would reboot hosts again.
DEFAULT_REASON = "Requested with reboot.yml"


def prepare(context: Context, state: HostState, on_behalf_of: str) -> dict[str, Any]:
    """Work out, with the host's own variables, what it should be asked for."""
    settings = context.settings
    if on_behalf_of == USER:
        reason = settings["gpu_maintenance_reason"] or DEFAULT_REASON
        state.request = Request(settings["gpu_maintenance_request_id"], settings["gpu_maintenance_mode"], reason)
    elif state.host:
        if not state.health_only_reports:
            health.read(context, state)
        state.request = _called_for(
            state, state.host.system.boot_id[:8], settings["gpu_maintenance_on_reboot_required"]
        )
    return {}


def raise_requests(context: Context, on_behalf_of: str) -> dict[str, Any]:
    fleet, by_user = context.fleet(), on_behalf_of == USER
    if refused := whole_request.refusals(context, fleet, lenient=True, needs_nodes="all" if by_user else "any"):
        return whole_request.refusal_for(refused)
    nodes = nodes_of(Nodes.of(context.cluster), fleet) if context.cluster else {}
    pending = {name: pending_reboots(state, nodes.get(name)) for name, state in fleet.items()}
    names = name_batches(fleet, pending, {state.request.reason for state in fleet.values() if state.request})
    halted = only_finishes(fleet)
    raised, found = {}, {name: conditions.warnings(node) for name, node in nodes.items()}
    decided = triage.Triage() if by_user else triage.of(context, fleet)
    for name, cause in decided.findings.items():
        found.setdefault(name, []).append(cause)
    for name, state in fleet.items():
        if not state.request or state.stopped or halted:
            continue
        request = replace(state.request, id=state.request.id or names[state.request.reason])
        if obstacle := _obstacle(context, state, nodes.get(name), request, by_user):
            found.setdefault(name, []).append(obstacle)
        elif not _is_covered(request, pending[name], by_any=not by_user):
            raised[name] = request
    for name in sorted(raised.keys() & nodes.keys()) if context.apply and context.cluster else ():
        conditions.raise_request(context.cluster, nodes[name], raised[name])  # type: ignore[arg-type]
    return {
        "changed": bool(raised),
        "msg": f"Requested a reboot of {some(raised)}." if raised else "No new request.",
        "raised": list(raised),
        **({} if by_user else {"triage": serial.dump(replace(decided, findings={}))}),
        "pending": [name for name, requests in pending.items() if requests and not halted],
        "on_hosts": serial.dump({name: each for name, each in raised.items() if name not in nodes}),
        "host_findings": serial.dump({name: causes for name, causes in found.items() if causes}),
    }


def store_on_host(context: Context, state: HostState) -> dict[str, Any]:
    """A host that has no Node keeps its requests itself."""
    raised = context.registered(POOLS)
    repair.follow_triage(context, state)
    state.touched |= not context.apply and context.host_name in raised["raised"]
    is_wanted = context.host_name in (*raised["raised"], *raised["pending"])
    state.would_reboot |= not context.apply and is_wanted and not state.host_status.queue.parked
    if context.apply and (request := raised["on_hosts"].get(context.host_name)):
        options.remote_host(context, state).tell("amend", add=[request], drop=[])
        return {"changed": True}
    if state.quarantines:
        return {"changed": True, "changes": [f"quarantine it for {ladder.named(triage.causes(state))}"]}
    return {"changed": True, "changes": ["test its new GPU"]} if repair.test_new_cards(context, state) else {}


def pending_reboots(state: HostState, node: Node | None) -> list[Request]:
    own = [each for each in state.host_status.queue.requests if not each.rollout]
    return own + (conditions.requests(node) if node else [])


def name_batches(
    fleet: Mapping[str, HostState], pending: Mapping[str, list[Request]], topics: Iterable[str]
) -> dict[str, str]:
    unfinished = [each.batch for requests in pending.values() for each in requests]
    unfinished += [batch_of(each) for state in fleet.values() if state.operation for each in state.operation.serving]
    served = [each for state in fleet.values() for each in state.host_status.queue.served]
    any_silent = any(not state.host for state in fleet.values())
    return {each: batches.name(each, unfinished, served, any_silent, int(time.time())) for each in topics}


def _called_for(state: HostState, boot: str, on_reboot_required: bool) -> Request | None:
    host_status = state.host_status
    if host_status.slurm_wants_reboot:
        return Request(f"slurm-{boot}", state.policy.slurm_mode, "scontrol reboot")
    if host_status.operation or host_status.queue.parked:
        return None
    if on_reboot_required and host_status.reboot_required:
        return Request(f"reboot-required-{host_status.reboot_required}", SAFE, "/var/run/reboot-required exists")
    # What has outlived one reboot would outlive the next.
    findings = state.health.findings if state.health else []
    codes = {each.code for each in findings if each.wants_reboot and not each.waived} - {*host_status.queue.lingering}
    codes.discard("driver_kernel_fault")  # The node may well be serving, so that reboot is the user's to ask for.
    return Request(f"findings-{boot}", SAFE, f"Found {some(sorted(codes))}") if codes else None


def _obstacle(context: Context, state: HostState, node: Node | None, request: Request, by_user: bool) -> Finding | None:
    if request.batch in state.host_status.queue.served:
        evidence = f"The host has been rebooted for request {request.batch} already."
        remedy = "For another reboot, give another gpu_maintenance_reason or gpu_maintenance_request_id."
        return finding("request_served", evidence, remedy=remedy)
    vetoes = census.vetoes(context, state, node, request.mode)
    if not vetoes:
        return None
    if by_user:
        remedy = "Change what is named; docs/reboots.md lists the guards."
        return finding("reboot_refused", f"No reboot was requested, because {'; '.join(vetoes)}.", remedy=remedy)
    return finding("request_ignored", f"{request.reason}, but {'; '.join(vetoes)}.", severity=WARNING)


def _is_covered(request: Request, pending: list[Request], by_any: bool) -> bool:
    if by_any:
        return any(MODES.index(each.mode) >= MODES.index(request.mode) for each in pending)
    return any((each.batch, each.mode) == (request.batch, request.mode) for each in pending)
