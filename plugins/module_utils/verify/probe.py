"""Taking each GPU or MIG instance through the probe's steps. This measures; it stores and judges nothing."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from ..basics.findings import Finding, Refusal, finding, quote, some
from ..gpu_settings import conditions
from ..host import kernel_module, pci
from . import failures, targets
from .children import DIGEST, Child
from .model import BROKEN, BURN_IN, FAULTED, HUNG, NOT_RUN, QUICK, RIGHT, WRONG, Device, Measurement
from .targets import Target
from .watch import Watch

# In seconds. The driver starts one process at a time, so each device lengthens the start.
STEP_LIMIT, MEMORY_LIMIT, START_LIMIT, START_LIMIT_PER_DEVICE = 30, 300, 60, 5
STANDARD_LOAD, SAMPLE_INTERVAL = 60, 10


class Trial:
    """One device's child process, and what it has shown so far."""

    def __init__(self, target: Target, peers: Sequence[Target] = ()) -> None:
        self.target = target
        self.uuids = [each.uuid for each in (target, *peers)]
        self.outcome = RIGHT
        self.figures: dict[str, float] = {}
        self.findings: list[Finding] = []
        self.missed_sms = ""
        self.temperature: int | None = None
        self.child = Child()

    def take(self, step: str) -> None:
        answer = self.child.answer()
        if "failure" in answer:
            self.outcome, cause = failures.explain(step, answer, self.target.address)
            self.findings.append(cause)
            self.child.close()
        self.figures.update({name: round(value, 2) for name, value in answer.get("figures", {}).items()})
        if address := pci.address_in(answer.get("address", "")):
            self.target = replace(self.target, address=address)
        if answer.get("covered", 0) < answer.get("sms", 0):
            self.missed_sms = f"The known answer came from only {answer['covered']} of {answer['sms']} SMs."

    def device(self) -> Device:
        target, outcome, found = self.target, self.outcome, self.findings
        if self.missed_sms and outcome == RIGHT:
            outcome, found = NOT_RUN, [*found, finding("probe_failed", self.missed_sms, gpu=target.address)]
        figures = self.figures if outcome == RIGHT else {}
        return Device(target.uuid, target.name, target.address, target.index, outcome, figures, found, self.temperature)


def measure(level: str, duration: int = 0, only: Collection[str] = ()) -> Measurement:
    """`only` has UUIDs. The caller makes sure that no job runs on any GPU: peers outside `only` are copied to."""
    module = kernel_module.loaded()
    blank = Measurement(level, int(time.time()), DIGEST, module.version if module else "", os.uname().release)
    try:
        with ExitStack() as cleanup:
            devices, found = _measure(level, duration, only, cleanup)
        return replace(blank, devices=devices, findings=found)
    except Refusal as refusal:
        return replace(blank, findings=[refusal.finding])
    except Exception as error:  # A mistake of ours must not fail a maintenance.
        return replace(blank, findings=[finding("probe_failed", f"The probe stopped at {quote(repr(error))}.")])


def _measure(
    level: str, duration: int, only: Collection[str], cleanup: ExitStack
) -> tuple[list[Device], list[Finding]]:
    present = targets.find()
    chosen = [each for each in present if not only or each.uuid in only]
    absent = sorted(set(only) - {each.uuid for each in chosen})
    found = []
    if absent or not chosen:
        found.append(finding("cuda_no_device", f"The driver does not list {some(absent) or 'any GPU'}."))
    settings = conditions.read() if chosen else {}
    watch = Watch() if chosen and level != QUICK else None
    trials = _start([(each, []) for each in chosen], cleanup)
    _by_gpu(trials, "answers", STEP_LIMIT)
    # The figures come first and in the same way at each level, so that they compare between levels.
    _by_gpu(trials, "speed", STEP_LIMIT)
    for trial in trials:  # GPUs share PCIe switches and the host's memory.
        _together([trial], "host_copies", STEP_LIMIT)
    if watch:
        _by_gpu(trials, "memory", MEMORY_LIMIT)
        _load(trials, duration if level == BURN_IN else STANDARD_LOAD, watch)
        if level == BURN_IN:
            _by_gpu(trials, "memory", MEMORY_LIMIT)
    _end(trials)
    if watch:
        _copy_to_peers(trials, present, cleanup)
        found += _share_out(watch, trials)
    return [replace(each.device(), settings=settings.get(each.target.address, "")) for each in trials], found


def _start(groups: Sequence[tuple[Target, Sequence[Target]]], cleanup: ExitStack) -> list[Trial]:
    trials, limit = [], START_LIMIT + START_LIMIT_PER_DEVICE * len(groups)
    for target, peers in groups:
        trials.append(trial := Trial(target, peers))
        cleanup.callback(trial.child.close)
        trial.child.ask("start", [trial.uuids, target.cpus], limit)
    for trial in trials:
        trial.take("start")
    _together(trials, "prepare", limit)
    return trials


def _end(trials: Sequence[Trial]) -> None:
    _together(trials, "end", STEP_LIMIT + len(trials))
    for trial in trials:
        trial.child.close()


def _together(
    trials: Sequence[Trial], step: str, limit: float, *arguments: Any, meanwhile: Callable[[], None] | None = None
) -> None:
    going = [each for each in trials if each.outcome == RIGHT]
    for trial in going:
        trial.child.ask(step, list(arguments), limit)
    if meanwhile:
        meanwhile()
    for trial in going:
        trial.take(step)


def _by_gpu(trials: Sequence[Trial], step: str, limit: float) -> None:
    """GPUs work side by side. The MIG instances of one take turns: they share its power, and can share memory."""
    gpus: dict[int, list[Trial]] = {}
    for trial in trials:
        gpus.setdefault(trial.target.index, []).append(trial)
    for turn in zip_longest(*gpus.values()):
        _together([each for each in turn if each], step, limit)


def _load(trials: Sequence[Trial], seconds: int, watch: Watch) -> None:
    """The children count by the GPU's clock, which leaves out their pauses; the host's clock makes up for those."""
    end, rounds = time.monotonic() + seconds, math.ceil(seconds / SAMPLE_INTERVAL)
    for _each in range(rounds):
        if time.monotonic() >= end or all(each.outcome != RIGHT for each in trials):
            break
        _together(trials, "load", SAMPLE_INTERVAL + STEP_LIMIT, seconds / rounds, meanwhile=watch.sample)


def _copy_to_peers(trials: Sequence[Trial], present: Sequence[Target], cleanup: ExitStack) -> None:
    """Each GPU in turn copies to its two neighbours."""
    failed = {each.target.uuid for each in trials if each.outcome != RIGHT}
    for trial in (each for each in trials if each.outcome == RIGHT and not each.target.is_instance):
        ring = [each for each in present if each.name == trial.target.name]
        place = [each.uuid for each in ring].index(trial.target.uuid)
        neighbours = dict.fromkeys(ring[(place + step) % len(ring)] for step in (1, -1))
        peers = [each for each in neighbours if each.uuid != trial.target.uuid]
        sound = [each for each in peers if each.uuid not in failed]
        if not sound:
            continue
        (copier,) = _start([(trial.target, sound)], cleanup)
        _together([copier], "peers", START_LIMIT, len(sound))
        _end([copier])
        if sound == peers:  # The other neighbour may be the far one, whose figure would look like a loss.
            trial.figures.update(copier.figures)
        if copier.outcome in (WRONG, FAULTED, HUNG):  # Either end may be at fault, or the host's PCIe settings.
            trial.findings.append(finding("peer_copy_failed", copier.findings[0].evidence, gpu=trial.target.address))
        else:
            trial.findings += copier.findings
        if copier.outcome == BROKEN:
            trial.outcome = BROKEN
        if copier.outcome == HUNG:  # Each further copy could leave another stuck process.
            return


def _share_out(watch: Watch, trials: Sequence[Trial]) -> list[Finding]:
    """Give each device what was seen of its GPU, and return what concerns no GPU."""
    watch.sample()
    seen = watch.findings()
    for trial in trials:
        own = [each for each in seen if each.gpu == trial.target.address]
        trial.findings += own
        trial.temperature = watch.temperature(trial.target.address)
        if trial.outcome == RIGHT and any(each.fatal for each in own):
            trial.outcome = BROKEN
    return [each for each in seen if not each.gpu]
