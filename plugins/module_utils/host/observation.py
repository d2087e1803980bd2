"""One observation of a host, shared by everything that plans for it."""

from __future__ import annotations

import os
from dataclasses import dataclass

from . import kernel_module, pci, system, workload
from .kernel_module import Module
from .pci import PciGpu
from .system import System
from .workload import Workload

VALIDATED = "/run/nvidia/validations/plugin-ready"


@dataclass(frozen=True)
class Observation:
    system: System
    gpus: list[PciGpu]
    loaded: Module | None
    workload: Workload
    validated: bool = False
    """Whether the Operator's validator has passed on this boot: /run does not outlive one."""

    @property
    def own_gpus(self) -> list[PciGpu]:
        """The GPUs that are not set aside for virtual machines, or excluded."""
        return [gpu for gpu in self.gpus if not gpu.set_aside]


def observe() -> Observation:
    return Observation(
        system.observe(), pci.gpus(), kernel_module.loaded(), workload.observe(), os.path.exists(VALIDATED)
    )
