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
    serial: str = "N/A"
    chip: str = ""
    """What makes its UUID its own, wherever it is fitted."""

    @property
    def uuid(self) -> str:
        return f"GPU-{uuid.uuid5(uuid.NAMESPACE_OID, self.chip or self.address + self.name)}"

    @property
    def bus_id(self) -> str:
        return f"0000{self.address.upper()}"


@dataclass
class Curable:
    fault: str
    cured_by: str
    xid: int | None
    """What the GPU logs again after each reset or boot that does not cure it."""


@dataclass
class Machine:
    gpus: list[Gpu]
    nouveau: bool = True
    """Whether the kernel has nouveau, which then takes the GPUs at boot unless it is blocked."""
    switches: str = ""
    """What the host has for its NVLink fabric: "nvswitch" on PCI, or "connectx" bridges."""
    faults: dict[str, str] = field(default_factory=dict)
    """Fault name to the PCI address or driver version that it affects, or to "" for the whole host."""
    curable: list[Curable] = field(default_factory=list)

    @property
    def boot_delay(self) -> float:
        return float(self.faults.get("slow_boot") or 0)

    def has(self, fault: str, gpu: Gpu | None = None) -> bool:
        return fault in self.faults and (gpu is None or self.faults[fault] in ("", gpu.address))

    def has_with(self, fault: str, driver_version: str) -> bool:
        return fault in self.faults and driver_version.startswith(self.faults[fault])

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def save(self) -> None:
        draft = DESCRIPTION.with_suffix(".new")  # The power may be cut at any moment.
        draft.write_text(self.to_json())
        draft.replace(DESCRIPTION)

    @classmethod
    def from_json(cls, text: str) -> Machine:
        data = json.loads(text)
        curable = [Curable(**each) for each in data.pop("curable")]
        return cls([Gpu(**gpu) for gpu in data.pop("gpus")], curable=curable, **data)

    @classmethod
    def load(cls) -> Machine:
        return cls.from_json(DESCRIPTION.read_text())
