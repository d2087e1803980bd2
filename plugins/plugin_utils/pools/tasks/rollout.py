"""Queuing a rollout: the packages go to every host, and each host that needs maintenance gets a request."""

from __future__ import annotations

import time
import uuid
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ....module_utils.basics import serial
from ....module_utils.basics.findings import finding
from ....module_utils.maintenance.operation import RECONFIGURE
from ....module_utils.maintenance.request_queue import Request
from ....module_utils.pools.status import PoolStatus
from ...cluster.nodes import Node, Nodes
from ...maintenance import intake
from ...maintenance.policy import PATCH
from ...maintenance.tasks.request import name_batches
from ...operator.node_marks import MIG_CONFIG
from ...run import applying, gpu_settings, options, peers, pool_copies, runtimes
from ...run.components import COMPONENTS, PACKAGES
from ...run.context import Context
from ...run.membership import by_pool, nodes_of, only_finishes
from ...run.state import POOLS, HostState
from ...updates import tasks as updates
from .. import rollouts


def stage(context: Context, state: HostState) -> dict[str, Any]:
    results = [pool_copies.join(context, state)]
    if state.operation and state.operation.has_begun and state.operation.is_in_maintenance:
        return results[0]  # Only its maintenance may touch its packages.
    if runtimes.NAME in state.host_status.staged:  # Its daemon may have been restarted since, or be idle by now.
        results.append(applying.apply(context, state, COMPONENTS[runtimes.NAME]))
    results += [applying.apply(context, state, COMPONENTS[name]) for name in (*PACKAGES, gpu_settings.NAME)]
    # Adopting packages changes which are the rollback packages.
    can_go_back = state.host_status.has_rollback_packages and state.runs_as_observed
    if state.results["driver"]["reboot_required"] and not state.host_status.driver.staged:
        state.findings.append(finding("reboot_required", "The host has not run a driver yet.", remedy="Run site.yml."))
    elif state.host_status.driver.staged and context.apply and not can_go_back:
        options.remote_host(context, state).check_rollback_packages()
    return {
        "changed": any(each.get("changed") for each in results),
        **{key: [item for each in results for item in each.get(key, [])] for key in ("changes", "diff")},
    }


def plan_updates(context: Context, state: HostState) -> dict[str, Any]:
    status, failed = pool_copies.status_of(context, state), context.registered(POOLS)["failed_kernels"]
    if not status or state.pool not in failed or (not state.profile.dry_run and state.fault):
        return {"skipped": True}
    return updates.plan(context, state, status, failed[state.pool])


def start(context: Context) -> dict[str, Any]:
    fleet, now = context.fleet(), int(time.time())
    nodes = nodes_of(Nodes.of(context.cluster), fleet) if context.cluster else {}
    # Stored batch names are digests of this text, so its form must not change.
    topic = f"{RECONFIGURE} {context.settings['gpu_maintenance_reason']}"
    pending = {name: state.host_status.queue.requests for name, state in fleet.items()}
    batch = context.settings["gpu_maintenance_request_id"] or name_batches(fleet, pending, [topic])[topic]
    pools, earlier, rollout_requests = peers.pools(context, fleet), context.registered(POOLS), {}
    statuses = dict(earlier["pools"])
    for name, members in by_pool(fleet).items():
        wanted = {host: request_for(context, state, nodes.get(host), batch) for host, state in members.items()}
        if not any(wanted.values()) or only_finishes(fleet):
            continue
        resolved = serial.load(PoolStatus, statuses[name]) if statuses.get(name) else None
        staged = resolved.active if resolved else 0
        begin = partial(_start, staged=staged, members=members, holder=context.run_name, now=now)
        # Check mode has stored no new revision, so it starts from the one that it resolved.
        status = pools.update(name, begin) if context.apply else resolved and begin(resolved)
        if status and status.rollout and status.rollout.revision == staged:
            statuses[name], rollout = serial.dump(status), status.rollout
            for host, request in wanted.items():
                if request and host not in rollout.failures:
                    # An earlier revision may well be the slower one, and going back to it must not be refused.
                    tolerance = None if status.held else members[host].policy.tolerated_loss
                    rollout_requests[host] = serial.dump(replace(request, rollout=rollout.id, tolerance=tolerance))
    kept = {name: earlier[name] for name in ("findings", "failed_kernels")}
    return {"changed": pools.changed, "pools": statuses, "rollout_requests": rollout_requests, **kept}


def _start(status: PoolStatus, staged: int, members: Mapping[str, HostState], holder: str, now: int) -> PoolStatus:
    if status.active != staged:  # Another run has moved the pool, and would be blamed for the packages of this one.
        return status
    return updates.fix_versions(rollouts.start(status, holder, now), members, now)


def request_for(context: Context, state: HostState, node: Node | None, batch: str) -> Request | None:
    """Return the request that the host needs, still without its rollout."""
    if not state.host or state.stopped or (not state.profile.dry_run and state.fault):
        return None
    layout = state.mig_config if node and node.labels.get(MIG_CONFIG) != state.mig_config else ""
    patches = PATCH in state.policy.hooks and batch not in state.host_status.queue.served
    mode, reason = (context.settings[f"gpu_maintenance_{name}"] for name in ("mode", "reason"))
    request = Request(f"{batch}@{uuid.uuid4().hex[:8]}", mode, reason, "", layout, patches, state.update.has_work)
    return request if intake.has_work(request, state.host_status) else None


def queue(context: Context, state: HostState) -> dict[str, Any]:
    held = [each for each in state.host_status.queue.requests if each.rollout]
    request = _new_request(context, state, held[0] if held else None)
    status, result = pool_copies.status_of(context, state), {}
    if request and request.updates and status:  # Only now are the rollout's versions known.
        result = updates.download(context, state, status, context.registered(POOLS)["failed_kernels"][state.pool])
        request = request if intake.has_work(request, state.host_status) else None
    state.would_reboot |= not context.apply and bool(request and status and status.running)
    if request and context.apply:  # Its advice is to run this very playbook.
        state.findings = [each for each in state.findings if each.code != "change_staged"]
    if not request or held == [request]:
        return result | pool_copies.join(context, state)
    if context.apply:
        replaced = [each.id for each in held]
        options.remote_host(context, state).tell("enqueue", pool=status, request=request, drop=replaced)
    return {"changed": True}


def _new_request(context: Context, state: HostState, held: Request | None) -> Request | None:
    wanted = context.registered(POOLS)["rollout_requests"].get(context.host_name)
    if not wanted:
        return None
    request, operation = serial.load(Request, wanted), state.operation
    if not held:
        return None if operation and operation.is_in_maintenance and operation.purpose == RECONFIGURE else request
    if held.rollout != request.rollout:
        return request
    # Under its old id, a maintenance that is under way goes on.
    return replace(request, id=held.id, patches=held.patches or request.patches)
