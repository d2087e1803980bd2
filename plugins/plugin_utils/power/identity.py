"""Telling whether a system behind a BMC is a given host. Pure."""

from __future__ import annotations

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils.basics.findings import Refusal, one_line, some
from ...module_utils.host.system import System

# What firmware reports when the maker has set nothing, and which many machines therefore share.
PLACEHOLDER_UUIDS = (
    "03000200-0400-0500-0006-000700080009",
    "12345678-1234-5678-90ab-cddeefaabbcc",
    "4c4c4544-0000-2010-8020-80c04f202020",
)
PLACEHOLDER_SERIAL = re.compile(
    r"(.)\1*|0?123456789?0?|n/?a|none|null|unknown|empty|invalid|default string|o\.?e\.?m\.?|to be filled.*"
    r"|not (specified|applicable|available|present|settable)|.*serial ?(number|#)?"
)


@dataclass(frozen=True)
class Identity:
    uuid: str = ""
    serial: str = ""

    @classmethod
    def of(cls, system: System) -> Identity:
        return cls(system.uuid, system.serial)

    def __str__(self) -> str:
        return one_line(f"UUID {self.uuid[:40] or 'unknown'} with serial {self.serial[:40] or 'unknown'}")

    def is_same(self, other: Identity) -> bool:
        """One of the two must agree, and neither may differ: a chassis's nodes can share a serial, clones a UUID."""
        verdicts = {_same_uuid(self.uuid, other.uuid), _same_serial(self.serial, other.serial)}
        return True in verdicts and False not in verdicts


def position(host: Identity | None, systems: Sequence[Identity], address: str) -> int:
    """Return which of a BMC's systems is the host. Refuse unless exactly one is."""
    found = [number for number, each in enumerate(systems) if not host or host.is_same(each)]
    if len(found) != 1:
        theirs = some(map(str, systems), 3) or "no system that can be reset"
        raise Refusal("bmc_mismatch", f"The host has {host or Identity()}, and {address} has {theirs}.")
    return found[0]


def _same_uuid(one: str, other: str) -> bool | None:
    """Return None if they cannot be compared."""
    ours, theirs = _byte_orders(one), _byte_orders(other)
    if not ours or not theirs:
        return None
    if ours & theirs:
        return True
    # Some BMCs make theirs from zeros and a MAC address, which says nothing of the firmware's.
    return None if _is_from_mac(ours) != _is_from_mac(theirs) else False


def _byte_orders(text: str) -> set[bytes]:
    """Firmware and BMCs disagree on the byte order of the first three fields."""
    try:
        parsed = uuid.UUID(text.strip())
    except ValueError:
        return set()
    orders = {parsed.bytes, parsed.bytes_le}
    is_unset = len(set(parsed.bytes)) == 1 or any(uuid.UUID(each).bytes in orders for each in PLACEHOLDER_UUIDS)
    return set() if is_unset else orders


def _is_from_mac(orders: set[bytes]) -> bool:
    return any(each.startswith(bytes(10)) for each in orders)


def _same_serial(*pair: str) -> bool | None:
    serials = {each.strip().lower() for each in pair}
    return None if any(not each or PLACEHOLDER_SERIAL.fullmatch(each) for each in serials) else len(serials) == 1
