"""The GPUs and MIG instances that the probe can be given."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from ..basics import commands
from ..basics.files import read_value
from ..basics.findings import Refusal
from ..health import smi
from ..host import pci

GPU = re.compile(r"GPU (\d+): (.+) \(UUID: (GPU-[\w-]+)\)")
INSTANCE = re.compile(r"\s+MIG (\S+) +Device +\d+: \(UUID: (MIG-[\w/-]+)\)")


@dataclass(frozen=True)
class Target:
    uuid: str
    name: str
    address: str
    index: int

    @property
    def is_instance(self) -> bool:
        return self.uuid.startswith("MIG-")

    @property
    def cpus(self) -> list[int]:
        """Those of the GPU's own NUMA node."""
        ranges = re.findall(r"(\d+)(?:-(\d+))?", read_value(pci.DEVICES / self.address / "local_cpulist"))
        return [cpu for first, last in ranges for cpu in range(int(first), int(last or first) + 1)]


def find() -> list[Target]:
    listing = commands.run(["nvidia-smi", "-L"], smi.DEFAULT_TIMEOUT)
    if listing.status is None:
        raise Refusal("probe_failed", f"`nvidia-smi -L` gave no answer in {smi.DEFAULT_TIMEOUT} s.")
    known = _known_to_the_module()
    # Where nvidia-smi fails, CUDA's own error still names the cause.
    return parse(listing.stdout, {each.uuid: each.address for each in known}) or known


def parse(listing: str, addresses: dict[str, str]) -> list[Target]:
    """A GPU that has MIG instances is replaced by them."""
    gpus: list[tuple[Target, list[Target]]] = []
    for line in listing.splitlines():
        if found := GPU.match(line):
            gpus.append((Target(found[3], found[2], addresses.get(found[3], ""), int(found[1])), []))
        elif gpus and (found := INSTANCE.match(line)):
            gpu, instances = gpus[-1]
            instances.append(replace(gpu, uuid=found[2], name=f"{gpu.name} MIG {found[1]}"))
    return [each for gpu, instances in gpus for each in instances or [gpu]]


def _known_to_the_module() -> list[Target]:
    known: list[Target] = []
    for path in sorted(pci.DRIVER_VIEWS.glob("*/information")):
        said = dict(re.findall(r"^([\w ]+):[ \t]*(.*)$", read_value(path), re.MULTILINE))
        # The UUID is question marks until the GPU has been started once.
        if re.fullmatch(r"GPU-[\w-]+", said.get("GPU UUID", "")) and said.get("GPU Excluded") != "Yes":
            known.append(Target(said["GPU UUID"], said.get("Model", ""), path.parent.name, len(known)))
    return known
