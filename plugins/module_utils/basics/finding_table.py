"""Every finding code. Codes are public: add rows in codes/, never rename. docs/findings.md is generated from this."""

from __future__ import annotations

from .codes.cluster import CLUSTER
from .codes.containers import CONTAINERS, STACK_HEALTH
from .codes.dra import DRA
from .codes.gpu_history import GPU_HISTORY
from .codes.gpu_settings import GPU_SETTINGS
from .codes.health import DRIVER_HEALTH, HARDWARE_HEALTH
from .codes.maintenance import MAINTENANCE, POOLS
from .codes.operator import OPERATOR
from .codes.packages import PACKAGES
from .codes.power import POWER
from .codes.probe import PROBE
from .codes.repair import REPAIR
from .codes.request import REQUEST
from .codes.runtimes import RUNTIMES
from .codes.slurm import SLURM
from .codes.support import SUPPORT
from .codes.tools import TOOLS
from .codes.updates import UPDATES
from .codes.verification import VERIFICATION

SECTIONS = {
    "The request and the host": REQUEST,
    "Packages": PACKAGES,
    "Driver health": DRIVER_HEALTH,
    "GPU health": HARDWARE_HEALTH,
    "DCGM and nccl-tests": TOOLS,
    "The CUDA probe": PROBE,
    "Judging a verification": VERIFICATION,
    "Changing containerd": CONTAINERS,
    "Other container runtimes": RUNTIMES,
    "GPU settings": GPU_SETTINGS,
    "Container stack health": STACK_HEALTH,
    "Reboots": MAINTENANCE,
    "GPU resets and history": GPU_HISTORY,
    "Evidence and support bundles": SUPPORT,
    "Power and the BMC": POWER,
    "Quarantine and repair": REPAIR,
    "Slurm": SLURM,
    "Node pools": POOLS,
    "Kernel and OS updates": UPDATES,
    "Cluster": CLUSTER,
    "The GPU Operator's release": OPERATOR,
    "Dynamic Resource Allocation": DRA,
}
TABLE = {code: entry for section in SECTIONS.values() for code, entry in section.items()}
