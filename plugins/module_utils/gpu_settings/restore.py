"""Putting the host's settings back after a boot or a GPU's reset. It reads the record, and never writes it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection

from ..basics import entry, record, systemd
from ..basics.findings import Finding
from ..basics.record import Record
from ..maintenance import operation
from . import applying, gpus, kept, planning, rules
from .gpus import NO_INSTANCES, Gpu
from .planning import AFTER_A_BOOT, Step
from .rules import CLOCKS, MIG, PERSISTENCE, POWER, UNLOCKED


def again(stored: Record, addresses: Collection[str]) -> list[Finding]:
    """Set the GPUs that have just been reset, and return what went wrong."""
    return _restore(stored, lambda gpu: gpu.address in addresses, lambda _step: True)


def main() -> int:
    """The unit's program. Later in a boot it only undoes what looks like a reset, and only on idle GPUs."""
    stored = Record()
    if systemd.is_booting():
        found = _restore(stored, lambda _gpu: True, lambda _step: True)
    elif record.is_locked() or ((current := operation.current(stored)) and current.is_in_maintenance):
        return 0
    else:
        found = _restore(stored, lambda gpu: not gpu.in_use, was_lost)
    sys.stderr.writelines(f"{each.code}: {each.evidence}\n" for each in found)
    return 1 if found else 0


def was_lost(step: Step) -> bool:
    """Tell whether the GPU has what a reset leaves. Any other value is someone's doing, and is reported as drift."""
    blank = {POWER: [step.gpu.default_watts], MIG: [AFTER_A_BOOT[MIG], NO_INSTANCES]}
    is_blank = step.before in blank.get(step.setting, [AFTER_A_BOOT.get(step.setting)])
    return step.setting == PERSISTENCE or (is_blank and step.setting not in step.gpu.pending)


def _restore(stored: Record, chosen: Callable[[Gpu], bool], allowed: Callable[[Step], bool]) -> list[Finding]:
    found: list[Finding] = []

    def work() -> None:
        own = kept.recorded(stored)
        if not (own and own.active):
            return
        present = [gpu for gpu in gpus.read(own.active) if chosen(gpu)]
        for gpu in (each for each in present if each.declared(own.active, CLOCKS)):
            gpu.values.update({CLOCKS: UNLOCKED} if CLOCKS in gpu.values else {})  # A reset's unlocking does not show.
        found.extend(planning.problems(own.active, present))
        # Instances that exist are someone's, however they came about.
        todo = [each for each in planning.steps(own.active, present) if allowed(each)]
        found.extend(applying.take([each for each in todo if not rules.profiles_in(each.before)]))

    cause = entry.cause_of_failure(work)
    return [*found, cause] if cause else found
