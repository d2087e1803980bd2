"""The driver's services, ordered so that at boot each is up before what needs it: driver, fabric, CDI spec, kubelet."""

from __future__ import annotations

import os
import re

from ..basics import files, systemd
from ..host import topology
from ..host.services import Service
from ..packages.model import PackageSet

PERSISTENCED = "nvidia-persistenced.service"
ORDER = (
    f"[Unit]\nAfter=systemd-modules-load.service {PERSISTENCED}\nBefore=nvidia-cdi-refresh.service kubelet.service\n"
)
IMEX_PEERS = "/etc/nvidia-imex/nodes_config.cfg"
FABRIC_MANAGER = Service("nvidia-fabricmanager.service", ORDER)
# IMEX needs the site's list of peers, and under NVIDIA's DRA driver it must not run on the host at all.
IMEX = Service("nvidia-imex.service", f"{ORDER}ConditionFileNotEmpty={IMEX_PEERS}\n")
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


def persistenced() -> Service:
    # Ubuntu's unit turns persistence off and stops when unneeded. Each source has its own user, or none.
    packaged = files.read_value(
        systemd.show(PERSISTENCED, "FragmentPath")["FragmentPath"] or f"/lib/systemd/system/{PERSISTENCED}"
    )
    user = "".join(re.findall(r"^ExecStart=.*( --user[ =]\S+)", packaged, re.MULTILINE)[:1])
    command = f"/usr/bin/nvidia-persistenced{user} --persistence-mode --verbose"
    return Service(PERSISTENCED, f"[Unit]\nStopWhenUnneeded=false\n\n[Service]\nExecStart=\nExecStart={command}\n")
