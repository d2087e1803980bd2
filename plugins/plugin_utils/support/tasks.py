"""The tasks of support_bundle.yml."""

from __future__ import annotations

import base64
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from ...module_utils.basics import serial
from ...module_utils.basics.disks import MIB
from ...module_utils.basics.findings import Refusal, one_line
from ...module_utils.health import waivers
from ...module_utils.support import sources
from ...module_utils.support.inspection import Inspection
from ...module_utils.support.model import Gap, Limits
from ...module_utils.support.parcel import Piece
from ..cluster.api import Cluster
from ..cluster.nodes import Node
from ..maintenance import parking
from ..operator import diagnosis, operands
from ..power import access
from ..power import report as bmc
from ..power.identity import Identity
from ..reports import notes, table
from ..reports.tasks import summary as run_summary
from ..run import membership, options, survey, variable_checks
from ..run.context import Context
from ..run.profile import Profile
from ..run.state import FLEET, HostState
from ..settings import passwords
from . import archive, of_cluster, summary
from .archive import Archive
from .case import Case

T = TypeVar("T")
NAME = "support_bundle"
# Shares of the time limit.
INSPECTING, COLLECTING, CLUSTER, BMC = 0.25, 0.5, 0.125, 0.125
# Shares of the size limit. The rest is for the summary, the JSON files and the archive's own headers.
HOST_FILES, ALL_LOGS = 0.75, 0.9


def inspect(context: Context, state: HostState) -> dict[str, Any]:
    state.profile = Profile(report_as=NAME)
    variable_checks.refuse_inventory_targets(context)
    state.findings += variable_checks.warnings(context)
    state.without_effect = variable_checks.without_effect(context, [])
    survey.read_settings(context, state)
    health = options.health(context, context.settings["nvidia_driver_version"])
    seen = _ask(context, Inspection, "inspect", health_options=health, seconds=_seconds(context, INSPECTING))
    state.host, state.host_status, state.plans[NAME] = seen.host, seen.status, serial.dump(seen)
    return {}


def find_nodes(context: Context) -> dict[str, Any]:
    """Once, since finding a Node takes a list of them all."""
    fleet = context.states()
    try:
        found = membership.nodes_of(context.nodes(), fleet) if membership.shared_cluster(context, fleet) else {}
    except Refusal as refusal:
        return {"problem": refusal.finding.evidence}
    return {"nodes": {name: node.name for name, node in found.items()}}


def write(context: Context, state: HostState) -> dict[str, Any]:
    if not state.cluster_settings:  # Its variables were refused.
        return {"skipped": True}
    seen = serial.load(Inspection, state.plans.pop(NAME)) if NAME in state.plans else None
    case = Case(context.host_name, int(time.time()), seen)
    path = archive.path_for(context.settings["gpu_health_report_dir"] or os.getcwd(), case.host_name, case.at)
    if not context.apply:
        state.results[NAME] = {"archive": str(path)}
        return {}
    try:
        with archive.writing(path, _size(context, ALL_LOGS), passwords.of(context.settings)) as bundle:
            _fill(context, state, case, bundle)
    except OSError as error:
        raise Refusal("bundle_not_written", f"{path.parent}: {error.strerror}.") from error
    first = next((each.code for each in case.findings), "")
    state.results[NAME] = {"archive": str(path), "size": path.stat().st_size, "gaps": len(case.gaps), "first": first}
    return {}


def report(context: Context) -> dict[str, Any]:
    fleet = context.states("ansible_play_hosts_all")
    rows = [_row(name, state, context.apply) for name, state in fleet.items()]
    text = [
        table.render(("host", "state", "finding", "size", "gaps", "archive"), rows),
        *notes.grouped({name: state.findings for name, state in fleet.items()}),
        *run_summary.notes_on_settings(fleet),
    ]
    states = {row["host"]: (row["state"], fleet[row["host"]].fault) for row in rows}
    return {
        "report": "\n\n".join(text),
        "archives": {row["host"]: row["archive"] for row in rows if "size" in fleet[row["host"]].results.get(NAME, {})},
        "failures": {name: state.fault.code for name, state in fleet.items() if state.fault},
        "artifact": run_summary.artifact(NAME, states),
    }


def _row(name: str, state: HostState, applied: bool) -> dict[str, str]:
    result = state.results.get(NAME, {})
    return {
        "host": name,
        "state": "failed" if not result else "would write" if not applied else "partial" if state.fault else "written",
        "finding": result.get("first") or "-",
        "size": f"{result['size'] / MIB:.1f} MiB" if "size" in result else "-",
        "gaps": str(result.get("gaps", "-")),
        "archive": one_line(result.get("archive", "-")),
    }


def _fill(context: Context, state: HostState, case: Case, bundle: Archive) -> None:
    case.gaps = bundle.gaps
    if seen := case.seen:
        case.gaps += seen.gaps
        case.findings = list(seen.health.findings) if seen.health else []
        try:
            _add_host(context, seen, case, bundle)
        except Refusal as refusal:
            state.stop(refusal.finding)
        bundle.add_data("history.json", seen.history)
        bundle.add_data("maintenance.json", {"operation": seen.status.operation, "requests": seen.status.queue})
    if state.fault:
        case.gaps.insert(0, Gap("the host's files", state.fault.evidence))
    with _or_gap(case, "the cluster's view"):
        _add_cluster(context, state, case, bundle)
    with _or_gap(case, "bmc.json"):
        _add_bmc(context, case, bundle)
    case.findings += [*parking.causes(state.host_status, state.waivers), *filter(None, [state.fault])]
    case.findings.sort(key=lambda each: not each.fatal)
    bundle.add_data("findings.json", case.findings)
    bundle.add_text(summary.GAPS, summary.list_gaps(case.gaps))
    bundle.add_text("summary.txt", summary.render(case))


def _add_host(context: Context, seen: Inspection, case: Case, bundle: Archive) -> None:
    hang = sources.hang_among(case.findings) if seen.health else "The health check did not finish."
    limits = Limits(_size(context, HOST_FILES), _seconds(context, COLLECTING))
    gpus = [gpu.address for gpu in seen.host.gpus]
    piece = _ask(context, Piece, "collect", limits=limits, gpus=gpus, busy=sources.is_busy(seen.host), hang=hang)
    case.gaps += piece.gaps
    case.incidents = piece.incidents
    for folder, incident in case.incidents.items():
        bundle.add_data(f"{folder}/incident.json", incident)
        case.gaps += [] if incident.finished else [Gap(folder, "Saving it was cut short, or is still under way.")]
    with bundle.scratch() as parcel:
        try:
            parcel.write(base64.b64decode(piece.data))
            number = 0
            while piece.rest and parcel.tell() < 2 * limits.size + MIB:
                piece, number = _ask(context, Piece, "fetch", rest=piece.rest, number=number), number + 1
                parcel.write(base64.b64decode(piece.data))
        finally:  # What has arrived is worth keeping.
            for name, stream in bundle.unpack(parcel):
                case.learn(name, stream)


def _add_cluster(context: Context, state: HostState, case: Case, bundle: Archive) -> None:
    if not context.has_cluster:
        if state.host and "kubernetes" in state.host.workload.schedulers:
            case.gaps.append(Gap("the cluster's view", "A kubelet runs here, but baremetal_gpu_kubeconfig is not set."))
        return
    found = context.registered(FLEET)
    name = found.get("nodes", {}).get(case.host_name)
    cluster = context.cluster if name else None
    if not cluster or not (raw := cluster.get(f"/api/v1/nodes/{name}")):
        raise Refusal("node_not_found", found.get("problem") or "No Node is known to be this host.")
    case.node = node = Node(raw)
    deadline = time.monotonic() + _seconds(context, CLUSTER)
    bundle.add_data("cluster/node.json", of_cluster.node_state(node))
    with _or_gap(case, "cluster/events.json"):
        bundle.add_data("cluster/events.json", of_cluster.events(cluster, node))
    pods = of_cluster.pods(cluster, node, context.settings["gpu_operator_namespace"])
    bundle.add_data("cluster/pods.json", of_cluster.pod_states(pods))
    _add_symptoms(cluster, node, state, case)
    for item in of_cluster.logs(cluster, pods, deadline - time.monotonic()):
        bundle.add(item)


def _add_symptoms(cluster: Cluster, node: Node, state: HostState, case: Case) -> None:
    if case.seen and case.seen.health:
        symptoms = diagnosis.symptoms(cluster, node, case.seen.host, operands.by_node(cluster, node.name)[node.name])
        case.findings = diagnosis.tie(case.seen.health, waivers.apply(symptoms, state.waivers), node)


def _add_bmc(context: Context, case: Case, bundle: Archive) -> None:
    if not (account := access.named_by(context.settings)):
        case.gaps.append(Gap("bmc.json", f"{access.PREFIX}_address is not set."))
        return
    if case.seen:
        identity = Identity.of(case.seen.host.system)
    elif case.node:
        identity = Identity(case.node.identity[0])
    else:
        raise Refusal("bmc_mismatch", "Without the host or its Node, the BMC cannot be matched to this machine.")
    case.bmc = bmc.read(account, identity, _seconds(context, BMC))
    case.gaps += [Gap("bmc.json", each) for each in case.bmc.missing]
    bundle.add_data("bmc.json", replace(case.bmc, missing=[]))


@contextmanager
def _or_gap(case: Case, name: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        case.gaps.append(Gap(name, refusal.finding.evidence))


def _ask(context: Context, cls: type[T], task: str, **arguments: Any) -> T:
    answer = context.remote.call("host_support", {"task": task, "arguments": serial.dump(arguments)})
    return serial.load(cls, answer["answer"])


def _seconds(context: Context, share: float) -> float:
    return float(context.settings["gpu_health_bundle_timeout"] * share)


def _size(context: Context, share: float) -> int:
    return int(context.settings["gpu_health_bundle_size"] * MIB * share)
