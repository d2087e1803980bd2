"""The simulated hardware of one host. The lab writes it; the stand-in programs read it."""

from __future__ import annotations

import json
import uuid
from dataclasses import asdict, dataclass, field
from pathlib import Path

DESCRIPTION = Path("/etc/lab/machine.json")


@dataclass
class Gpu:
    address: str
    device_id: int
    name: str
    architecture: str
    memory_mib: int

    @property
    def uuid(self) -> str:
        return f"GPU-{uuid.uuid5(uuid.NAMESPACE_OID, self.address + self.name)}"

    @property
    def bus_id(self) -> str:
        return f"0000{self.address.upper()}"


@dataclass
class Machine:
    gpus: list[Gpu]
    nouveau: bool = True
    """Whether the kernel has nouveau, which then takes the GPUs at boot unless it is blocked."""
    switches: str = ""
    """What the host has for its NVLink fabric: "nvswitch" on PCI, or "connectx" bridges."""
    faults: dict[str, str] = field(default_factory=dict)
    """Fault name to the PCI address or driver version that it affects, or to "" for the whole host."""

    @property
    def boot_delay(self) -> float:
        return float(self.faults.get("slow_boot") or 0)

    def has(self, fault: str, gpu: Gpu | None = None) -> bool:
        return fault in self.faults and (gpu is None or self.faults[fault] in ("", gpu.address))

    def has_with(self, fault: str, driver_version: str) -> bool:
        return fault in self.faults and driver_version.startswith(self.faults[fault])

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def load(cls) -> Machine:
        data = json.loads(DESCRIPTION.read_text())
        return cls([Gpu(**gpu) for gpu in data.pop("gpus")], **data)
