"""Judging InfiniBand and RoCE ports against their own past and against the host's other ports."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..basics.findings import Finding, finding
from ..host import pci, rdma
from ..host.rdma import KnownPort, KnownPorts, Port
from . import growth

FEWEST_RAILS = 4
LIMITS = {
    rdma.LINK_DOWNED: growth.OUTAGES,
    "link_error_recovery": growth.RECOVERIES,
    "local_link_integrity_errors": growth.OUTAGES,
}


def findings(ports: Sequence[Port], known: KnownPorts, gpus: int, booted: float, now: float) -> Iterator[Finding]:
    lost = known.lost(ports)
    for port in ports:
        past = known.ports.get(port.key)
        alike = [each for each in ports if (each.layer, each.model) == (port.layer, port.model)]
        name = f"{port.name} ({', '.join(filter(None, (port.layer, port.address)))})"
        if not port.rate:
            if reason := _why_it_should_be_up(port, past, port.key in lost, alike, gpus):
                yield finding("network_port_down", f"{name} is {port.state} and {port.physical}. {reason}")
            continue
        if reason := _why_it_should_be_faster(port, past, alike, gpus):
            yield finding("network_port_slow", f"{name} runs at {port.rate} Gb/s; {reason}.")
        if past and past.rate and (grown := list(_grown(port, past, seconds := now - max(past.since, booted)))):
            yield finding("network_port_unstable", f"On {name}, {' and '.join(grown)} in {growth.span(seconds)}.")
    for key in sorted(set(lost) - {port.key for port in ports}):
        # An adapter that has a driver and is out of sight belongs to a pod or a virtual machine.
        if not (pci.DEVICES / str(pci.address_in(key)) / "driver").is_symlink():
            yield finding("network_port_down", f"{key} was up at {known.ports[key].rate} Gb/s; its adapter is gone.")


def _why_it_should_be_up(port: Port, past: KnownPort | None, is_lost: bool, alike: Sequence[Port], gpus: int) -> str:
    if past and not past.rate:
        return ""
    if past and is_lost:
        return f"It was up at {past.rate} Gb/s."
    up = sum(each.serves_jobs for each in alike)
    if port.layer == rdma.ETHERNET:  # One or two such ports are as likely to serve management or storage.
        return f"It was up during this boot, and {up} like it are." if up > 2 and port.was_up() else ""
    if port.physical == "Disabled":
        return ""  # Somebody switched it off.
    if port.was_up():
        return "It was up during this boot."
    if up and port.physical == "LinkUp":
        return f"It has a link, but no subnet manager has set it up, as one has for {up} like it."
    return f"The other {up} like it are up." if up == len(alike) - 1 and _are_rails(alike, gpus) else ""


def _why_it_should_be_faster(port: Port, past: KnownPort | None, alike: Sequence[Port], gpus: int) -> str:
    if past and port.rate < past.rate:
        return f"it ran at {past.rate}"
    faster = [each.rate for each in alike if each.serves_jobs and each.rate > port.rate]
    if not (past and past.accepted) and len(faster) > len(alike) / 2 and _are_rails(alike, gpus):
        return f"{len(faster)} like it run at {min(faster)}"
    return ""


def _are_rails(alike: Sequence[Port], gpus: int) -> bool:
    """Ports that the GPUs share out evenly have one purpose. In any other set, some may be spare or for storage."""
    return FEWEST_RAILS <= len(alike) <= gpus and gpus % len(alike) == 0


def _grown(port: Port, past: KnownPort, seconds: float) -> Iterator[str]:
    for name, count in port.counters().items():
        before = past.counters.get(name, count)
        # Counters restart at boot, or when somebody clears them. If that cannot be seen, the lesser growth is taken.
        more = count - before if count >= before else count
        if LIMITS.get(name, growth.ERRORS).is_reached(more, seconds):
            yield f"{name} grew by {more:,}"
