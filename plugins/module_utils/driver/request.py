"""The options of a driver request."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..basics import versions
from ..basics.findings import Refusal, shown
from ..basics.versions import VersionRequest
from ..host import topology
from ..host.observation import Observation
from ..packages import options
from ..packages.model import PackageSet
from ..packages.options import Mirror
from . import sources

FLAVOURS = ("auto", "open", "proprietary")
EXCLUSION = "NVreg_ExcludedGpus"
SOURCES = ("auto", *sources.NAMES)
FABRICS = ("auto", "none", topology.NVSWITCH, topology.NVLINK_5, topology.MULTI_NODE)
ARGUMENTS: dict[str, Any] = {
    "version": {"type": "raw"},
    "source": {"type": "str", "default": "auto", "choices": list(SOURCES)},
    "module_flavour": {"type": "str", "default": "auto", "choices": list(FLAVOURS)},
    "module_options": {"type": "dict", "default": {}},
    "excluded_gpus": {"type": "list", "elements": "str", "default": []},
    "libraries": {"type": "list", "elements": "str", "default": [], "choices": list(sources.LIBRARIES)},
    "peermem": {"type": "bool", "default": False},
    "fabric": {"type": "str", "default": "auto", "choices": list(FABRICS)},
    "replace_runfile": {"type": "bool", "default": False},
    "require_rollback": {"type": "bool", "default": True},
    **options.ARGUMENTS,
}


@dataclass(frozen=True)
class Request:
    version: VersionRequest
    source: str
    flavour: str
    module_options: str
    peermem: bool
    fabric: str
    replace_runfile: bool
    require_rollback: bool
    mirror: Mirror
    libraries: tuple[str, ...] = ()

    @classmethod
    def from_options(cls, given: dict[str, Any]) -> Request:
        pairs = module_options("module_options", given["module_options"])
        if excluded := gpu_uuids("excluded_gpus", given["excluded_gpus"]):
            pairs[EXCLUSION] = ",".join(excluded)
        return cls(
            VersionRequest(versions.driver_version("version", given["version"])),
            given["source"],
            given["module_flavour"],
            " ".join(
                f'{name}="{value}"' if ";" in value else f"{name}={value}" for name, value in sorted(pairs.items())
            ),
            given["peermem"],
            given["fabric"],
            given["replace_runfile"],
            given["require_rollback"],
            Mirror.from_options(given),
            tuple(libraries("libraries", given.get("libraries"))),
        )

    def fabric_of(self, host: Observation) -> str:
        return {"auto": topology.fabric(host.gpus) or "", "none": ""}.get(self.fabric, self.fabric)

    def is_met_by(self, driver: PackageSet, fabric: str) -> bool:
        # Switches that have dropped off the bus are no reason to remove their services.
        fabric_fits = driver.fabric == fabric or (self.fabric == "auto" and not fabric)
        settings_fit = self.flavour in ("auto", driver.flavour) and self.source in ("auto", driver.source)
        return self.version.admits(driver.version) and settings_fit and fabric_fits


def gpu_uuids(name: str, value: object) -> list[str]:
    uuids = sorted({"GPU-" + each.removeprefix("gpu-") for each in _words(value)})
    for each in uuids:
        if not re.fullmatch(r"GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", each):
            remedy = "Write whole GPU UUIDs, as `nvidia-smi -L` and doctor.yml's reports give them."
            raise Refusal("invalid_setting", f"{name} has {shown(each[4:])}.", remedy=remedy)
    return uuids


def libraries(name: str, value: object) -> list[str]:
    asked = _words(value or "")
    if unknown := sorted(asked - set(sources.LIBRARIES)):
        remedy = f"Choose from {', '.join(sources.LIBRARIES)}."
        raise Refusal("invalid_setting", f"{name} has {shown(unknown[0])}.", remedy=remedy)
    return [each for each in sources.LIBRARIES if each in asked]


def _words(value: object) -> set[str]:
    if not isinstance(value, (list, tuple)):
        # A URL that was put here by mistake stays whole, so that its password is seen as one.
        value = [value] if "@" in str(value) else str(value).replace(",", " ").split()
    return {str(each).strip().lower() for each in value if each is not None} - {""}


def module_options(name: str, value: object) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise Refusal(
            "invalid_setting", f"{name} is not a mapping.", remedy="Write it as in {NVreg_EnableGpuFirmware: 0}."
        )
    pairs = {str(key): str(int(item) if isinstance(item, bool) else item).strip() for key, item in value.items()}
    for key, item in pairs.items():
        if not re.fullmatch(r"\w+=[\w.,:;=/+-]+", f"{key}={item}", re.ASCII):
            evidence = f"{name} has {shown(key)}: {shown(item)}."
            raise Refusal("invalid_setting", evidence, remedy="Use no spaces or quotes there.")
    return pairs
