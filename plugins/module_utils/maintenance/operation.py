"""A node's maintenance operation, as it is stored in the host's record."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..basics.findings import Refusal
from ..basics.record import Record

REQUESTED, WAITING, SLOT_TAKEN, CORDONED, EMPTIED = "requested", "waiting", "slot_taken", "cordoned", "emptied"
CHANGED, REBOOTING, VALIDATING, RETURNED, PARKED = "changed", "rebooting", "validating", "returned", "parked"
FIRST_INSTALL, RECONFIGURE = "first_install", "reconfigure"
BEFORE_THE_CHANGE = (REQUESTED, WAITING, SLOT_TAKEN, CORDONED, EMPTIED)


@dataclass(frozen=True)
class Operation:
    id: str
    purpose: str
    reason: str
    boot_id: str
    """The boot that the operation is to end."""
    phase: str = REQUESTED
    driver: str = ""
    """The package version that must be loaded afterwards."""
    changes_driver: bool = True
    mig_config: str = ""
    """The MIG layout to ask the Operator for, before the node returns."""
    known_faults: list[str] = field(default_factory=list)
    """Codes found before the window, which are not held against the new driver."""
    served_gpus: bool = False
    """Whether the scheduler offered the node's GPUs before, and so must again."""
    failure: str = ""
    """Why the previous driver is being restored."""
    parked_because: str = ""


def current(record: Record) -> Operation | None:
    return record.get("operation", Operation)


def expect(record: Record, expected: Operation | None) -> None:
    """Compare before each swap, so that two runs, or a killed run's workers, cannot both drive one host."""
    stored = current(record)
    if stored != expected:
        state = f"operation {stored.id} is {stored.phase}" if stored else "its operation has ended"
        raise Refusal("host_locked", f"The host's record changed during this run: {state}.")


def store(record: Record, operation: Operation) -> None:
    record.put("operation", None if operation.phase == RETURNED else operation)
