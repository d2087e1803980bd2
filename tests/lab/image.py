"""The one image that every lab machine runs, built from Debian's packages without a registry."""

from __future__ import annotations

import hashlib

from . import tools
from .engine import LABEL, docker
from .shell import CACHE, LAB, say

PACKAGES = (
    "systemd systemd-sysv dbus openssh-server sudo python3 procps iproute2 kmod make patch lsb-release "
    "containerd runc containernetworking-plugins busybox-static python3-grpcio python3-yaml "
    "etcd-server openssl apt-utils gpg gpg-agent unattended-upgrades dnf dnf-plugins-core rpm createrepo-c "
    "slurmctld slurmd slurm-client munge"
).split()
CUSTOMISE = LAB / "customise-image.sh"


def host_image() -> str:
    """Return the image's name, building it if the engine does not have it."""
    digest = hashlib.sha256(" ".join(PACKAGES).encode() + CUSTOMISE.read_bytes()).hexdigest()[:12]
    name = f"baremetal-gpu-lab:{digest}"
    if docker("images", "--quiet", name):
        return name
    say("building the host image")
    archive = CACHE / "host.tar"
    try:
        tools.mmdebstrap(
            "--variant=apt",
            f"--include={','.join(PACKAGES)}",
            "--dpkgopt=force-unsafe-io",
            "--dpkgopt=path-exclude=/usr/share/doc/*",
            "--dpkgopt=path-exclude=/usr/share/locale/*",
            f"--customize-hook={CUSTOMISE}",
            "trixie",
            archive,
        )
        docker("import", "--change", f"LABEL {LABEL}=image", archive, name)
    finally:
        archive.unlink(missing_ok=True)
    return name
