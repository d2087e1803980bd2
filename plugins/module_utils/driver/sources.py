"""Where drivers come from: one small description for each source."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..basics.findings import Refusal
from ..host.kernel_module import OPEN, PROPRIETARY
from ..host.system import System
from ..host.topology import MULTI_NODE, NVLINK_5, NVSWITCH
from ..packages.managers import ENTERPRISE_LINUX, unsupported
from ..packages.model import Repository
from ..packages.options import Mirror

NVIDIA, DISTRIBUTION, PREBUILT = NAMES = ("nvidia", "distribution", "distribution-prebuilt")
NVIDIA_REPOSITORIES = "https://developer.download.nvidia.com/compute/cuda/repos"
NVIDIA_MACHINES = {"x86_64": "x86_64", "aarch64": "sbsa"}
DEB_KEY_OF_2022 = ("3bf863cc.pub", "EB693B3035CD5710E231E123A4B469963BF863CC")
RPM_KEY_OF_2022 = ("D42D0685.pub", "610C7B14E068A878070DA4E99CD0A493D42D0685")
NVIDIA_KEYS = {
    "ubuntu2204": DEB_KEY_OF_2022,
    "ubuntu2404": DEB_KEY_OF_2022,
    "ubuntu2604": ("60DF8A40.pub", "14BAFBC7562AD710CA04E69905FBB6DA60DF8A40"),
    "debian12": DEB_KEY_OF_2022,
    "debian13": ("8793F200.pub", "02182E60104FCDC26EAE1B8597A5D4CB8793F200"),
    "rhel8": RPM_KEY_OF_2022,
    "rhel9": RPM_KEY_OF_2022,
    "rhel10": ("CDF6BA43.pub", ""),  # No trustworthy copy of this fingerprint is known: the user gives it.
}

Part = tuple[str, ...]
"""The names that one part has had. The repository decides which of them a version uses."""

# These lose their branch suffix at 580. From 620 only their libraries follow the driver's version.
FABRIC_MANAGER = (
    "nvidia-fabricmanager-{branch}",
    "nvidia-fabricmanager",
    "nvidia-fabric-manager",
    "libnvidia-fmdrv1",
    "libnvidia-fmdrv",
)
NSCQ = ("libnvidia-nscq-{branch}", "libnvidia-nscq")
IMEX = ("nvidia-imex-{branch}", "nvidia-imex", "libnvidia-imex1", "libnvidia-imex")
FABRIC_PARTS: dict[str, tuple[Part, ...]] = {
    NVSWITCH: (FABRIC_MANAGER, NSCQ),
    NVLINK_5: (FABRIC_MANAGER, NSCQ),
    MULTI_NODE: (IMEX,),
}
# Packages with versions of their own, which a library or a fabric calls for.
COMPANIONS = {
    **dict.fromkeys(("libnvidia-fmdrv1", "libnvidia-fmdrv"), ("nvidia-fabricmanager-direct",)),
    **dict.fromkeys(("libnvidia-imex1", "libnvidia-imex"), ("nvidia-imex-direct",)),
    NVLINK_5: ("nvlsm", "infiniband-diags"),
}
VIDEO, GRAPHICS, OPENCL = LIBRARIES = ("video", "graphics", "opencl")


def _ubuntu_libraries(series: str) -> dict[str, tuple[Part, ...]]:
    def part(name: str) -> Part:
        return f"libnvidia-{name}-{{branch}}{series}", f"libnvidia-{name}"

    return {VIDEO: (part("encode"), part("decode")), GRAPHICS: (part("gl"),), OPENCL: (part("compute"),)}


def _debian_icd(name: str) -> Part:
    return f"nvidia-{name}-icd", f"nvidia-tesla-{{branch}}-{name}-icd"


DEBIAN_LIBRARIES: dict[str, tuple[Part, ...]] = {
    VIDEO: (
        ("libnvidia-encode1", "libnvidia-tesla-{branch}-encode1"),
        ("libnvcuvid1", "libnvidia-tesla-{branch}-nvcuvid1"),
    ),
    GRAPHICS: (_debian_icd("egl"), _debian_icd("vulkan")),
    OPENCL: (_debian_icd("opencl"),),
}


@dataclass(frozen=True)
class Source:
    name: str
    modules: dict[str, Part]
    required: tuple[Part, ...]
    libraries: dict[str, tuple[Part, ...]]
    smi: Part
    """Where nvidia-smi is, for an adopted driver that lacks it."""
    optional: tuple[Part, ...] = ()
    unversioned: tuple[str, ...] = ()
    prebuilt: dict[str, str] | None = None
    """By flavour, how the names of a kernel's signed module packages start."""
    recognised_by: str = ""
    """Matches "name version" of a package that only this source has."""
    if_empty: str = ""


NVIDIA_FOR_UBUNTU = Source(
    NVIDIA,
    modules={
        OPEN: ("nvidia-dkms-{branch}-open", "nvidia-dkms-open"),
        PROPRIETARY: ("nvidia-dkms-{branch}", "nvidia-dkms"),
    },
    required=(("libnvidia-compute-{branch}", "libnvidia-compute"),),
    libraries=_ubuntu_libraries(""),
    smi=("nvidia-utils-{branch}", "libnvidia-compute"),
    # Which package holds nvidia-smi varies by branch; the install is checked for it.
    optional=(("nvidia-utils-{branch}",), ("nvidia-persistenced", "nvidia-compute-utils-{branch}")),
)
UBUNTU = Source(
    DISTRIBUTION,
    modules={OPEN: ("nvidia-headless-{branch}-server-open",), PROPRIETARY: ("nvidia-headless-{branch}-server",)},
    required=(("nvidia-utils-{branch}-server",),),
    libraries=_ubuntu_libraries("-server"),
    smi=("nvidia-utils-{branch}-server",),
    recognised_by=r"-server|ubuntu\d\.\d\d\.04",
    if_empty="Enable Ubuntu's components restricted and multiverse.",
)
UBUNTU_PREBUILT = replace(
    UBUNTU,
    name=PREBUILT,
    modules={
        OPEN: ("nvidia-headless-no-dkms-{branch}-server-open",),
        PROPRIETARY: ("nvidia-headless-no-dkms-{branch}-server",),
    },
    prebuilt={OPEN: "linux-modules-nvidia-{branch}-server-open-", PROPRIETARY: "linux-modules-nvidia-{branch}-server-"},
    recognised_by=r"^linux-modules-nvidia",
)
NVIDIA_FOR_DEBIAN = Source(
    NVIDIA,
    modules={OPEN: ("nvidia-kernel-open-dkms",), PROPRIETARY: ("nvidia-kernel-dkms",)},
    required=(("nvidia-driver-cuda",),),
    libraries=DEBIAN_LIBRARIES,
    smi=("nvidia-driver-cuda",),
    optional=(("nvidia-smi",), ("nvidia-persistenced",)),
)
DEBIAN = Source(
    DISTRIBUTION,
    modules={
        OPEN: ("nvidia-open-kernel-dkms",),
        PROPRIETARY: ("nvidia-kernel-dkms", "nvidia-tesla-{branch}-kernel-dkms"),
    },
    required=(("nvidia-smi", "nvidia-tesla-{branch}-smi"), ("libcuda1", "libnvidia-tesla-{branch}-cuda1")),
    libraries=DEBIAN_LIBRARIES,
    smi=("nvidia-smi", "nvidia-tesla-{branch}-smi"),
    unversioned=("nvidia-persistenced",),
    recognised_by=r"^(nvidia-open-kernel-dkms|nvidia-tesla|nvidia-alternative (?:5[0-5]|4))|[~+]deb\d",
    if_empty="Enable Debian's components contrib, non-free and non-free-firmware.",
)
NVIDIA_FOR_ENTERPRISE_LINUX = Source(
    NVIDIA,
    modules={OPEN: ("kmod-nvidia-open-dkms",), PROPRIETARY: ("kmod-nvidia-latest-dkms",)},
    required=(("nvidia-driver-cuda",),),
    libraries={
        VIDEO: (("nvidia-driver-cuda-libs",),),
        GRAPHICS: (("nvidia-driver-libs",),),
        OPENCL: (("nvidia-driver-cuda",),),
    },
    smi=("nvidia-driver-cuda",),
    optional=(("nvidia-persistenced",),),
)
# The last of each system is its default, and takes whatever the others do not recognise.
SOURCES = {
    "ubuntu": (UBUNTU_PREBUILT, UBUNTU, NVIDIA_FOR_UBUNTU),
    "debian": (DEBIAN, NVIDIA_FOR_DEBIAN),
    **dict.fromkeys(ENTERPRISE_LINUX, (NVIDIA_FOR_ENTERPRISE_LINUX,)),
}


def named(system: System, name: str) -> Source:
    choices = {source.name: source for source in _of(system)}
    if name not in choices:
        raise Refusal(
            "system_unsupported", f"{system.distribution} has no source {name!r}; it has {', '.join(choices)}."
        )
    return choices[name]


def recognise(system: System, packages: Mapping[str, str]) -> Source:
    lines = "\n".join(f"{name} {version}" for name, version in packages.items())
    return next(source for source in _of(system) if re.search(source.recognised_by, lines, re.MULTILINE))


def repository(system: System, source: Source, mirror: Mirror) -> Repository | None:
    """Return the repository to add, or None where the host's own sources serve."""
    if source.name != NVIDIA:
        return None
    is_rpm = system.distribution in ENTERPRISE_LINUX
    name = (
        f"rhel{system.release.partition('.')[0]}" if is_rpm else system.distribution + system.release.replace(".", "")
    )
    if name not in NVIDIA_KEYS or system.machine not in NVIDIA_MACHINES:
        raise unsupported(system)
    key_file, fingerprint = NVIDIA_KEYS[name]
    if not fingerprint and not mirror.fingerprint:
        raise Refusal(
            "repository_untrusted",
            f"The collection does not know the fingerprint of NVIDIA's key {key_file} for {name}.",
            remedy="Confirm the fingerprint with NVIDIA, and set nvidia_driver_key_fingerprint.",
        )
    url = f"{NVIDIA_REPOSITORIES}/{name}/{NVIDIA_MACHINES[system.machine]}"
    return mirror.repository(
        Repository(url, f"{url}/{key_file}", fingerprint, signs_packages=is_rpm), NVIDIA_REPOSITORIES
    )


def _of(system: System) -> tuple[Source, ...]:
    if system.distribution not in SOURCES:
        raise unsupported(system)
    return SOURCES[system.distribution]
