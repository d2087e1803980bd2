"""A run's lease on its slots. It is renewed for as long as the run lives, whatever its tasks are doing."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Refusal
from ..cluster import ledger
from ..cluster.api import Cluster, retrying
from .slots import Slot

RENEWALS_PER_LEASE = 4


def renewed(slot: Slot, holder: str, seconds: int, now: float) -> Slot:
    if slot.holder == holder and seconds / 2 < slot.expires - now <= seconds + 1:
        return slot
    return replace(slot, holder=holder, expires=int(now) + seconds + 1)


def keep(connect: Callable[[], Cluster], holder: str, seconds: int) -> Callable[[], float]:
    """Return work for the background: each call renews what the run holds, and says when to call again."""

    def renew(cluster: Cluster) -> None:
        stored = ledger.read(cluster)
        slots = {key: serial.load(Slot, each) for key, each in stored.slots.items()}
        held = {
            key: renewed(each, holder, seconds, time.time()) for key, each in slots.items() if each.holder == holder
        }
        if any(slots[key] != each for key, each in held.items()):
            ledger.write(cluster, stored, slots | held)

    def work() -> float:
        with suppress(Refusal):  # The rounds report an outage.
            cluster = connect()
            retrying(lambda: renew(cluster))
        return seconds / RENEWALS_PER_LEASE

    return work
