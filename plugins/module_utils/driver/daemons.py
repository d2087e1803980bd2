"""The driver's services."""

from __future__ import annotations

import os
import pwd
import re

from ..basics import files, systemd
from ..host import boot_order, topology
from ..host.boot_order import PERSISTENCED
from ..host.services import Service
from ..packages.model import PackageSet

IMEX_PEERS = "/etc/nvidia-imex/nodes_config.cfg"
# Training the links takes minutes on a large baseboard, and NVIDIA's unit allows 720 s for it.
FABRIC_MANAGER = Service(boot_order.FABRIC_MANAGER, "[Unit]\n", patience=780)
# IMEX needs the site's list of peers, and under NVIDIA's DRA driver it must not run on the host at all.
IMEX = Service(boot_order.IMEX, f"[Unit]\nConditionFileNotEmpty={IMEX_PEERS}\n")
FOR_FABRIC = {topology.NVSWITCH: FABRIC_MANAGER, topology.NVLINK_5: FABRIC_MANAGER, topology.MULTI_NODE: IMEX}


def needed_by(driver: PackageSet) -> list[Service]:
    # A driver that was adopted may have come without persistenced.
    has_persistenced = any(
        re.search("persistenced|compute-utils", name) for name in (*driver.packages, *driver.helpers)
    ) or os.path.exists("/usr/bin/nvidia-persistenced")
    return ([persistenced()] if has_persistenced else []) + ([FOR_FABRIC[driver.fabric]] if driver.fabric else [])


def can_start(service: Service) -> bool:
    return service is not IMEX or bool(files.read_value(IMEX_PEERS))


def every_one() -> list[Service]:
    return [IMEX, FABRIC_MANAGER, persistenced()]


class Persistenced(Service):
    def is_active(self) -> bool:
        """A daemon from before the drop-in keeps no GPU initialised, so it does not count, and is safe to restart."""
        unit = systemd.show(self.unit, "ActiveState", "MainPID", "ExecStart")
        is_idle = "--no-persistence-mode" in files.read_value(f"/proc/{unit['MainPID']}/cmdline")
        return unit["ActiveState"] == "active" and not (is_idle and " --persistence-mode" in unit["ExecStart"])


def persistenced() -> Service:
    # Ubuntu's unit turns persistence off and stops when unneeded. Each source has its own user, or none.
    packaged = files.read_value(systemd.unit_file(PERSISTENCED) or os.devnull)
    found = re.search(r"^ExecStart=.*( --user[ =](\S+))", packaged, re.MULTILINE)
    # Purging an old branch's package deletes the user that the new one needs.
    user = found[1] if found and _is_user(found[2]) else ""
    command = f"/usr/bin/nvidia-persistenced{user} --persistence-mode --verbose"
    return Persistenced(PERSISTENCED, f"[Unit]\nStopWhenUnneeded=false\n\n[Service]\nExecStart=\nExecStart={command}\n")


def _is_user(name: str) -> bool:
    try:
        return bool(pwd.getpwnam(name))
    except KeyError:
        return False
