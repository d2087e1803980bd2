"""Reading a host for its bundle. A wedged driver can block even a read in /proc, so each part has a deadline."""

from __future__ import annotations

import json
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from ..basics import commands, detach, entry, serial
from ..basics.files import read_value
from ..basics.findings import Finding, Refusal
from ..basics.record import Record
from ..health.assess import Health, assess
from ..health.request import Request
from ..host import observation, pci, system
from ..host.observation import Observation
from ..host.workload import Workload
from ..maintenance import host_status
from ..maintenance.host_status import HostStatus
from ..repair import history
from ..repair.history import GpuHistory
from .model import Gap
from .sources import DMI, DMI_FILES

T = TypeVar("T")
SLOTS = Path("/sys/bus/pci/slots")


@dataclass(frozen=True)
class Inspection:
    host: Observation
    status: HostStatus = field(default_factory=HostStatus)
    health: Health | None = None
    history: GpuHistory = field(default_factory=GpuHistory)
    dmi: dict[str, str] = field(default_factory=dict)
    slots: dict[str, str] = field(default_factory=dict)
    """The firmware's name for the slot of each PCI address."""
    gaps: list[Gap] = field(default_factory=list)


def inspect(health_options: dict[str, Any], seconds: float) -> Inspection:
    gaps: list[Gap] = []

    def part(name: str, cls: type[T], share: float, work: Callable[[], T]) -> T | None:
        try:
            return serial.load(cls, within(seconds * share, work))
        except Refusal as refusal:
            gaps.append(Gap(name, refusal.finding.evidence))
            return None

    request = Request.from_options(health_options)
    request = replace(request, timeout=min(request.timeout, seconds / 3))
    seen = part("the driver's state", Observation, 0.2, observation.observe)
    host = seen or Observation(system.observe(), pci.gpus(driver_views=Path(os.devnull)), None, Workload())
    status = part("the maintenance status", HostStatus, 0.1, lambda: host_status.read(host))
    past = part("history.json", GpuHistory, 0.1, lambda: history.recorded(Record())) or GpuHistory()
    health = part("findings.json", Health, 0.6, lambda: assess(host, request)) if seen else None
    addresses = [*(gpu.address for gpu in host.gpus), *(card.address for card in past.fitted)]
    dmi = {name: read_value(f"{DMI}/{name}") for name in DMI_FILES}
    return Inspection(host, status or HostStatus(), health, past, dmi, slots(addresses), gaps)


def within(seconds: float, work: Callable[[], object]) -> Any:
    """Do the work in a process of its own, which is left behind if even SIGKILL cannot end it."""
    with commands.capture() as answer:
        if not (child := os.fork()):
            try:
                detach.drop_streams()
                answer.write(json.dumps(entry.attempt(lambda: {"value": serial.dump(work())})).encode())
            finally:
                os._exit(0)
        deadline = time.monotonic() + seconds
        while not os.waitpid(child, os.WNOHANG)[0]:
            if time.monotonic() > deadline:
                os.kill(child, signal.SIGKILL)
                raise Refusal("check_incomplete", f"Reading it did not finish in {seconds:.0f} s.")
            time.sleep(0.02)
        answer.seek(0)
        if not (text := answer.read()):
            raise Refusal("check_incomplete", "The process that read it died.")
    result = json.loads(text)
    if result.get("failed"):
        raise Refusal.of(serial.load(Finding, result["findings"][0]))
    return result["value"]


def slots(addresses: list[str], named: Path = SLOTS, devices: Path = pci.DEVICES) -> dict[str, str]:
    """A card with a switch of its own lies behind its slot's address, so the nearest bridge with a slot counts."""
    names = {read_value(each / "address"): each.name for each in named.glob("*")}
    found = {}
    for address in addresses:
        chain = (each.rpartition(".")[0] for each in reversed((devices / address).resolve().parts))
        if slot := next((names[each] for each in chain if each and each in names), None):
            found[address] = slot
    return found
