"""The GPUs that a node's ResourceSlices list, after cmd/gpu-kubelet-plugin of NVIDIA's DRA driver. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.basics.findings import some
from ...module_utils.host import pci
from ...module_utils.host.observation import Observation
from ..cluster.claims import GPU_DRIVER

BUS_ID = "resource.kubernetes.io/pciBusID"
MIG_CLASS = "mig.nvidia.com"


@dataclass(frozen=True)
class Device:
    name: str
    gpu: str
    """The UUID of the GPU that it is, or is a part of."""
    address: str | None = None
    whole: bool = True
    instance: str = ""
    """Its profile, if it is a MIG instance that exists. One that is made on demand has no UUID."""
    taints: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Pool:
    devices: list[Device] = field(default_factory=list)
    slices: int = 0
    due: int = 1
    """How many slices make it complete. The scheduler uses none until then."""

    @property
    def is_complete(self) -> bool:
        return self.slices >= self.due

    @property
    def tainted(self) -> list[str]:
        return [f"{each.name} ({', '.join(each.taints)})" for each in self.devices if each.taints]

    @property
    def resources(self) -> dict[str, int]:
        """Count the GPUs and the MIG instances, as Operation.served_resources holds them."""
        instances = Counter(f"{MIG_CLASS}/{each.instance}" for each in self.devices if each.instance)
        return {GPU_DRIVER: len({each.gpu for each in self.devices}), **instances} if self.devices else {}


def pool(slices: Sequence[Mapping[str, Any]]) -> Pool:
    """While the plugin replaces its slices, those of the last generation are still listed."""
    specs = [each["spec"] for each in slices]
    if not specs:
        return Pool()
    newest = max((each["pool"] for each in specs), key=lambda each: each["generation"])
    current = [each for each in specs if each["pool"]["generation"] == newest["generation"]]
    devices = (_device(device) for each in current for device in each.get("devices") or ())
    return Pool(list(filter(None, devices)), len(current), newest["resourceSliceCount"])


def shortfall(found: Pool, host: Observation, served: Mapping[str, int]) -> str:
    """Say what is missing of the host's GPUs, and of the MIG instances in `served`, in words that follow its name."""
    if not found.is_complete:
        return f"has {found.slices} of its {found.due} ResourceSlices" if found.slices else "has no ResourceSlice"
    has, own = found.resources, [gpu.address for gpu in host.own_gpus]
    addresses = {each.address for each in found.devices}
    # Earlier releases of the driver give no address.
    absent = [] if None in addresses else [each for each in own if each not in addresses]
    if absent or has.get(GPU_DRIVER, 0) < len(own):
        count = len(own) - len(absent) if absent else has[GPU_DRIVER]
        return f"lists {count} of {len(own)} GPUs in its ResourceSlices" + (
            f", without {some(absent)}" if absent else ""
        )
    lost = [
        f"{has.get(name, 0)} of {count} {name}"
        for name, count in served.items()
        if name.startswith(MIG_CLASS) and has.get(name, 0) < count
    ]
    if lost:
        return f"lists {some(lost)} in its ResourceSlices"
    return f"has the tainted device {some(found.tainted)}" if found.tainted else ""


def _device(listed: Mapping[str, Any]) -> Device | None:
    device = listed.get("basic", listed)  # v1beta1 wraps it.
    text = {
        name.removeprefix(f"{GPU_DRIVER}/"): value.get("string", "")
        for name, value in device.get("attributes", {}).items()
    }
    if text.get("type") == "vfio":  # It is listed beside the GPU that it would be made from.
        return None
    is_mig = text.get("type") == "mig"
    taints = [
        "=".join(filter(None, (each["key"], each.get("value"))))
        for each in device.get("taints", [])
        if each["effect"] in ("NoSchedule", "NoExecute")
    ]
    return Device(
        listed["name"],
        text.get("parentUUID") or text.get("uuid") or listed["name"],
        pci.address_in(text.get(BUS_ID, "")),
        not is_mig,
        text.get("profile", "") if is_mig and "uuid" in text else "",
        taints,
    )
