"""The pieces that stand-in packages are made of, whichever repository they are in."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from . import units

KERNEL = os.uname().release
LIBRARIES = f"/usr/lib/{os.uname().machine}-linux-gnu"
UNITS = "/usr/lib/systemd/system"
FABRIC_INTERFACE = "/usr/share/nvidia/fabric-interface"
# The lab mounts its build of the library here. In a VM nothing is here, and the loader finds no library.
CUDA_FOLDER = "/opt/lab-cuda"
LIBCUDA: dict[str, str | bytes] = {f"{LIBRARIES}/libcuda.so.1": f"->{CUDA_FOLDER}/libcuda.so.1"}
RELOAD = "[ ! -d /run/systemd/system ] || systemctl daemon-reload"


@dataclass
class Package:
    name: str
    version: str
    fields: dict[str, str] = field(default_factory=dict)
    files: dict[str, str | bytes] = field(default_factory=dict)
    """Path to content. A content that starts with "->" makes a symbolic link."""
    scripts: dict[str, str] = field(default_factory=dict)
    """By dpkg's names, or by rpm's sections, such as "%post"."""


def upstream_of(version: str) -> str:
    return version.rpartition(":")[2].partition("-")[0]


def kernel_module(name: str, version: str, flavour: str, companion: str, dkms_name: str = "nvidia") -> Package:
    upstream = upstream_of(version)
    dkms_conf = (
        f'PACKAGE_NAME="{dkms_name}"\nPACKAGE_VERSION="{upstream}"\nAUTOINSTALL="yes"\nSTRIP[0]="no"\n'
        'BUILT_MODULE_NAME[0]="nvidia"\nDEST_MODULE_LOCATION[0]="/updates/dkms"\n'
        f'MAKE[0]="/usr/lib/lab/guest/bin/run module_build {upstream} {flavour} ${{kernelver}}"\n'
    )
    return Package(
        name,
        version,
        {"Depends": f"dkms, {companion} (>= {version.partition('-')[0]})", **only_one("nvidia-dkms-kernel")},
        {f"/usr/src/{dkms_name}-{upstream}/dkms.conf": dkms_conf, f"/usr/src/{dkms_name}-{upstream}/Makefile": ""},
        {
            "postinst": f'[ "$1" != configure ] || /usr/lib/dkms/common.postinst {dkms_name} {upstream}',
            "prerm": f"dkms remove -m {dkms_name} -v {upstream} --all || true",
        },
    )


def library(name: str, version: str, with_smi: bool) -> Package:
    name_on_disk = f"libnvidia-ml.so.{upstream_of(version)}"
    files = shared_objects(version, "libnvidia-ml") | {f"{LIBRARIES}/libnvidia-ml.so.1": f"->{name_on_disk}"}
    fields = only_one("libnvidia-ml.so.1")
    if with_smi:
        files |= SMI_AND_REPORT
        fields["Conflicts"] += ", nvidia-utils"
    return Package(name, version, fields, files)


def persistenced(version: str) -> Package:
    files = {f"{UNITS}/nvidia-persistenced.service": units.PERSISTENCED, **program("nvidia-persistenced")}
    add_user = "id nvidia-persistenced >/dev/null 2>&1 || useradd --system nvidia-persistenced"
    # As in nvidia-compute-utils' postrm, both Canonical's and NVIDIA's: on removal, and once more on purge.
    delete_user = "case $1 in remove|purge) userdel nvidia-persistenced || true ;; esac"
    scripts = {"postinst": f"{add_user}\n{RELOAD}", "postrm": delete_user}
    return Package("nvidia-persistenced", version, files=files, scripts=scripts)


def shared_objects(version: str, *names: str) -> dict[str, str | bytes]:
    return {f"{LIBRARIES}/{name}.so.{upstream_of(version)}": "" for name in names}


def debian_libraries(version: str) -> list[Package]:
    """After Debian 13's index. NVIDIA's repository for Debian has the same names."""

    def part(name: str, depends: str, *objects: str) -> Package:
        return Package(name, version, {"Depends": depends} if depends else {}, shared_objects(version, *objects))

    return [
        Package("libcuda1", version, files=dict(LIBCUDA)),
        part("libnvcuvid1", f"libcuda1 (= {version})", "libnvcuvid"),
        part("libnvidia-encode1", "libnvcuvid1 (>= 260)", "libnvidia-encode"),
        part("nvidia-opencl-icd", f"libcuda1 (= {version})", "libnvidia-opencl"),
        part("libegl-nvidia0", "", "libEGL_nvidia"),
        part("libglx-nvidia0", "", "libGLX_nvidia"),
        part("nvidia-egl-icd", f"libegl-nvidia0 (= {version})"),
        part("nvidia-vulkan-icd", f"libvulkan1, libglx-nvidia0 (= {version})"),
    ]


def program(name: str) -> dict[str, str | bytes]:
    return {f"/usr/bin/{name}": f'#!/bin/sh\nexec /usr/lib/lab/guest/bin/run {name.replace("-", "_")} "$@"\n'}


def only_one(virtual: str) -> dict[str, str]:
    return {"Provides": virtual, "Conflicts": virtual, "Replaces": virtual}


def fabric_manager(name: str, version: str, interface: str | None) -> Package:
    """`interface` is the driver version that it speaks to, unless a library package brings that."""
    files = {f"{UNITS}/nvidia-fabricmanager.service": units.fabric_manager(version), **program("nv-fabricmanager")}
    files |= {FABRIC_INTERFACE: interface} if interface else {}
    return Package(name, version, only_one("nvidia-fabricmanager-any"), files, {"postinst": RELOAD})


SMI_AND_REPORT = program("nvidia-smi") | {
    path.replace(
        "nvidia-smi", "nvidia-bug-report.sh"
    ): '#!/bin/sh\nexec /usr/lib/lab/guest/bin/nvidia-bug-report.sh "$@"\n'
    for path in program("nvidia-smi")
}
