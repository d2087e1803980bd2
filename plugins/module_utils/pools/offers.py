"""What one host could run, for the controller to choose a configuration that a whole pool can use."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..basics import versions
from ..basics.findings import Refusal
from ..basics.record import Record
from ..driver import choice, hardware
from ..driver.ensure import Driver
from ..driver.request import Request as DriverRequest
from ..host.kernel_module import OPEN, PROPRIETARY
from ..host.observation import Observation
from ..toolkit import ensure as toolkit


@dataclass(frozen=True)
class Offers:
    drivers: dict[str, list[str]] = field(default_factory=dict)
    """The package versions that the host can get or has kept, for each module flavour that its GPUs can use."""
    toolkits: list[str] = field(default_factory=list)
    driver: str = ""
    """The installed driver, also if it is still to be adopted."""
    flavour: str = ""
    toolkit: str = ""


def gather(request: DriverRequest, toolkit_request: toolkit.Request, host: Observation, record: Record) -> Offers:
    """Refuse, with the host's own reason, if it cannot have what the requests ask for."""
    driver = Driver(request, host, record, apply=False)
    driver.take_over()
    active, drivers = driver.pinned.sets.active, {}
    best = hardware.module_flavour(host.gpus, request.flavour)
    flavours = [each for each in (OPEN, PROPRIETARY) if request.flavour in ("auto", each) and _suits(host, each)]
    try:
        on_offer = driver.on_offer(flavours)
    except Refusal:
        if not active or not request.is_met_by(active, request.fabric_of(host)):
            raise
        on_offer = {each: [] for each in flavours}  # What it has needs no repository.
    for flavour in flavours:
        kept = [each.version for each in driver.pinned.sets.held if each.flavour == flavour]
        drivers[flavour] = sorted(
            {*kept, *(each.version for each in choice.usable(on_offer[flavour], host.gpus, flavour))}
        )
    if not any(request.version.admits(each) for listed in drivers.values() for each in listed):
        choice.choose(on_offer[best], request.version, host.gpus, best)
    toolkits, installed_toolkit = toolkit.on_offer(toolkit_request, host, record)
    return Offers(
        drivers,
        toolkits,
        active.version if active else "",
        active.flavour if active else "",
        versions.upstream(installed_toolkit),
    )


def _suits(host: Observation, flavour: str) -> bool:
    try:
        return bool(hardware.module_flavour(host.gpus, flavour))
    except Refusal:
        return False
