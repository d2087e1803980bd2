"""Which GPU resources a node offers, and how many it should. Pure."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping

from ...module_utils.host.observation import Observation
from ...module_utils.maintenance.operation import Operation
from ..basics.libraries import require
from ..cluster.nodes import GPU_RESOURCE, Node
from . import operands
from .node_marks import MIG_CONFIG
from .operands import Operands

WHOLE = "nvidia.com/gpu"
PLUGIN_CONFIG = "nvidia.com/device-plugin.config"
MIG_STRATEGY = "nvidia.com/mig.strategy"
# GPU Feature Discovery writes these two for each resource.
REPLICAS, COUNT = ".replicas", ".count"
# The entry that gpu_operator_time_slicing_replicas puts in the device plugin's ConfigMap.
OUR_ENTRY = re.compile(r"replicas-(\d+)")


def offered(node: Node, section: str = "allocatable") -> dict[str, int]:
    """A resource that has gone stays listed, with none allocatable. A shared one may be renamed."""
    found: Counter[str] = Counter()
    allocatable = node.raw["status"].get("allocatable", {})
    for name, count in node.raw["status"].get(section, {}).items():
        if GPU_RESOURCE.match(name) and allocatable.get(name, "0") != "0":
            found[name.removesuffix(".shared")] += int(require("kubernetes.utils").parse_quantity(count))
    return dict(found)


def sharing(node: Node, found: Operands) -> dict[str, str]:
    """Return the settings that decide the counts. One that cannot be known now is left out."""
    labels, plugin = node.labels, found.of(operands.DEVICE_PLUGIN)
    known = {name: labels.get(name, "") for name in (MIG_CONFIG, PLUGIN_CONFIG)}
    known |= {MIG_STRATEGY: labels[MIG_STRATEGY]} if MIG_STRATEGY in labels else {}
    if plugin:
        known[PLUGIN_CONFIG + ".default"] = default = operands.settings(plugin).get("DEFAULT_CONFIG", "")
        if ours := OUR_ENTRY.fullmatch(known[PLUGIN_CONFIG] or default):
            known[WHOLE + REPLICAS] = ours[1]
    # It is 0 where all GPUs are partitioned, which says nothing of sharing.
    return known | {name + REPLICAS: str(max(count, 1)) for name, count in _discovered(node, REPLICAS).items()}


def shortfall(node: Node, host: Observation, settings: Mapping[str, str]) -> str:
    """Compare what the node offers with what its GPUs come to, and say what is missing."""
    has, own = offered(node), len(host.own_gpus)
    slices = {name: count for name, count in _discovered(node, COUNT).items() if _is_mig(node, name)}
    due = {name: count * _replicas(settings, name) for name, count in slices.items()}
    if not slices and has.keys() == {WHOLE}:
        due[WHOLE] = own * _replicas(settings, WHOLE)
    # Capacity also counts the devices that the plugin calls unhealthy.
    due |= {name: max(count, due.get(name, 0)) for name, count in offered(node, "capacity").items()}
    devices = sum(count // _replicas(settings, name) for name, count in has.items())
    too_few = f"{devices} of {own} GPUs" if devices < own else ""
    return too_few if too_few and devices == sum(has.values()) else _missing(has, due) or too_few


def loss(node: Node, host: Observation, settings: Mapping[str, str], operation: Operation) -> str:
    """Compare what the node offers with what it did before its maintenance, and say what is missing."""
    has, own, served = offered(node), len(host.own_gpus), operation.served_resources
    changed = {name for name, value in operation.sharing_before.items() if settings.get(name, value) != value}
    if changed & {MIG_CONFIG, MIG_STRATEGY} or (operation.mig_config and operation.mig_config == settings[MIG_CONFIG]):
        return shortfall(node, host, settings)
    before = max(own, operation.gpus_before or len(host.gpus))
    if not served:  # An earlier release noted only the sum, and not the settings.
        total, due = sum(has.values()), max(min(operation.served_gpus, own), operation.served_gpus * own // before)
        explained = has == {WHOLE: own * _replicas(settings, WHOLE)} and total > own
        return f"{total} of {due} GPUs" if total < due and not explained else ""
    if own < before and len(served) > 1:  # It is not known which slices were on the GPU that has gone.
        return shortfall(node, host, settings)
    if changed:
        return shortfall(node, host, settings) or _missing(has, dict.fromkeys(served, 1))
    return _missing(has, {name: count * own // before for name, count in served.items()})


def _missing(has: Mapping[str, int], due: Mapping[str, int]) -> str:
    return ", ".join(f"{has.get(name, 0)} of {count} {name}" for name, count in due.items() if has.get(name, 0) < count)


def _discovered(node: Node, suffix: str) -> dict[str, int]:
    return {
        name.removesuffix(suffix): int(value)
        for name, value in node.labels.items()
        if GPU_RESOURCE.match(name) and name.endswith(suffix) and value.isdecimal()
    }


def _is_mig(node: Node, resource: str) -> bool:
    """Under the single strategy, slices go by the name of whole GPUs, and only the product tells."""
    return resource != WHOLE or "-MIG-" in node.labels.get(f"{WHOLE}.product", "")


def _replicas(settings: Mapping[str, str], resource: str) -> int:
    return max(int(settings.get(resource + REPLICAS, 1)), 1)
