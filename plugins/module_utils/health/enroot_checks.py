"""What Enroot needs to give a container its GPUs. It uses neither CDI nor a runtime."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..basics import commands
from ..basics.files import read_value
from ..basics.findings import Finding, finding

PROFILES = "sys/kernel/security/apparmor/profiles"
# Each setting, with the least value that lets a user start a container.
NAMESPACES = {"user.max_user_namespaces": 2, "user.max_mnt_namespaces": 2, "kernel.unprivileged_userns_clone": 1}


def findings(driver_is_loaded: bool, root: str = "/") -> Iterator[Finding]:
    if not commands.which("enroot"):
        return

    def sysctl(name: str) -> str:
        return read_value(os.path.join(root, "proc/sys", *name.split(".")))

    def lacks(evidence: str, remedy: str) -> Finding:
        return finding("enroot_not_ready", evidence, remedy=remedy)

    if not commands.which("nvidia-container-cli"):
        yield lacks("nvidia-container-cli is not installed.", "Run site.yml, which installs libnvidia-container-tools.")
    if driver_is_loaded and not os.path.isdir(os.path.join(root, "sys/module/nvidia_uvm")):
        remedy = "Run `modprobe nvidia_uvm`, and list the module in /etc/modules-load.d."
        yield lacks("The module nvidia_uvm is not loaded, and Enroot does not load it.", remedy)
    for name, least in NAMESPACES.items():
        if sysctl(name) and int(sysctl(name)) < least:
            yield lacks(f"{name} is {sysctl(name)}.", f"Raise {name} to at least {least}, in /etc/sysctl.d.")
    is_restricted = sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1"
    if is_restricted and "enroot-nsenter" not in read_value(os.path.join(root, PROFILES)):
        remedy = "Copy Enroot's apparmor.profile to /etc/apparmor.d/enroot, and load it with `apparmor_parser -r`."
        yield lacks("AppArmor restricts user namespaces, and has no profile for enroot-nsenter.", remedy)
