"""Which nodes offer their GPUs through DRA, and whether they serve.

Every cluster since 1.34 serves resource.k8s.io, so slices are read only for a node that runs NVIDIA's kubelet plugin.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils.basics.findings import Finding, finding
from ...module_utils.host.observation import Observation
from ...module_utils.maintenance.operation import Operation
from ..cluster import claims, nodes
from ..cluster.api import ApiError, Cluster
from ..cluster.claims import GPU_DRIVER
from ..cluster.nodes import Node
from . import operands, slices
from .node_marks import DRA_DRIVER_LABEL, DRA_VALIDATOR_LABEL, SEPARATE_DRA_LABEL
from .operands import DEVICE_PLUGIN, DRA_PLUGIN, Operands, Pod

# Both charts start it from a script. The same DaemonSet may run only the plugin for compute domains.
PROGRAM = re.compile(r"(?<![\w-])gpu-kubelet-plugin(?![\w-])")
# Up to this many nodes are cheaper to ask one by one.
FEW_NODES = 16
# A plugin is Ready a moment before it has replaced the slices of its predecessor.
PUBLISHING_SECONDS = 30


def observe(cluster: Cluster, wanted: Iterable[Node]) -> defaultdict[str, Operands]:
    """Return the pods that bear on these nodes' readiness and, for those with DRA, the slices."""
    listed = list(wanted)
    found = operands.by_node(cluster, listed[0].name if len(listed) == 1 else "")
    # Beside a device plugin, a DRA driver may only serve NVLink domains.
    others = [node for node in listed if not node.allocatable_gpus and not found[node.name].of(DEVICE_PLUGIN)]
    for node in others:
        found[node.name].dra_plugin = found[node.name].of(DRA_PLUGIN)
    _find_separate_plugins(cluster, [node.name for node in others if not found[node.name].dra_plugin], found)
    for node in others:
        labelled = DRA_DRIVER_LABEL in node.labels or node.labels.get(SEPARATE_DRA_LABEL) == "true"
        found[node.name].uses_dra = labelled or bool(found[node.name].dra_plugin)
    _read_slices(cluster, [node.name for node in others if found[node.name].dra_plugin], found)
    return found


def runs_plugin(pod_spec: Mapping[str, Any]) -> bool:
    containers = pod_spec.get("containers", [])
    return any(
        PROGRAM.search(word) for each in containers for word in (*each.get("command", []), *each.get("args", []))
    )


def serves_by_dra(node: Node, found: Operands, operation: Operation | None) -> bool:
    """A node is held to the way in which it served before, also while its plugin's pod is away."""
    if operation and operation.served_gpus:
        return False
    return found.uses_dra or bool(operation and GPU_DRIVER in operation.served_resources and not node.allocatable_gpus)


def shortfall(host: Observation, found: Operands, operation: Operation | None) -> str:
    """Say how the Node falls short, in words that follow its name. Slices can outlive a boot, and their plugin."""
    if not found.dra_plugin:
        return "runs no DRA kubelet plugin for GPUs"
    if not is_plugin_ready(found, host):
        return "has no DRA kubelet plugin that is Ready on this boot"
    if not found.pool:
        return ""
    same_layout = operation and not operation.mig_config and len(host.own_gpus) >= operation.gpus_before
    return slices.shortfall(found.pool, host, operation.served_resources if operation and same_layout else {})


def is_plugin_ready(found: Operands, host: Observation) -> bool:
    return bool(found.dra_plugin and operands.is_ready_since(found.dra_plugin, host.system.booted))


def unchecked(found: Operands) -> Finding | None:
    """It names no Node, so that a fleet gets one note."""
    if found.pool or not found.dra_plugin:
        return None
    right = claims.missing_right("list", "resourceslices")
    return finding("dra_not_checked", f"Its Node runs NVIDIA's DRA driver, but {right}.")


def expects_validator(node: Node, found: Operands) -> bool:
    """A GPUCluster's validator claims a whole GPU. Until it has one, its pod is on no node."""
    has_whole_gpu = found.pool and any(each.whole for each in found.pool.devices)
    return bool(has_whole_gpu) and node.labels.get(DRA_VALIDATOR_LABEL) == "true"


def stays_tainted(found: Operands, host: Observation) -> bool:
    """Tell whether waiting is of no use: the plugin drops a taint only when it restarts."""
    if not (found.pool and found.pool.tainted and found.dra_plugin and is_plugin_ready(found, host)):
        return False
    return operands.has_run_for(found.dra_plugin, PUBLISHING_SECONDS)


def remedy(found: Operands) -> str:
    """The plugin looks for GPUs only when it starts."""
    if not found.dra_plugin:
        return "See why the DaemonSet of NVIDIA's DRA driver puts no pod there, or leaves out its container for GPUs."
    metadata = found.dra_plugin["metadata"]
    pod = f"-n {metadata['namespace']} {metadata['name']}"
    if found.pool and found.pool.tainted:
        return f"Run reboot.yml. If the GPU has been reset, restart the plugin instead: kubectl delete pod {pod}"
    return f"Read `kubectl logs --all-containers {pod}`. Deleting that pod makes the plugin look for GPUs again."


def renew_plugin(cluster: Cluster, found: Operands, host: Observation, operation: Operation) -> bool:
    """Restart a plugin whose slices are older than the repair or the MIG layout, once. Tell whether it was."""
    plugin, pool = found.dra_plugin, found.pool
    if not plugin or not pool or not pool.is_complete or not is_plugin_ready(found, host):
        return False
    # After a reboot a taint is of a new fault, which a restart would hide.
    if (pool.tainted and operation.rebooted) or operands.created(plugin) >= operation.since:
        return False
    cluster.delete(nodes.pod_path(plugin))
    return True


def _find_separate_plugins(cluster: Cluster, names: list[str], found: Mapping[str, Operands]) -> None:
    """The separate chart's labels follow its name, which users override."""
    selectors = [f"spec.nodeName={name}" for name in names] if len(names) <= FEW_NODES else [nodes.UNFINISHED]
    plugins: defaultdict[str, list[Pod]] = defaultdict(list)
    for selector in selectors:
        for pod in cluster.items("/api/v1/pods", fieldSelector=selector):
            if nodes.belongs_to_node(pod) and runs_plugin(pod["spec"]):
                plugins[pod["spec"].get("nodeName", "")].append(pod)
    for name in names:
        found[name].dra_plugin = operands.latest(plugins[name])


def _read_slices(cluster: Cluster, names: list[str], found: Mapping[str, Operands]) -> None:
    if not names:
        return
    selector = f"spec.driver={GPU_DRIVER}" + (f",spec.nodeName={names[0]}" if len(names) == 1 else "")
    by_node = defaultdict(list)
    try:
        for each in claims.items(cluster, "resourceslices", fieldSelector=selector):
            by_node[each["spec"].get("nodeName")].append(each)
    except ApiError as error:
        if error.status != 403:
            raise
        return
    for name in names:
        found[name].pool = slices.pool(by_node[name])
