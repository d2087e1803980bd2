"""Resolving each pool's configuration, a dry run of it on the hosts, and only then storing it."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ....module_utils.basics import serial
from ....module_utils.basics.findings import Finding, Refusal
from ....module_utils.host.observation import Observation
from ....module_utils.pools.offers import Offers
from ....module_utils.pools.status import PoolSettings, PoolStatus, Spec
from ...ansible_api.remote import checked
from ...cluster.nodes import Nodes
from ...run import gpu_settings, peers, pool_copies, survey, whole_request
from ...run.components import COMPONENTS, PACKAGES
from ...run.context import Context
from ...run.membership import by_pool, match, nodes_of, shared_cluster
from ...run.profile import POOL_ROLES
from ...run.state import POOLS, HostState
from ...settings.variables import Settings
from ...updates import tasks as updates
from .. import declaration, inventory, manifests, revisions
from ..gpu_settings import gathered
from ..store import Pools


def declare(context: Context, state: HostState) -> dict[str, Any]:
    """The role's own preflight, in a play of the user's."""
    survey.survey_with_pool(context, state, PACKAGES)
    return {}


def resolve(context: Context) -> dict[str, Any]:
    fleet = context.fleet()
    shared_cluster(context, fleet)
    inventory.refuse_two_pools(context.play, fleet)
    pools, resolved, refusals = peers.pools(context, fleet), {}, {}
    failed_kernels = {}
    for name, members in by_pool(fleet).items() if context.profile.includes(*POOL_ROLES) else ():
        if not any(state.host and not state.stopped for state in members.values()):
            continue
        pool = PoolRun(context, name, members)
        try:
            if "updates" in context.profile.plan:
                failed_kernels[name] = updates.failed_kernels(name, members)
            resolved[name] = pool.decide(pools.get(name))
        except Refusal as refusal:
            refusals[name] = refusal.finding
    return {"pools": serial.dump(resolved), "refusals": serial.dump(refusals), "failed_kernels": failed_kernels}


def dry_run(context: Context, state: HostState) -> dict[str, Any]:
    status = pool_copies.status_of(context, state)
    if not status:
        return {}
    try:
        outdated = list(PACKAGES) if status.configuration != state.configuration else []
        state.configuration = status.configuration
        outdated += [gpu_settings.NAME] if gpu_settings.needs_new_plan(context, state) else []
        if outdated:
            survey.survey(context, state, outdated)
        for name in PACKAGES:
            if state.profile.includes(COMPONENTS[name].role):
                checked(state.plans[name])
    except Refusal as refusal:
        cause = refusal.finding
        if cause.code not in ("driver_unsupported", "version_unknown"):
            raise
        evidence = f"{cause.evidence} Its pool, {status.name}, is on {status.configuration}."
        remedy = "Give the host a gpu_node_pool_name of its own, or declare a version and flavour that all can have."
        raise Refusal(cause.code, evidence, remedy=remedy) from refusal
    return {}


def store(context: Context) -> dict[str, Any]:
    """Fail for all hosts if the request is refused on any. A host that does not answer is only left out."""
    fleet, earlier = context.fleet(), context.registered(POOLS)
    profile, members = context.profile, by_pool(fleet)
    pools = peers.pools(context, fleet)
    if profile.dry_run:
        pools = Pools(context.cluster, [], apply=False)
    refused = {name: serial.load(Finding, each) for name, each in earlier["refusals"].items()}
    # A rollback must not be stopped by a host that joined too late to have the old packages.
    with_operator = "operator" in profile.plan and profile.includes("gpu_operator")
    on_hosts = whole_request.refusals(context, fleet, with_operator, lenient=profile.earlier_revision)
    if refused or on_hosts:
        # A kubeconfig that names the wrong cluster must leave nothing in it.
        if context.cluster and not any(each.fatal for each in match(context.cluster, fleet)[1].values()):
            _show_refusals(pools, members, refused, on_hosts)
        of_pools = {
            host: [cause]
            for name, cause in refused.items()
            for host in [host for host, state in members[name].items() if state.no_offers == cause] or members[name]
        }
        return whole_request.refusal_for(of_pools | on_hosts)
    stored = {name: serial.load(PoolStatus, each) for name, each in earlier["pools"].items()}
    for name, dry_run in stored.items():
        run = PoolRun(context, name, members[name])
        before = pools.get(name)
        stored[name] = dry_run if profile.dry_run else pools.put(name, run.confirming(dry_run), declared=True)
        if before and before.active != stored[name].active and not profile.dry_run:  # No node runs that one yet.
            label = f"{context.settings['baremetal_gpu_label_prefix']}/pool"
            pools.count(name, [node for node in context.nodes() if node.labels.get(label) == name])
    is_forecast = profile.earlier_revision and not context.apply
    findings = [*pools.findings, *(note for each in stored.values() for note in revisions.notes(each, is_forecast))]
    if not profile.earlier_revision:
        declared = manifests.load(context.settings["gpu_node_pool_manifests"])
        findings += [note for name in stored for note in declaration.notes(declared.get(name))]
    nodes = {name: node.name for name, node in nodes_of(context.nodes(), fleet).items()} if not profile.dry_run else {}
    result = {"changed": pools.changed, "pools": serial.dump(stored), "findings": serial.dump(findings), "nodes": nodes}
    return result | {"failed_kernels": earlier["failed_kernels"]}


@dataclass
class PoolRun:
    """One pool, as the hosts of this run see it."""

    context: Context
    name: str
    members: Mapping[str, HostState]

    def decide(self, old: PoolStatus | None) -> PoolStatus:
        settings, now = self.context.settings, int(time.time())
        states = self.members.values()
        if self.context.profile.earlier_revision:
            if not old:
                raise Refusal("pool_unknown", f"Nothing is stored of pool {self.name}.")
            return revisions.roll_back(old, settings["gpu_node_pool_revision"])
        spec = self.spec()
        offers = {host: state.offers for host, state in self.members.items() if state.offers}
        cause = next((state.no_offers for state in states if state.no_offers), None)
        if cause and revisions.needs_offers(old, spec):
            raise Refusal.of(cause)
        # A host whose own copy has this spec was not asked for offers. What it planned for, it can have.
        choices = {host: kept for host, state in self.members.items() if (kept := self._kept(state, spec))} | offers
        for_gpus = self._gpu_settings(old.settings if old else revisions.NO_SETTINGS)
        if old:
            status = revisions.edit(old, spec, choices, now, for_gpus)
        else:
            status = revisions.create(self.name, spec, choices, now, for_gpus)
        status = replace(status, scouts=self._release_checkers(status))
        if offers and not cause:
            kinds = {_kind(state.host) for state in states if state.host and state.offers}
            status = revisions.hear_of_releases(status, offers, kinds >= status.scouts.keys(), now)
        return revisions.promote(status) if settings["gpu_node_pool_promote"] else status

    def confirming(self, dry_run: PoolStatus) -> Callable[[PoolStatus | None], PoolStatus]:
        def make(old: PoolStatus | None) -> PoolStatus:
            status = self.decide(old)
            if status.configuration != dry_run.configuration:
                raise Refusal("host_locked", f"Another run has just moved pool {self.name} to {status.configuration}.")
            return status

        return make

    def spec(self) -> Spec:
        specs = {host: state.spec for host, state in self.members.items() if state.spec}
        spec, hostvars = declaration.agreed(self.name, specs), self.context.variables["hostvars"]
        absent = [peer.name for peer in peers.known(self.context) if peer.pool == self.name]
        if not absent:
            return spec
        declared = manifests.load(self.context.settings["gpu_node_pool_manifests"])
        # A play's own variables do not show in hostvars, so the inventory is compared with itself.
        in_inventory = {host: Settings(hostvars[host], None) for host in (next(iter(specs)), *absent)}
        declaration.agreed(
            self.name, {host: declaration.spec_of(each, declared) for host, each in in_inventory.items()}
        )
        return spec

    def _gpu_settings(self, old: PoolSettings) -> PoolSettings:
        declaring = self.members if self.context.profile.includes(gpu_settings.NAME) else {}
        return gathered({host: state.gpu_settings or {} for host, state in declaring.items() if state.spec}, old)

    def _kept(self, state: HostState, spec: Spec) -> Offers | None:
        own = state.host_status.pool
        if not own or (own.name, own.spec) != (self.name, spec):
            return None
        return Offers({own.configuration.flavour: [own.configuration.driver]})

    def _release_checkers(self, status: PoolStatus) -> dict[str, str]:
        unknown = set(status.scouts.values()) - {*self.members, *(peer.name for peer in peers.known(self.context))}
        if unknown and self.context.cluster:  # They may be in another slice of the inventory.
            unknown -= {node.host_name for node in Nodes.of(self.context.cluster)}
        gone = unknown | {host for host, state in self.members.items() if not state.host}
        here = {_kind(state.host): host for host, state in reversed(list(self.members.items())) if state.host}
        return here | {kind: host for kind, host in status.scouts.items() if host not in gone}


def _kind(host: Observation) -> str:
    system, devices = host.system, sorted({f"{gpu.device_id:04x}" for gpu in host.gpus})
    return "-".join([system.distribution, system.release, system.machine, *devices])


def _show_refusals(
    pools: Pools,
    members: Mapping[str, Mapping[str, HostState]],
    refused: Mapping[str, Finding],
    on_hosts: Mapping[str, list[Finding]],
) -> None:
    for name, states in members.items():
        spec = next((state.spec for state in states.values() if state.spec), None)
        causes = [(host, on_hosts[host][0]) for host in states if host in on_hosts]
        named = [replace(cause, evidence=f"{host}: {cause.evidence}") for host, cause in causes]
        if spec and (cause := refused.get(name) or next(iter(named), None)):
            pools.refuse(name, spec, cause)
