"""What the distributions offer: the base that DKMS needs, and Ubuntu's and Debian's own drivers."""

from __future__ import annotations

from .parts import (
    KERNEL,
    Package,
    kernel_module,
    library,
    only_one,
    persistenced,
    program,
)

UBUNTU_DRIVER = "580.173.02-0ubuntu0.24.04.1"
HEADERS = {f"/usr/lib/modules/{KERNEL}/build/include/config/kernel.release": KERNEL}


def base() -> list[Package]:
    return [
        Package(f"linux-headers-{KERNEL}", "1", files=HEADERS),
        Package("lab-toolchain", "1", {"Provides": "gcc, c-compiler, dpkg-dev"}),
        Package("infiniband-diags", "56.0-1"),
        # For showing that a system upgrade still moves everything else.
        *(Package("bystander", version) for version in "12"),
    ]


def el_base() -> list[Package]:
    """The real DKMS and versionlock plugin are on the host already; these tell rpm so."""
    return [
        Package(f"kernel-devel-{KERNEL}", "1-1", files=HEADERS),
        Package("bash", "5-1", {"Provides": "/bin/sh"}),
        *(Package(name, "1-1") for name in ("dkms", "python3-dnf-plugin-versionlock")),
        *(Package("bystander", f"{version}-1") for version in "12"),
    ]


def ubuntu() -> list[Package]:
    version, upstream = UBUNTU_DRIVER, UBUNTU_DRIVER.partition("-")[0]
    common, utilities = "nvidia-kernel-common-580-server", "nvidia-compute-utils-580-server"
    daemon = persistenced(version)
    packages = [
        Package(common, version),
        Package(utilities, version, only_one("nvidia-persistenced"), daemon.files, daemon.scripts),
        library("libnvidia-compute-580-server", version, with_smi=False),
        Package("nvidia-utils-580-server", version, only_one("nvidia-utils"), program("nvidia-smi")),
        # The desktop series shares its names with NVIDIA's repository, and is ahead of it.
        kernel_module("nvidia-dkms-580-open", "580.196.07-0ubuntu0.24.04.1", "open", "nvidia-kernel-common-580"),
        Package("nvidia-kernel-common-580", "580.196.07-0ubuntu0.24.04.1"),
    ]
    for flavour, suffix in (("proprietary", ""), ("open", "-open")):
        bare, dkms = f"nvidia-headless-no-dkms-580-server{suffix}", f"nvidia-dkms-580-server{suffix}"
        module = f"/lib/modules/{KERNEL}/kernel"
        build = f"mkdir -p {module}; cd {module}; /usr/lib/lab/guest/bin/run module_build {upstream} {flavour} {KERNEL}"
        packages += [
            kernel_module(dkms, version, flavour, common),
            Package(bare, version, {"Depends": f"{common}, {utilities}, libnvidia-compute-580-server"}),
            Package(f"nvidia-headless-580-server{suffix}", version, {"Depends": f"{bare}, {dkms}"}),
            Package(
                f"nvidia-headless-570-server{suffix}",
                "570.211.01-0ubuntu1.24.04.1",
                {"Depends": f"nvidia-headless-580-server{suffix}"},
            ),
            Package(
                f"linux-modules-nvidia-580-server{suffix}-{KERNEL}",
                "6.8.0-60.63+1",
                {"Depends": f"{common} (>= {upstream}), {common} (<= {upstream}-1)"},
                scripts={"postinst": f"{build}; depmod", "prerm": f"rm -f {module}/nvidia.ko; depmod"},
            ),
        ]
    return packages


def debian() -> list[Package]:
    version = "550.163.01-2"
    return [
        Package("nvidia-kernel-common", "20240109+1"),
        Package("firmware-nvidia-gsp", version, {"Depends": "nvidia-kernel-common"}),
        kernel_module("nvidia-kernel-dkms", version, "proprietary", "firmware-nvidia-gsp"),
        kernel_module("nvidia-open-kernel-dkms", version, "open", "firmware-nvidia-gsp"),
        library("libnvidia-ml1", version, with_smi=False),
        Package("libcuda1", version),
        Package("nvidia-smi", version, {"Depends": f"libnvidia-ml1 (= {version})"}, program("nvidia-smi")),
        persistenced("535.171.04-1"),
    ]
