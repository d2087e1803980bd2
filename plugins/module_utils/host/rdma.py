"""The InfiniBand and RoCE ports that sysfs shows, and what the host's record remembers of them."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..basics.files import read_value
from . import pci

ADAPTERS = Path("/sys/class/infiniband")
INTERFACES = Path("/sys/class/net")
ROUTES = Path("/proc/net")
INFINIBAND, ETHERNET = "InfiniBand", "Ethernet"
SLOWEST_ROCE_FABRIC = 100
NO_LID = ("", "0x0", "0xffff")
LINK_DOWNED = "link_downed"
COUNTERS = (LINK_DOWNED, "link_error_recovery", "local_link_integrity_errors", "symbol_error", "port_rcv_errors")


@dataclass(frozen=True)
class Port:
    folder: Path
    address: str | None
    layer: str
    model: str
    state: str
    physical: str
    rate: int
    """In Gb/s. It is 0 unless the port is active, since a port that is down shows a rate too."""

    @property
    def name(self) -> str:
        return f"{self.folder.parents[1].name} port {self.folder.name}"

    @property
    def key(self) -> str:
        """Adapters are numbered as they are found, so one that drops out renames the others."""
        return f"{self.address} port {self.folder.name}" if self.address else self.name

    @property
    def serves_jobs(self) -> bool:
        """Most Ethernet adapters can do RoCE, but the slow ones are there for other work."""
        return self.rate >= (SLOWEST_ROCE_FABRIC if self.layer == ETHERNET else 1)

    @property
    def interfaces(self) -> list[str]:
        return sorted(each.name for each in self.folder.parents[1].glob("device/net/*"))

    def counters(self) -> dict[str, int]:
        """Each of these is a question to the adapter's firmware, so they are read only on demand."""
        values = {name: read_value(self.folder / "counters" / name) for name in COUNTERS}
        if self.layer == ETHERNET and (interfaces := self.interfaces):
            values[LINK_DOWNED] = read_value(INTERFACES / interfaces[0] / "carrier_down_count") or values[LINK_DOWNED]
        return {name: int(value) for name, value in values.items() if value.isdecimal()}

    def was_up(self) -> bool:
        """Tell whether the port itself shows that it had a link during this boot."""
        if self.layer == ETHERNET and (interfaces := self.interfaces):
            is_wanted = int(read_value(INTERFACES / interfaces[0] / "flags") or "0", 16) & 1
            return bool(is_wanted) and read_value(INTERFACES / interfaces[0] / "carrier_up_count") not in ("", "0")
        return read_value(self.folder / "lid") not in NO_LID or self.counters().get(LINK_DOWNED, 0) > 0


@dataclass(frozen=True)
class KnownPort:
    rate: int
    """It is 0 for a port that was accepted as out of use."""
    since: int
    """When the counters were read."""
    counters: dict[str, int] = field(default_factory=dict)
    accepted: bool = False
    """Whether the user has said that this rate is right, whatever the other ports do."""


@dataclass(frozen=True)
class KnownPorts:
    """The fabric's ports that have been up, or that were accepted as down, in the host's record."""

    ports: dict[str, KnownPort] = field(default_factory=dict)

    def lost(self, present: Sequence[Port]) -> list[str]:
        """Return the ports that were up and are not. Counts decide, since a cable can move and a bus be renumbered."""
        were = {key for key, each in self.ports.items() if each.rate}
        are = {port.key for port in present if port.serves_jobs or (port.rate and port.key in were)}
        return sorted(were - are) if len(are) < len(were) else []


def ports() -> list[Port]:
    """Return the ports that may carry jobs' traffic between hosts."""
    found = [port for adapter in sorted(ADAPTERS.glob("*")) for port in _ports_of(adapter)]
    management = _management_interfaces() if any(port.layer == ETHERNET for port in found) else set()
    return [port for port in found if port.layer == INFINIBAND or management.isdisjoint(port.interfaces)]


def remembered(known: KnownPorts, present: Sequence[Port]) -> KnownPorts:
    """Add the ports that are newly up, or faster. A loss must stay visible, and a counter's growth is no news."""
    lost, keys = known.lost(present), {port.key for port in present if port.rate}
    kept = {key: each for key, each in known.ports.items() if key in keys or key in lost or not each.rate}
    rates = {key: each.rate for key, each in kept.items()}
    better = [port for port in present if port.serves_jobs and port.rate > rates.get(port.key, 0)]
    return KnownPorts(kept | {port.key: _as_it_is(port) for port in better})


def accepted(present: Sequence[Port]) -> KnownPorts | None:
    return KnownPorts({port.key: replace(_as_it_is(port), accepted=True) for port in present}) if present else None


def _as_it_is(port: Port) -> KnownPort:
    return KnownPort(port.rate if port.serves_jobs else 0, int(time.time()), port.counters())


def _ports_of(adapter: Path) -> Iterator[Port]:
    device = adapter / "device"
    if (device / "physfn").is_symlink() or (adapter / "parent").exists():  # A virtual function, or RDMA in software.
        return
    address, model = pci.address_in(device.resolve().name), read_value(adapter / "board_id")
    for folder in sorted(adapter.glob("ports/*")):
        layer = read_value(folder / "link_layer")
        state, physical = (read_value(folder / name).rpartition(": ")[2] for name in ("state", "phys_state"))
        speed = re.match(r"\d+", read_value(folder / "rate"))
        rate = int(speed[0]) if speed and state.startswith("ACTIVE") else 0
        if state and (layer == ETHERNET or (layer == INFINIBAND and not _manages_nvlink(device, rate))):
            yield Port(folder, address, layer, model, state, physical, rate)


def _manages_nvlink(device: Path, rate: int) -> bool:
    # The bridges to NVLink 5 switches run at 100 Gb/s. Product data is slow to read, so faster ports are spared.
    return rate <= 100 and "SW_MNG" in read_value(device / "vpd")


def _management_interfaces() -> set[str]:
    """Return the interface of the best default route, and those beneath it in a bond, a bridge or a VLAN."""
    four = re.findall(r"^(\S+)\s+0{8}\s+(?:\S+\s+){4}(\d+)\s+0{8}\s", read_value(ROUTES / "route"), re.MULTILINE)
    six = re.findall(r"^0{32} 00 (?:\S+ ){3}(\w{8}) .* (\S+)$", read_value(ROUTES / "ipv6_route"), re.MULTILINE)
    routes = [(int(metric), name) for name, metric in four] or [(int(metric, 16), name) for metric, name in six]
    waiting = [name for metric, name in routes if metric == min(routes)[0]]
    found: set[str] = set()
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += [each.name.removeprefix("lower_") for each in (INTERFACES / name).glob("lower_*")]
    return found
