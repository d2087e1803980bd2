"""Which package manager serves a system."""

from __future__ import annotations

from ..basics.findings import Refusal
from ..host.system import System
from .apt import Apt
from .dnf import Dnf
from .model import PackageManager

ENTERPRISE_LINUX = ("rhel", "rocky", "almalinux")


def for_system(system: System) -> PackageManager:
    if system.distribution in ("debian", "ubuntu"):
        return Apt()
    if system.distribution in ENTERPRISE_LINUX:
        return Dnf()
    raise unsupported(system)


def unsupported(system: System) -> Refusal:
    return Refusal("system_unsupported", f"The host runs {system.distribution} {system.release} on {system.machine}.")
