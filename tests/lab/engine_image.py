"""The host image with Debian's real Docker and Podman added."""

from __future__ import annotations

import hashlib
import secrets

from . import tools
from .engine import LABEL, docker
from .image import host_image
from .shell import say

PACKAGES = ["docker.io", "docker-cli", "podman", "crun"]
# A host gets an engine only when a test asks for it, so the units are off.
INSTALL = """
printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d
mkdir /tmp/debs; cd /tmp/debs; cp /archives/*.deb .; apt-ftparchive packages . >Packages; cd /
echo 'deb [trusted=yes] file:/tmp/debs /' >/etc/apt/sources.list
apt-get update; DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$@"
rm -r /usr/sbin/policy-rc.d /etc/apt/sources.list /tmp/debs /var/lib/apt/lists/*
rm -f /etc/systemd/system/*.wants/docker.* /etc/systemd/system/*.wants/podman*
"""


def engine_image() -> str:
    """Return the image's name, building it if the lab's engine does not have it."""
    base = host_image()
    name = f"{base}-engines-{hashlib.sha256(f'{PACKAGES}{INSTALL}'.encode()).hexdigest()[:8]}"
    if docker("images", "--quiet", name):
        return name
    archives = tools.suite_archives("trixie", PACKAGES, name="engines")
    say("building the image with Docker and Podman")
    builder = f"gpulab-build-{secrets.token_hex(3)}"
    try:
        options = (f"--name={builder}", "--network=none", f"--volume={archives}:/archives:ro")
        docker("run", *options, base, "sh", "-ec", INSTALL, "sh", *PACKAGES)
        docker("commit", "--change", f"LABEL {LABEL}=image", builder, name)
    finally:
        docker("rm", "--force", builder)
    return name
