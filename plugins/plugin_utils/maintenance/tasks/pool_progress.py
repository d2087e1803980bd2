"""Telling each NodePool how far its nodes have come, while the rounds go on."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from ....module_utils.basics.findings import Refusal
from ...cluster.nodes import Node, Nodes
from ...cluster.pods import Pod
from ...pools import nodepool
from ...run import peers, pool_copies
from ...run.context import Context
from ...run.membership import by_pool
from ...run.state import HostState
from .. import waits
from ..planner import Round
from . import progress


def publish(
    context: Context,
    fleet: Mapping[str, HostState],
    known: Nodes,
    matched: Mapping[str, Node],
    plan: Round,
    jobs: Mapping[str, list[Pod]],
    holder: str,
) -> None:
    """`holder` is blank once the run has ended. Nothing depends on this report, so an outage only delays it."""
    if not matched:
        return
    label = f"{context.settings['baremetal_gpu_label_prefix']}/pool"
    with suppress(Refusal):
        pools = peers.pools(context, fleet)
        for name, members in by_pool(fleet).items():
            if not (status := pools.get(name)):
                continue
            own = {host: state for host, state in members.items() if host in matched and state.host}
            current = {matched[host].name: pool_copies.is_up_to_date(state, status) for host, state in own.items()}
            unfinished = [
                nodepool.Unfinished(
                    matched[host].name if host in matched else host,
                    waits.phase_of(state.operation),
                    waits.since(state.operation),
                    progress.blocker(wait, jobs.get(host)) if wait else "",
                    wait.remedy if wait else "",
                    in_maintenance=bool(state.operation and state.operation.is_in_maintenance),
                )
                for host, state in members.items()
                if host in plan.waiting
                for wait in [plan.waiting[host]]
            ]
            nodes = [node for node in known if node.labels.get(label) == name]
            pools.count(name, nodes, current, nodepool.progress(unfinished, holder))
