"""The day-two controls of control.yml: first what they change in the cluster and the pools, then on each host."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ....module_utils.basics import serial
from ....module_utils.basics.findings import Refusal, finding, some
from ....module_utils.maintenance.operation import PARKED
from ....module_utils.pools.status import PoolStatus
from ...cluster import conditions, cordon, ledger, quarantine_condition
from ...cluster.api import Cluster, retrying
from ...cluster.nodes import Node, Nodes
from ...operator import dcgm_pods, node_marks
from ...pools import rollouts
from ...run import options, peers, pool_copies, variable_checks, whole_request
from ...run.context import Context
from ...run.membership import by_pool, nodes_of
from ...run.state import HostState
from ...settings.variables import ACTIONS
from ..remote_host import RemoteHost
from . import coordinate, repair

NEED_NAMED_HOSTS = ("park", "retire", "accept_hardware", "take_over", "repair")
REFUSED_IN_MAINTENANCE = ("retire", "delete_pool")
# After these the run sees its hosts' maintenance through, so nodes that were only waiting return to service.
RESUMING = ("cancel", "abort", "release", "take_over", "repair")


def on_cluster(context: Context) -> dict[str, Any]:
    fleet, action = context.fleet(), context.settings["baremetal_gpu_action"]
    _check(context, action)
    if action == "repair":
        if len(fleet) > 1:  # The circuit breaker does not apply to a request.
            raise Refusal("invalid_setting", f"repair is for one host, not {len(fleet)}.", remedy="Name it in --limit.")
        variable_checks.refuse_slices_without_cluster(context)
        coordinate.check_hooks(context)
    refused = whole_request.refusals(context, fleet, lenient=True, needs_nodes="none" if action == "retire" else "any")
    for name, state in fleet.items():
        if action in REFUSED_IN_MAINTENANCE and state.operation and state.operation.is_in_maintenance:
            evidence = f"Its operation to {state.operation.reason} is at {state.operation.phase}."
            refused[name] = [finding("in_maintenance", evidence, remedy="Cancel it, or let reconcile.yml finish it.")]
    if refused:
        return whole_request.refusal_for(refused)
    result = _on_pools(context, fleet, action)
    if context.cluster and context.apply and action in (*NODE_ACTIONS, "take_over"):
        cluster, matched = context.cluster, nodes_of(Nodes.of(context.cluster), fleet)
        if action in ("retire", "take_over"):
            result["changed"] |= retrying(lambda: _on_slots(cluster, fleet, matched, action))
        for node in matched.values() if action in NODE_ACTIONS else ():
            result["changed"] |= _on_node(context, cluster, node, action)
    return {**result, "resumes": action in RESUMING}


def on_host(context: Context, state: HostState) -> dict[str, Any]:
    action, reason = context.settings["baremetal_gpu_action"], context.settings["gpu_maintenance_reason"]
    if action in ("pause", "resume", "abort"):
        return pool_copies.join(context, state)
    if action == "take_over":
        return {}
    if action == "repair":
        return repair.request(context, state)
    if not context.apply:
        return {"changed": True}
    host, before = options.remote_host(context, state), state.host_status
    if action in ("park", "release"):
        host.tell("park", reason=reason if action == "park" else "")
        if host.host_status.slurm:
            _on_slurm(host, reason if action == "park" else "")
        # The user vouches for whatever was left half done; the health gate still has its say.
        if action == "release" and state.operation and state.operation.phase == PARKED:
            released = replace(state.operation, parked_because="Released by the user.", awaits_scheduler=False)
            host.store(replace(released, returns_once_fit=True, condemned=False))
        if action == "release":
            repair.release(host)
    else:
        host.tell(action)
    return {"changed": state.host_status != before or action == "accept_hardware"}


def _on_slurm(host: RemoteHost, reason: str) -> None:
    operation = host.host_status.operation
    if not reason and operation and (operation.is_in_maintenance or operation.quarantined):
        host.tell("slurm", action="unpark_closed", reason=operation.reason)
    else:
        host.tell("slurm", action="park", reason=reason)


def _check(context: Context, action: str) -> None:
    if not action:
        raise Refusal(
            "invalid_setting", "baremetal_gpu_action is not set.", remedy=f"Set it to one of: {some(ACTIONS, 20)}."
        )
    named = context.variables.get("ansible_limit") or context.play.extra_variables.get("gpu_hosts")
    if action in (*NEED_NAMED_HOSTS, "delete_pool") and not named:
        raise Refusal("invalid_setting", f"{action} would apply to every host.", remedy="Name the hosts with --limit.")
    if action == "park" and not context.settings["gpu_maintenance_reason"]:
        raise Refusal("invalid_setting", "park needs a reason.", remedy="Set gpu_maintenance_reason.")
    if action == "delete_pool" and (absent := [peer.name for peer in peers.known(context)]):
        raise Refusal("invalid_setting", f"The pool also has {some(absent)}.", remedy="Name all of its hosts.")


def _on_pools(context: Context, fleet: Mapping[str, HostState], action: str) -> dict[str, Any]:
    store, statuses = peers.pools(context, fleet), {}
    because = f"By {context.run_name}: {context.settings['gpu_maintenance_reason'] or 'no reason given'}."
    changes: dict[str, Callable[[PoolStatus], PoolStatus]] = {
        "pause": partial(rollouts.pause, because=because),
        "abort": partial(rollouts.abort, because=because),
        "resume": partial(rollouts.resume, now=int(time.time())),
    }
    for name in by_pool(fleet):
        if action == "delete_pool":
            store.delete(name)
        elif action in changes:
            statuses[name] = store.update(name, changes[action])
            if not statuses[name]:
                raise Refusal("pool_unknown", f"Nothing is stored of pool {name}.")
    states = [
        f"The rollout of pool {name} is {each.rollout.state}."
        for name, each in statuses.items()
        if each and each.rollout
    ]
    told = {"report": "\n".join(states) or "There is no rollout."} if statuses else {}
    return {"changed": store.changed, "pools": serial.dump(statuses), **told}


def _on_slots(cluster: Cluster, fleet: Mapping[str, HostState], matched: Mapping[str, Node], action: str) -> bool:
    """A retired host stops counting against its pool's limit. One that is taken over only loses its run."""
    stored, names = ledger.read(cluster), {node.name for node in matched.values()}
    own = {key: slot for key, slot in stored.slots.items() if key in names or slot["host"] in fleet}
    slots = {key: slot for key, slot in stored.slots.items() if key not in own}
    if action == "take_over":
        slots |= {key: slot | {"holder": "", "expires": 0} for key, slot in own.items()}
    ledger.write(cluster, stored, slots)
    return slots != stored.slots


def _on_node(context: Context, cluster: Cluster, node: Node, action: str) -> bool:
    retrying(lambda: NODE_ACTIONS[action](context, cluster, Node(cluster.get(node.path))))
    return Node(cluster.get(node.path)).version != node.version


def _leave_pool(context: Context, cluster: Cluster, node: Node) -> None:
    prefix = context.settings["baremetal_gpu_label_prefix"]
    cluster.patch(node.path, {"metadata": {"labels": {f"{prefix}/pool": None}}})


def _retire(context: Context, cluster: Cluster, node: Node) -> None:
    _cancel(context, cluster, node)
    quarantine_condition.clear(cluster, node)
    dcgm_pods.restore(cluster, node)
    cluster.patch(node.path, node_marks.retirement(context.settings["baremetal_gpu_label_prefix"]))


def _cancel(_context: Context, cluster: Cluster, node: Node) -> None:
    conditions.clear(cluster, node, [each.id for each in conditions.requests(node)])


NODE_ACTIONS: dict[str, Callable[[Context, Cluster, Node], None]] = {
    "cancel": _cancel,
    "park": lambda context, cluster, node: cordon.park(cluster, node, context.settings["gpu_maintenance_reason"]),
    "release": lambda _context, cluster, node: cordon.park(cluster, node, ""),
    "retire": _retire,
    "delete_pool": _leave_pool,
}
