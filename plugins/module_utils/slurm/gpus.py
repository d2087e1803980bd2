"""Comparing the GPUs that Slurm has for this node with the host's."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..basics import commands
from ..basics.files import read_value
from ..basics.findings import Finding, finding, quote
from ..health.smi_xml import Reading
from ..host.observation import Observation
from . import client, gres
from . import node as slurm

MIG_MINORS = "/proc/driver/nvidia-caps/mig-minors"


@dataclass(frozen=True)
class Comparison:
    lines: gres.Lines
    findings: list[Finding]


def compare(host: Observation, readings: Sequence[Reading], timeout: float) -> Comparison | None:
    """Return None unless every GPU answers: a fault must not pass for the host's configuration."""
    if not readings or len(readings) < len(host.own_gpus) or any(each.lost for each in readings):
        return None
    listing = commands.run(["nvidia-smi", "-L"], timeout).stdout if any(each.mig_instances for each in readings) else ""
    found = gres.devices(readings, listing, read_value(MIG_MINORS) if listing else "")
    node, settings = slurm.describe(slurm.name_of(), with_jobs=False), slurm.settings()
    lines = gres.lines(node.name, found, node.gres, bool(listing) and _has_nvml_plugin(settings))
    confinement = unconfined(settings, client.run("cat", f"{client.config_folder()}/cgroup.conf").stdout)
    return Comparison(lines, [*mismatch(node, found, lines), *(confinement if found else ())])


def mismatch(node: slurm.SlurmNode, found: Sequence[gres.Device], lines: gres.Lines) -> Iterator[Finding]:
    own = gres.lines(node.name, found).gres or "no GPU that a job could use"
    advice = "".join(f"\n    {each}" for each in lines.gres_conf)
    then = f"; then run `scontrol reconfigure`, while the node has no GPU job. Its lines for gres.conf are:{advice}"
    if gres.site_types(gres.parse(node.gres)[0], found) is None:
        evidence = f"Slurm has Gres={node.gres or '(null)'} for {node.name}, and the host has {own}."
        remedy = f"In slurm.conf, set GresTypes=gpu and give the node Gres={lines.gres}{then}"
        yield finding("slurm_gres_mismatch", evidence, remedy=remedy if found else "Create MIG instances.")
    elif found and "INVALID_REG" in node.state:
        evidence = f"slurm.conf fits the host's GPUs, but Slurm rejects what slurmd reports: {quote(node.reason)}."
        yield finding("slurm_node_invalid", evidence, remedy=f"If that is about its GPUs, correct gres.conf{then}")


def unconfined(settings: Mapping[str, str], cgroup_conf: str) -> Iterator[Finding]:
    """The node's own cgroup.conf counts. The controller's stands in only for what that file includes."""
    stated = re.findall(r'^[^#\n]*?\bConstrainDevices\s*=\s*"?(\w+)', cgroup_conf, re.IGNORECASE | re.MULTILINE)
    includes = re.search(r"^\s*include\s", cgroup_conf, re.IGNORECASE | re.MULTILINE)
    value = stated[-1] if stated else settings.get("ConstrainDevices", "") if includes else ""
    missing = [
        "" if "cgroup" in settings.get("TaskPlugin", "") else "slurm.conf has no task/cgroup in TaskPlugin",
        "" if value.lower() in ("yes", "true", "up", "1") else "cgroup.conf has no ConstrainDevices=yes",
    ]
    if any(missing):
        yield finding("slurm_devices_unconfined", f"{', and '.join(filter(None, missing))}.")


def _has_nvml_plugin(settings: Mapping[str, str]) -> bool:
    folders = settings.get("PluginDir", "").split(":")
    return any(client.run("test", "-e", os.path.join(each, "gpu_nvml.so")).ok for each in folders)
