"""Where drivers come from: one small description for each source."""

from __future__ import annotations

from dataclasses import dataclass

from ..host.kernel_module import OPEN, PROPRIETARY
from ..host.system import System
from ..packages.managers import unsupported
from ..packages.model import Repository
from ..packages.options import Mirror

NVIDIA_REPOSITORIES = "https://developer.download.nvidia.com/compute/cuda/repos"
NVIDIA_MACHINES = {"x86_64": "x86_64", "aarch64": "sbsa"}
KEY_OF_2022 = ("3bf863cc.pub", "EB693B3035CD5710E231E123A4B469963BF863CC")
NVIDIA_KEYS = {
    "ubuntu2204": KEY_OF_2022,
    "ubuntu2404": KEY_OF_2022,
    "ubuntu2604": ("60DF8A40.pub", "14BAFBC7562AD710CA04E69905FBB6DA60DF8A40"),
    "debian12": KEY_OF_2022,
    "debian13": ("8793F200.pub", "02182E60104FCDC26EAE1B8597A5D4CB8793F200"),
}


@dataclass(frozen=True)
class Source:
    """Each tuple lists the names that one part has had; the repository decides which one a version uses."""

    modules: dict[str, tuple[str, ...]]
    required: tuple[tuple[str, ...], ...]
    optional: tuple[tuple[str, ...], ...] = ()


NVIDIA_FOR_UBUNTU = Source(
    modules={
        OPEN: ("nvidia-dkms-{branch}-open", "nvidia-dkms-open"),
        PROPRIETARY: ("nvidia-dkms-{branch}", "nvidia-dkms"),
    },
    required=(("libnvidia-compute-{branch}", "libnvidia-compute"),),
    # Which package holds nvidia-smi and persistenced varies by branch; the install is checked for both.
    optional=(("nvidia-utils-{branch}",), ("nvidia-persistenced", "nvidia-compute-utils-{branch}")),
)
NVIDIA_FOR_DEBIAN = Source(
    modules={OPEN: ("nvidia-kernel-open-dkms",), PROPRIETARY: ("nvidia-kernel-dkms",)},
    required=(("nvidia-driver-cuda",),),
    optional=(("nvidia-smi",), ("nvidia-persistenced",)),
)


def for_system(system: System, mirror: Mirror) -> tuple[Source, Repository]:
    name = system.distribution + system.release.replace(".", "")
    if name not in NVIDIA_KEYS or system.machine not in NVIDIA_MACHINES:
        raise unsupported(system)
    key_file, fingerprint = NVIDIA_KEYS[name]
    path = f"{name}/{NVIDIA_MACHINES[system.machine]}"
    repository = mirror.repository("driver", NVIDIA_REPOSITORIES, path, f"{path}/{key_file}", fingerprint)
    return NVIDIA_FOR_UBUNTU if system.distribution == "ubuntu" else NVIDIA_FOR_DEBIAN, repository
