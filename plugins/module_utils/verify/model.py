"""What the CUDA probe is asked, what it measures, and the verdict on that. Records store these fields."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..basics.findings import Finding

QUICK, STANDARD, BURN_IN = LEVELS = ("quick", "standard", "burn-in")
# How the probe ended on one device. Only judging decides whether the last three condemn it.
RIGHT, BUSY, NOT_RUN, BROKEN, WRONG, FAULTED, HUNG = "right", "busy", "not_run", "broken", "wrong", "faulted", "hung"
# Copies are in GB/s, and arithmetic in GFLOP/s. More is better.
HOST_TO_GPU, GPU_TO_HOST, ON_GPU, PEER, ARITHMETIC = FIGURES = (
    "host_to_gpu",
    "gpu_to_host",
    "on_gpu",
    "peer",
    "arithmetic",
)
PASSED, FAILED, UNVERIFIED = "passed", "failed", "unverified"


@dataclass(frozen=True)
class Device:
    """One GPU or MIG instance, as one run of the probe found it."""

    uuid: str
    name: str
    """Its model. That of a MIG instance includes its profile, so that only like is compared with like."""
    pci_address: str
    index: int
    """nvidia-smi's number of the GPU."""
    outcome: str
    figures: dict[str, float] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    temperature: int | None = None
    """The highest under load, in degrees Celsius. `quick` does not watch it."""
    settings: str = ""
    """Its power limit, clocks and ECC mode, where they are not the usual ones. Figures compare only under the same."""


@dataclass(frozen=True)
class Measurement:
    level: str
    at: int
    probe: str
    """A digest of the kernels and the method. Figures and right answers compare only under the same one."""
    driver: str
    kernel: str
    devices: list[Device] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """Those of no one device, such as why the probe could not run."""


@dataclass(frozen=True)
class Request:
    level: str = QUICK
    duration: int = 0
    """The seconds of a burn-in."""
    tools: list[str] = field(default_factory=list)
    """Which of `dcgm` and `nccl` to run as well, where they are installed."""
    excused: list[str] = field(default_factory=list)
    """The units, programs and pods whose work is no job."""
    references: list[Measurement] = field(default_factory=list)
    """Good results of other hosts in the pool."""
    baseline: Measurement | None = None
    """This host's own, from just before a change."""
    tolerance: float | None = None
    """The percentage that a figure may lose against the baseline. Without one, a loss is only reported."""
    slow_is_fatal: bool = False
    """Whether a GPU far below its past or its like fails the host. An ordinary maintenance only warns of it."""
    accept_figures: bool = False
    """Whether to take this run's figures as what the GPUs should do from now on."""


@dataclass(frozen=True)
class ToolResult:
    """What DCGM's diagnostic or nccl-tests found. The status is `failed` if a finding is fatal."""

    name: str
    status: str
    figures: dict[str, float] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Verdict:
    status: str
    measurement: Measurement
    findings: list[Finding] = field(default_factory=list)
    """All that was found, with the severity that judging gave it. The status is `failed` if one is fatal."""
    tools: list[ToolResult] = field(default_factory=list)
