"""Finding the owners of what a lost record, a deleted Node or another inventory name has left behind. Pure."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils.maintenance.host_status import HostStatus
from ...module_utils.maintenance.operation import PARKED, REBOOT, Operation
from ...module_utils.slurm.node import MAINTENANCE
from .slots import Slot

CAUSE = "The host has no record of the maintenance that took it out of service."


@dataclass(frozen=True)
class Traces:
    """What says that a host was taken out, besides its own record."""

    remembered: Operation | None
    """Its operation, as this run last saw it."""
    slot: Slot | None
    cordon: Mapping[str, Any]
    """The note of our cordon, if that is for a maintenance."""


def lost_operation(traces: Traces, host_status: HostStatus, boot_id: str, now: int) -> Operation | None:
    """Return what a host that has no operation must store, so that it returns on evidence like any other."""
    ended = host_status.queue.ended
    if host_status.operation:
        return None
    if (known := traces.remembered) and known.is_in_maintenance and known.has_begun and known.id not in ended:
        return known
    slot = traces.slot if traces.slot and traces.slot.operation not in ended else None
    if not (slot or traces.cordon or is_drained(host_status)):
        return None
    name = traces.cordon.get("operation") or (slot.operation if slot else f"drain-{now}")
    found = Operation(name, REBOOT, traces.cordon.get("reason", "check the host"), boot_id, PARKED, since=now)
    token = max(traces.cordon.get("turn", 0), slot.turn if slot else 0)
    found = replace(found, turn=token, requested=now, parked_because=CAUSE, returns_once_fit=True)
    result = host_status.queue.result
    if slot and slot.rollout and not (result and result.rollout == slot.rollout):
        # Nothing says what became of its change, so its rollout counts it as failed.
        return replace(found, ticket=name, rollout=slot.rollout, rebooted=True)
    return found


def is_drained(host_status: HostStatus) -> bool:
    """Tell whether Slurm has the node drained for a maintenance of ours."""
    return bool(host_status.slurm and host_status.slurm.cordoned and host_status.slurm.reason.startswith(MAINTENANCE))


def tidied(
    slots: Mapping[str, Slot], keys: Mapping[str, str], has_vanished: Callable[[str, Slot], bool], now: float
) -> dict[str, Slot]:
    """Leave each node one slot, under the key that `keys` gives for its host. A live run's slots stay as they are."""
    left = {key: slot for key, slot in slots.items() if slot.expires > now or not has_vanished(key, slot)}
    moving = {
        key: own for key, slot in left.items() if slot.expires <= now and (own := keys.get(slot.host, key)) != key
    }
    return {own: left[key] for key, own in moving.items()} | {key: left[key] for key in left if key not in moving}
