"""Ubuntu 24.04's server drivers, after debian/control and debian/templates in canonical/nvidia-graphics-drivers."""

from __future__ import annotations

from .kernels import DEB_VERSIONS
from .parts import (
    LIBCUDA,
    SMI_AND_REPORT,
    Package,
    kernel_module,
    library,
    only_one,
    persistenced,
    shared_objects,
    upstream_of,
)

DRIVERS = ("580.173.02-0ubuntu0.24.04.1", "595.91.07-0ubuntu0.24.04.1")
ENDED = "570.211.01-0ubuntu1.24.04.1"
FLAVOURS = {"proprietary": "", "open": "-open"}


def drivers() -> list[Package]:
    desktop = "580.196.07-0ubuntu0.24.04.1"
    return [
        *(each for version in DRIVERS for each in server_driver(version)),
        *transitional(),
        Package("libnvidia-egl-wayland1", "1:1.1.13-1build1"),
        # The desktop series shares its names with NVIDIA's repository, and is ahead of it.
        kernel_module("nvidia-dkms-580-open", desktop, "open", "nvidia-kernel-common-580"),
        Package("nvidia-kernel-common-580", desktop),
    ]


def transitional() -> list[Package]:
    """An ended branch's packages become empty, keep their version, and depend on the next branch."""
    flavoured = ("nvidia-driver", "nvidia-dkms", "nvidia-headless", "nvidia-headless-no-dkms")
    names = [f"{stem}-{{}}-server{suffix}" for stem in flavoured for suffix in FLAVOURS.values()]
    names += [f"{stem}-{{}}-server" for stem in ("nvidia-utils", "libnvidia-compute", "libnvidia-encode")]
    return [
        Package(name.format(570), ENDED, {"Depends": name.format(580), "Section": "restricted/oldlibs"})
        for name in names
    ]


def server_driver(version: str) -> list[Package]:
    upstream, series = upstream_of(version), f"{version[:3]}-server"
    common, firmware = f"nvidia-kernel-common-{series}", f"nvidia-firmware-{series}-{upstream}"
    this_common = f"{common}-{upstream}"

    def exact(*stems: str) -> str:
        return ", ".join(f"{stem}-{series} (= {version})" for stem in stems)

    def same_upstream(name: str) -> str:
        return f"{name} (<= {upstream}-1), {name} (>= {upstream})"

    def part(stem: str, depends: str, files: dict[str, str | bytes] | None = None, **fields: str) -> Package:
        return Package(f"{stem}-{series}", version, {"Depends": depends, **only_one(stem), **fields}, files or {})

    daemon, compute = persistenced(version), library(f"libnvidia-compute-{series}", version, with_smi=False)
    compute.files |= shared_objects(version, "libnvidia-opencl") | LIBCUDA
    compute.fields = {**only_one("libnvidia-compute, libnvidia-ml.so.1"), "Multi-Arch": "same"}
    packages = [
        Package(firmware, version),
        part("nvidia-kernel-common", firmware, Provides=f"nvidia-kernel-common, {this_common}"),
        Package(compute.name, version, {**compute.fields, "Architecture": "i386"}),
        Package(
            compute.name, version, {**compute.fields, "Architecture": "amd64", "Depends": this_common}, compute.files
        ),
        Package(
            f"nvidia-compute-utils-{series}",
            version,
            {"Depends": compute.name, **only_one("nvidia-compute-utils, nvidia-persistenced")},
            daemon.files,
            daemon.scripts,
        ),
        part("nvidia-utils", this_common, SMI_AND_REPORT),
        part("libnvidia-cfg1", this_common),
        part("libnvidia-common", this_common),
        part("libnvidia-decode", f"{this_common}, {exact('libnvidia-compute')}", shared_objects(version, "libnvcuvid")),
        part("libnvidia-encode", this_common, shared_objects(version, "libnvidia-encode")),
        part(
            "libnvidia-gl",
            f"{this_common}, libnvidia-common-{series}, libnvidia-egl-wayland1",
            shared_objects(version, "libEGL_nvidia", "libGLX_nvidia"),
        ),
    ]
    for flavour, suffix in FLAVOURS.items():
        source, bare = f"nvidia-kernel-source-{series}{suffix}", f"nvidia-headless-no-dkms-{series}{suffix}"
        dkms = kernel_module(f"nvidia-dkms-{series}{suffix}", version, flavour, common, dkms_name="nvidia-srv")
        dkms.fields["Depends"] = f"dkms, {same_upstream(source)}, {same_upstream(common)}"
        tree, dkms.files = dkms.files, {}
        headless = f"{same_upstream(common)}, {source} (= {version}), "
        headless += exact("libnvidia-compute", "nvidia-compute-utils", "libnvidia-cfg1")
        rest = exact("libnvidia-gl", "libnvidia-decode", "libnvidia-encode", "nvidia-utils")
        packages += [
            dkms,
            Package(source, version, only_one("nvidia-kernel-source"), tree),
            Package(bare, version, {"Depends": headless}),
            Package(
                f"nvidia-headless-{series}{suffix}",
                version,
                {"Depends": f"{bare}, {dkms.name}", **only_one("nvidia-headless")},
            ),
            Package(
                f"nvidia-driver-{series}{suffix}",
                version,
                {"Depends": f"{same_upstream(dkms.name)}, {headless}, {rest}"},
            ),
            *_signed_modules(f"linux-modules-nvidia-{series}{suffix}", upstream, flavour, same_upstream(common)),
        ]
    return packages


def _signed_modules(stem: str, upstream: str, flavour: str, common: str) -> list[Package]:
    """After Ubuntu's package pages: each depends on its kernel's image, and the metapackage on one of them."""
    packages = []
    for kernel, kernel_version in DEB_VERSIONS.items():
        version, folder = f"{kernel_version}+1", f"/lib/modules/{kernel}/kernel/{stem}"
        build = f"mkdir -p {folder}; cd {folder}; /usr/lib/lab/guest/bin/run module_build {upstream} {flavour} {kernel}"
        scripts = {"postinst": f"{build}; depmod {kernel}", "prerm": f"rm -rf {folder}; depmod {kernel}"}
        packages += [
            Package(f"{stem}-{kernel}", version, {"Depends": f"linux-image-{kernel}, {common}"}, scripts=scripts),
            Package(f"{stem}-generic", version, {"Depends": f"{stem}-{kernel} (= {version}), {common}"}),
        ]
    return packages
