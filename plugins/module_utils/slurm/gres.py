"""A host's GPUs in Slurm's terms: its lines for gres.conf, and its Gres= for slurm.conf. Pure."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..basics.findings import Refusal
from ..health.smi_xml import Reading

MIG_PROFILE = re.compile(r"\dg\.\d+gb")


@dataclass(frozen=True)
class Device:
    """What Slurm gives to one job: a whole GPU, or a MIG instance."""

    type: str
    """As Slurm's own detection names it, so that the name also holds with AutoDetect."""
    minor: int
    capabilities: tuple[int, ...] = ()
    """The minor numbers that open a MIG instance."""


@dataclass(frozen=True)
class Lines:
    node: str
    gres: str
    """The value for Gres= in the node's line of slurm.conf."""
    gres_conf: list[str]


def devices(readings: Sequence[Reading], listing: str = "", mig_minors: str = "") -> list[Device]:
    """`listing` is from `nvidia-smi -L`. The order is the bus's, since Slurm takes it for CUDA's."""
    minors = {path: int(minor) for path, minor in re.findall(r"^(\S+)/access (\d+)$", mig_minors, re.MULTILINE)}
    found: list[Device] = []
    for gpu in sorted(readings, key=lambda each: each.address or ""):
        name, minor = (gpu.text("product_name") or "").lower().replace(" ", "_"), gpu.number("minor_number")
        if minor is None:
            raise Refusal("check_incomplete", f"nvidia-smi gives no minor number for GPU {gpu.address}.")
        if gpu.text("mig_mode/current_mig") == "Enabled":
            found += _instances(gpu, name.partition("-")[0], minor, listing, minors)
        else:
            found.append(Device(name, minor))
    return found


def _instances(gpu: Reading, name: str, minor: int, listing: str, minors: dict[str, int]) -> Iterator[Device]:
    section = next((each for each in re.split(r"^GPU ", listing, flags=re.M) if f"{gpu.text('uuid')})" in each), "")
    profiles = {int(index): profile for profile, index in re.findall(r"MIG (\S+) +Device +(\d+):", section)}
    for instance in map(Reading, gpu.element.findall("mig_devices/mig_device")):
        outer = f"gpu{minor}/gi{instance.number('gpu_instance_id')}"
        inner, index = f"{outer}/ci{instance.number('compute_instance_id')}", instance.number("index")
        if index is None or index not in profiles or not {outer, inner} <= minors.keys():
            raise Refusal("check_incomplete", f"The driver does not describe MIG device {index} of GPU {gpu.address}.")
        yield Device(f"{name}_{profiles[index]}", minor, (minors[outer], minors[inner]))


def parse(gres: str) -> tuple[Counter[str], list[str]]:
    """Split a node's Gres, as scontrol shows it, into its GPUs by type and its other resources."""
    gpus: Counter[str] = Counter()
    others = []
    for entry in filter(None, re.sub(r"\(.*?\)", "", gres).split(",")):
        name, *rest = (each for each in entry.split(":") if each != "no_consume")
        if name != "gpu":
            others.append(entry)
            continue
        count = int(rest.pop()) if rest and rest[-1].isdecimal() else 1
        gpus[rest[0] if rest else ""] += count
    return +gpus, others


def site_types(configured: Counter[str], found: Sequence[Device]) -> list[str] | None:
    """Return each device's type in slurm.conf, or None if slurm.conf describes other GPUs.

    As in Slurm, a type fits a name that holds it. A site's own word fits what is left, unless it is a MIG profile.
    """
    if sum(configured.values()) != len(found):
        return None
    left, types = Counter(configured), {}
    for by_name in (True, False):
        # A whole GPU's name is part of its instances' names, so these choose first.
        for word in sorted(left, key=lambda each: (not MIG_PROFILE.search(each), -len(each))):
            for index, device in sorted(enumerate(found), key=lambda each: bool(each[1].capabilities)):
                fits = word.lower() in device.type if by_name else not MIG_PROFILE.search(word)
                if fits and left[word] and index not in types:
                    types[index] = word
                    left[word] -= 1
    return [types[index] for index in range(len(found))] if len(types) == len(found) else None


def lines(node: str, found: Sequence[Device], gres: str = "", has_nvml: bool = False) -> Lines:
    """Jobs ask for GPUs by the types in `gres`, so those stay wherever they fit."""
    configured, others = parse(gres)
    types = site_types(configured, found) or [each.type for each in found]
    counted = [":".join(filter(None, ["gpu", word, str(count)])) for word, count in Counter(types).items()]
    # Only NVML tells Slurm an instance's UUID, and follows instances that are made again with other numbers.
    detects = has_nvml and any(each.capabilities for each in found)
    if detects and all(word.lower() in each.type for word, each in zip(types, found)):
        return Lines(node, ",".join([*counted, *others]), [f"NodeName={node} AutoDetect=nvml"])
    listed = [
        " ".join(filter(None, [f"NodeName={node} AutoDetect=off Name=gpu", word and f"Type={word}", _files(run)]))
        for word, run in _runs(types, found)
    ]
    return Lines(node, ",".join([*counted, *others]), listed)


def _runs(types: Sequence[str], found: Sequence[Device]) -> list[tuple[str, list[Device]]]:
    """Join the whole GPUs of one type whose minor numbers follow each other."""
    runs: list[tuple[str, list[Device]]] = []
    for word, device in zip(types, found):
        if runs and runs[-1][0] == word and _follows(runs[-1][1][-1], device):
            runs[-1][1].append(device)
        else:
            runs.append((word, [device]))
    return runs


def _follows(last: Device, device: Device) -> bool:
    return device.minor == last.minor + 1 and not (last.capabilities or device.capabilities)


def _files(run: Sequence[Device]) -> str:
    first = run[0]
    if first.capabilities:
        capabilities = (f"/dev/nvidia-caps/nvidia-cap{each}" for each in first.capabilities)
        return f"MultipleFiles={','.join([f'/dev/nvidia{first.minor}', *capabilities])}"
    return f"File=/dev/nvidia[{first.minor}-{run[-1].minor}]" if run[1:] else f"File=/dev/nvidia{first.minor}"
