"""From declared settings and the GPUs' own to the steps between them, and to when each may be taken. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..basics.findings import Finding, finding, some
from . import rules
from .gpus import Gpu
from .kept import Kept, Rules
from .rules import CLOCKS, COMPUTE, DEFAULT, ECC, MIG, NAMES, NO_MIG, OFF, ON, PERSISTENCE, POWER, UNLOCKED

MOST_SLICES = 7
NAMED_MEMORY = 1.1
"""A profile's name rounds its memory up, by less than this factor."""
AFTER_A_BOOT = {COMPUTE: DEFAULT, MIG: NO_MIG, POWER: DEFAULT, CLOCKS: UNLOCKED}


@dataclass(frozen=True)
class Step:
    gpu: Gpu
    setting: str
    value: str

    @property
    def before(self) -> str:
        return self.gpu.values[self.setting]

    @property
    def is_harmless(self) -> bool:
        """Whether no job could be the worse for it."""
        if self.setting == POWER:
            return float(self.value) > float(self.before)
        # Taking back a mode that is only pending leaves the GPU as it is.
        return self.value == self.before or (self.setting, self.value) in ((PERSISTENCE, ON), (COMPUTE, DEFAULT))

    @property
    def needs_maintenance(self) -> bool:
        """Whether it takes a reboot, or changes the devices that a scheduler hands out."""
        return self.setting in (ECC, MIG) and not self.is_harmless

    @property
    def awaits_reset(self) -> bool:
        mode = self.value if self.setting == ECC else OFF if self.value == NO_MIG else ON
        return self.gpu.pending.get(self.setting) == mode

    def __str__(self) -> str:
        return f"set {rules.worded(self.setting, self.value)} on {self.gpu}"


@dataclass(frozen=True)
class Plan:
    kept: Kept
    now: list[Step]
    later: list[Step]


def plan(kept: Kept, wanted: Rules, gpus: Sequence[Gpu], goes_back: bool, is_idle: bool, is_new: bool) -> Plan:
    """An idle host is mended at once, and a new one set up. Any other change that a job could feel meets the canary."""
    todo = [*steps(wanted, gpus), *(leftovers(kept, wanted, gpus) if goes_back else ())]

    def must_wait(step: Step) -> bool:
        is_no_news = is_new or _resolved(step.gpu, kept.active, step.setting) == step.value
        return not step.is_harmless and (step.needs_maintenance or not (is_idle and is_no_news))

    held = {step.setting for step in todo if must_wait(step)}
    active = {name: values for name in NAMES if (values := (kept.active if name in held else wanted).get(name))}
    later = [step for step in todo if step.setting in held]
    found = _found(kept, wanted, gpus, also=held if goes_back else ())
    new = Kept(active, wanted if later else None, goes_back and bool(later), found=found)
    # What a maintenance has left behind is no reason to write the record.
    is_same = new == replace(kept, previous=None)
    return Plan(kept if is_same else new, [step for step in todo if step.setting not in held], later)


def steps(given: Rules, gpus: Iterable[Gpu]) -> list[Step]:
    """Leave out what a GPU cannot have, which `problems` names."""
    found = []
    for gpu in gpus:
        for setting in NAMES:
            value = _resolved(gpu, given, setting)
            if value and setting in gpu.values and not _problem(gpu, given, setting):
                step = Step(gpu, setting, value)
                found += [step] if value != step.before or setting in gpu.pending else []
    return found


def leftovers(kept: Kept, wanted: Rules, gpus: Sequence[Gpu]) -> list[Step]:
    """Return the steps that put back what was declared once, and is not in `wanted`."""
    earlier: Rules = {setting: {} for setting in NAMES}
    for gpu in gpus:
        for setting in (each for each in NAMES if not gpu.declared(wanted, each)):
            guess = AFTER_A_BOOT.get(setting, "") if gpu.declared(kept.active, setting) else ""
            earlier[setting][gpu.uuid] = kept.found.get(setting, {}).get(gpu.uuid, guess)
    # Each by itself: together they are no declaration, and need not pass for one.
    return [step for setting in reversed(NAMES) for step in steps({setting: earlier[setting]}, gpus)]


def problems(given: Rules, gpus: Iterable[Gpu]) -> Iterator[Finding]:
    for gpu in gpus:
        for setting in NAMES:
            if problem := _problem(gpu, given, setting):
                asked = rules.worded(setting, gpu.declared(given, setting))
                yield finding("gpu_setting_unsupported", f"{gpu} cannot have {asked}: {problem}.", gpu=gpu.address)


def _resolved(gpu: Gpu, given: Rules, setting: str) -> str:
    value = gpu.declared(given, setting)
    return gpu.default_watts if (setting, value) == (POWER, DEFAULT) else value


def _problem(gpu: Gpu, given: Rules, setting: str) -> str:
    value = gpu.declared(given, setting)
    if value in ("", AFTER_A_BOOT.get(setting)) or ((setting, value) == (ECC, OFF) and ECC not in gpu.values):
        return ""
    if setting not in gpu.values:
        return "it has no such setting"
    if setting in AFTER_A_BOOT and gpu.declared(given, PERSISTENCE) == OFF:
        return "with persistence off, it would forget that whenever it is idle"
    if setting == COMPUTE and (gpu.declared(given, MIG) or gpu.values.get(MIG, NO_MIG)) != NO_MIG:
        return "a GPU in MIG mode has no compute mode"
    if setting in (POWER, CLOCKS):
        (low, high), unit = (gpu.watts, "W") if setting == POWER else (gpu.megahertz, "MHz")
        fits = all(low <= float(each) <= high for each in value.split("-"))
        return "" if fits else f"its range is {low:g} to {high:g} {unit}"
    return _misfit(gpu, rules.profiles_in(value)) if setting == MIG else ""


def _misfit(gpu: Gpu, names: list[str]) -> str:
    for name, count in Counter(names).items() if gpu.profiles else ():
        if name not in gpu.profiles:
            return f"its profiles are {some(gpu.profiles, 20)}"
        if count > gpu.profiles[name]:
            return f"it has room for {gpu.profiles[name]} of {name}"
    sizes = [found for name in names if (found := rules.PROFILE.fullmatch(name))]
    slices = max((int(name[0]) for name in gpu.profiles), default=MOST_SLICES)
    if sum(int(each[1]) for each in sizes) > slices:
        return f"it has no more than {slices} compute slices"
    is_too_large = gpu.memory_mib and sum(int(each[2]) for each in sizes) * 1024 > gpu.memory_mib * NAMED_MEMORY
    return f"it has {gpu.memory_mib} MiB of memory" if is_too_large else ""


def _found(kept: Kept, wanted: Rules, gpus: Sequence[Gpu], also: Iterable[str]) -> Rules:
    """Note what a GPU has when a setting is first declared for it. Forget that once none is, except for `also`."""
    found = {setting: dict(values) for setting, values in kept.found.items()}
    for gpu in gpus:
        for setting, value in gpu.values.items():
            values = found.setdefault(setting, {})
            if not gpu.declared(wanted, setting) and setting not in also:
                values.pop(gpu.uuid, None)
            elif gpu.declared(wanted, setting) and not gpu.declared(kept.active, setting):
                values.setdefault(gpu.uuid, value)
    # A GPU that is missing just now keeps its entries, for as long as their setting is declared.
    return {setting: values for setting, values in found.items() if values and (setting in wanted or setting in also)}
