"""What the cluster already runs of the things that the chart brings, and the values that leave it alone."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ...module_utils.basics.findings import Finding, Refusal, finding
from ..cluster.api import Cluster
from . import dra, values
from .values import Values

DAEMON_SETS = "/apis/apps/v1/daemonsets"
# Helm passes `global` on to subcharts, and no chart's schema refuses a key there.
LEFT_OUT = ("global", "baremetalGpu", "leftOut")
# By the chart's default, the Operator turns MIG off on each node that names no layout.
MIG_DEFAULT = ("migManager", "config", "default")


class Part(NamedTuple):
    title: str
    marks: frozenset[str]
    """Its programs, and the names that its makers give its containers and pods."""
    remedy: str


PARTS = {
    "nfd": Part(
        "Node Feature Discovery",
        frozenset({"nfd-worker", "node-feature-discovery", "node-feature-discovery-worker"}),
        "See that it runs on the GPU nodes and gives them feature.node.kubernetes.io/pci-10de.present, "
        "pci-0300_10de.present or pci-0302_10de.present.",
    ),
    # A DRA driver for GPUs counts, since neither it nor a device plugin knows what the other has handed out.
    "devicePlugin": Part(
        "device plugin",
        frozenset(
            {
                "nvidia-device-plugin",
                "nvidia-device-plugin-ctr",
                "nvidia-device-plugin-ds",
                "nvidia/k8s-device-plugin",
                "gpu-kubelet-plugin",
            }
        ),
        "See that it runs on every GPU node; or remove it, and set devicePlugin.enabled in gpu_operator_values.",
    ),
    "gfd": Part("GPU Feature Discovery", frozenset({"gpu-feature-discovery"}), "See that it runs on every GPU node."),
}


def choices(old: Values | None, desired: Values) -> Values:
    """Return what a release of ours chose when it was installed, but for what the user has set since."""
    left_out = [each for each in values.at(old, LEFT_OUT) or () if values.at(desired, (each, "enabled")) is not True]
    keeps_mig = old is None or values.at(old, MIG_DEFAULT) == ""
    return values.merged(_leaving_out(left_out), values.nested({MIG_DEFAULT: ""} if keeps_mig else {}))


def make_room(
    cluster: Cluster, old: Values | None, new: Values, parts: Iterable[str] = PARTS
) -> tuple[Values, list[Finding]]:
    """Switch off each part that the change would start and that already runs, unless the values ask for it."""
    starting = [
        part
        for part in parts
        if (old is None or values.at(old, (part, "enabled")) is False)
        and values.at(new, (part, "enabled")) is not False
    ]
    daemon_sets = list(cluster.items(DAEMON_SETS)) if starting else []
    left_out, findings = [], []
    for part in starting:
        title, _known_by, remedy = PARTS[part]
        if not (theirs := doing_the_work_of(part, daemon_sets)):
            continue
        seen = f"DaemonSet {theirs} does the work of the chart's {title}"
        if values.at(new, (part, "enabled")):
            remedy = f"See that no node runs both, or take {part}.enabled out of gpu_operator_values."
            findings.append(finding("operator_part_exists", f"{seen}, which the values ask for too.", remedy=remedy))
        else:
            left_out.append(part)
            findings.append(finding("operator_part_exists", f"{seen}, which is left out.", remedy=remedy))
    if left_out:
        new = values.merged(new, _leaving_out([*(values.at(new, LEFT_OUT) or ()), *left_out]))
    if "devicePlugin" in (values.at(new, LEFT_OUT) or ()) and values.at(new, ("devicePlugin", "config", "name")):
        evidence = "GPU sharing is set for the chart's device plugin, which is left out for the cluster's own."
        remedy = (
            "Configure that one instead; or remove it, and set devicePlugin.enabled to true in gpu_operator_values."
        )
        raise Refusal("invalid_setting", evidence, remedy=remedy)
    return new, findings


def doing_the_work_of(part: str, daemon_sets: Iterable[dict[str, Any]]) -> str:
    found = (each["metadata"] for each in daemon_sets if PARTS[part].marks.intersection(_marks(each)))
    return next((f"{each['namespace']}/{each['name']}" for each in found), "")


def _leaving_out(parts: list[str]) -> Values:
    switches: dict[values.Path, Any] = {(part, "enabled"): False for part in parts}
    return values.nested(switches | {LEFT_OUT: parts}) if parts else {}


def _marks(daemon_set: dict[str, Any]) -> Iterator[str]:
    metadata, pod = daemon_set["metadata"], daemon_set["spec"]["template"]
    owners = {owner["kind"] for owner in metadata.get("ownerReferences", [])}
    if "deletionTimestamp" in metadata or owners & {"ClusterPolicy", "GPUCluster"}:  # Left by a removed Operator.
        return
    if dra.runs_plugin(pod["spec"]):
        yield "gpu-kubelet-plugin"
    labels = pod["metadata"].get("labels", {})
    yield from (labels.get(name, "") for name in ("app", "name"))
    for container in pod["spec"]["containers"]:
        command, image = container.get("command", []), re.split("[:@]", "/".join(container["image"].split("/")[-2:]))[0]
        yield container["name"]
        if not command:  # One image holds the device plugin, the MPS daemon and GPU Feature Discovery.
            yield from (image, image.rpartition("/")[2])
        script = " ".join([*command, *container.get("args", [])])
        yield from (each.rpartition("/")[2] for each in (*command[:1], *re.findall(r"\bexec +(\S+)", script)))
