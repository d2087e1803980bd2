"""What the distributions offer: the base that DKMS needs, their kernels, and their own drivers."""

from __future__ import annotations

from . import kernels
from . import ubuntu as ubuntu_archive
from .parts import SMI_AND_REPORT, Package, debian_libraries, kernel_module, library, persistenced


def base() -> list[Package]:
    return [
        Package("lab-toolchain", "1", {"Provides": "gcc, c-compiler, dpkg-dev"}),
        Package("infiniband-diags", "56.0-1"),
        Package("lshw", "02.19-2"),
        Package("libvulkan1", "1.4.309.0-1"),
        # For showing that a system upgrade still moves everything else.
        *(Package("bystander", version) for version in "12"),
    ]


def el_base() -> list[Package]:
    """The real DKMS and versionlock plugin are on the host already; these tell rpm so."""
    return [
        *kernels.enterprise_linux(),
        Package("bash", "5-1", {"Provides": "/bin/sh"}),
        Package("dkms", "3.2.2-1", {"Depends": "(kernel-devel-matched if kernel-core)"}),  # As in EPEL's dkms.spec.
        *(Package(name, "1-1") for name in ("python3-dnf-plugin-versionlock", "vulkan-loader")),
        *(Package("bystander", f"{version}-1") for version in "12"),
    ]


def ubuntu() -> list[Package]:
    return [*kernels.ubuntu(), *ubuntu_archive.drivers()]


def debian() -> list[Package]:
    """After Debian 13's index."""
    version = "550.163.01-2"
    return [
        *kernels.debian(),
        Package("nvidia-kernel-common", "20240109+1"),
        Package("firmware-nvidia-gsp", version, {"Depends": "nvidia-kernel-common"}),
        kernel_module("nvidia-kernel-dkms", version, "proprietary", "firmware-nvidia-gsp"),
        kernel_module("nvidia-open-kernel-dkms", version, "open", "firmware-nvidia-gsp"),
        library("libnvidia-ml1", version, with_smi=False),
        *debian_libraries(version),
        Package("nvidia-smi", version, {"Depends": f"libnvidia-ml1 (= {version})"}, SMI_AND_REPORT),
        persistenced("535.171.04-1"),
    ]
