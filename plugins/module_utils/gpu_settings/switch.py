"""A maintenance's part in a change of settings, and uninstalling's. The node has been drained for both."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..basics import staged
from ..basics.codes.entry import WARNING
from ..basics.findings import Refusal
from ..basics.outcome import Outcome
from ..basics.record import Record
from ..host.observation import Observation
from . import applying, gpus, planning, unit
from .kept import SECTION, Kept, Rules, recorded
from .planning import Step
from .rules import ECC, MIG


def switch(_host: Observation, record: Record, restoring: bool) -> None:
    """Make the staged settings those of the next boot, or the previous ones again. Repeating it changes nothing."""
    kept = recorded(record) or Kept()
    wanted, found = kept.previous if restoring else kept.staged, kept.found
    if wanted is None:
        staged.put(record, SECTION, None)
        return
    try:
        _store_modes(kept, wanted, goes_back=restoring or kept.goes_back)
        found = {setting: values for setting, values in found.items() if setting in wanted}
    except Refusal:
        # A driver that failed its node may well not answer. The next run puts back what is still noted as found.
        if not restoring:
            with suppress(Refusal):
                _store_modes(replace(kept, active=wanted), kept.active, goes_back=True)
            raise
    new = Kept(wanted, previous=None if restoring else kept.active, found=found)
    record.put_all({SECTION: new, staged.SECTION: staged.section(record, SECTION, None)})


def remove(host: Observation, record: Record, outcome: Outcome, apply: bool) -> None:
    """Give the GPUs back what they had. A failure is only reported, since the driver may be why it is uninstalled."""
    if not (kept := recorded(record)):
        return
    unit.remove(True, outcome, apply)
    try:
        steps = planning.leftovers(kept, {}, gpus.read(kept.active | kept.found)) if host.loaded else []
        outcome.changes += map(str, steps)
        failures = applying.take(steps) if apply else []
    except Refusal as refusal:
        failures = [refusal.finding]
    outcome.findings += [replace(each, severity=WARNING) for each in failures]


def _store_modes(kept: Kept, wanted: Rules, goes_back: bool) -> None:
    """Set what a GPU stores and reads at its next start. The reboot clears all else, and the unit then sets it."""
    if not {ECC, MIG} & (named := wanted | kept.active | kept.found).keys():
        return  # A driver that does not answer may be what this maintenance replaces.
    present = gpus.read(named)
    steps: Sequence[Step] = [
        *planning.steps(wanted, present),
        *(planning.leftovers(kept, wanted, present) if goes_back else ()),
    ]
    for step in (each for each in steps if each.setting == MIG):
        applying.ask_for_mig_mode(step)
    if failures := applying.take([each for each in steps if each.setting == ECC]):
        raise Refusal.of(failures[0])
