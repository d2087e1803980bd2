"""The order at boot that the drop-ins ask for: driver, fabric, GPU settings, CDI spec, scheduler.

systemd breaks an ordering cycle by not starting one of its units, so whatever would close a cycle is left out.
"""

from __future__ import annotations

import re

from ..basics import files, systemd
from . import distributions, unit_graph

PERSISTENCED = "nvidia-persistenced.service"
FABRIC_MANAGER = "nvidia-fabricmanager.service"
IMEX = "nvidia-imex.service"
CDI_REFRESH = "nvidia-cdi-refresh.service"
GPU_SETTINGS = "baremetal-gpu-settings.service"
KUBELET, SLURMD = "kubelet.service", "slurmd.service"
# At boot these start the containers that have a restart policy, which may name CDI devices.
ENGINES = ("docker.service", "podman-restart.service")
MODULES, BOOTED = "systemd-modules-load.service", "multi-user.target"
# Unit: what it starts after, and what it starts before.
WANTED: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    PERSISTENCED: ((), ()),
    FABRIC_MANAGER: ((MODULES, PERSISTENCED), (CDI_REFRESH, KUBELET)),
    IMEX: ((MODULES, PERSISTENCED), (CDI_REFRESH, KUBELET)),
    CDI_REFRESH: ((MODULES, PERSISTENCED, FABRIC_MANAGER), (KUBELET, SLURMD)),
    GPU_SETTINGS: ((MODULES, PERSISTENCED, FABRIC_MANAGER), (CDI_REFRESH, KUBELET, SLURMD)),
}
LINE = re.compile(r"^(After|Before)=(.*)\n", re.MULTILINE)

Order = dict[str, list[str]]
"""The units under After and under Before."""


def plan() -> dict[str, Order]:
    graph = unit_graph.read([systemd.drop_in(unit) for unit in WANTED], unwanted=WANTED)
    orders: dict[str, Order] = {unit: {"After": [], "Before": []} for unit in WANTED}

    def fits(first: str, then: str) -> bool:
        if graph.leads(then, first):
            return False
        graph.add(first, then)
        return True

    in_its_place = distributions.units()
    engines = [unit for unit in ENGINES if systemd.unit_file(unit)]
    for scheduler in (KUBELET, SLURMD, *in_its_place, *engines):  # It may be installed later.
        fits(scheduler, BOOTED)
    for unit in WANTED:
        # The target would wait for a unit that waits for it through others. Saying so outright stops that.
        if not fits(unit, BOOTED) and unit not in graph.followers[BOOTED]:
            orders[unit]["After"].append(BOOTED)
    for unit, (after, before) in WANTED.items():
        orders[unit]["After"] += [other for other in after if fits(other, unit)]
        followers = (*before, *(in_its_place if KUBELET in before else ()), *(engines if SLURMD in before else ()))
        orders[unit]["Before"] += [other for other in followers if fits(unit, other)]
    return orders


def ordered(drop_in: str, order: Order) -> str:
    """Return a drop-in's text with this order in place of its own."""
    lines = "".join(f"{key}={' '.join(units)}\n" for key, units in order.items() if units)
    return LINE.sub("", drop_in).replace("[Unit]\n", f"[Unit]\n{lines}", 1)


def repairs(orders: dict[str, Order] | None = None) -> dict[str, str]:
    """Return new text for each drop-in on the host that is part of a cycle."""
    texts = {unit: text for unit in WANTED if (text := files.read(systemd.drop_in(unit)))}
    orders = orders or (plan() if texts else {})
    return {
        systemd.drop_in(unit): ordered(text, orders[unit])
        for unit, text in texts.items()
        if _closes_cycle(text, orders[unit])
    }


def mend() -> None:
    """Make the next boot safe after packages have changed. That boot reads the files, so nothing is reloaded."""
    files.replace_all(repairs())


def _closes_cycle(drop_in: str, order: Order) -> bool:
    written = {(key, unit) for key, units in LINE.findall(drop_in) for unit in units.split()}
    optional = {unit for _key, unit in written if distributions.of_unit(unit) or unit in ENGINES}
    removed = {unit for unit in optional if not systemd.unit_file(unit)}
    too_much = any(unit not in (*order[key], BOOTED, *removed) for key, unit in written)
    return too_much or (BOOTED in order["After"] and ("After", BOOTED) not in written)
