"""Comparing a GPU's figures with its own past, its siblings, the pool and the baseline."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import median_low

from ..basics.codes.entry import FATAL
from ..basics.findings import Finding, finding
from .history import History, Mark, Track
from .model import ARITHMETIC, GPU_TO_HOST, HOST_TO_GPU, ON_GPU, PEER, RIGHT, Device, Measurement, Request

FAR_BELOW = 20.0
"""The percentage by which a figure must fall short of another to be slow."""
NOISE = 5.0
"""A smaller loss against the baseline is not reported, unless the tolerance is smaller still."""
SLOW, ALWAYS_SLOWER, LOSS = "gpu_slow", "gpu_always_slower", "gpu_slower_after_change"
OF_THE_SLOT = (HOST_TO_GPU, GPU_TO_HOST, PEER)
WORDS = {
    HOST_TO_GPU: "copies from the host at {} GB/s",
    GPU_TO_HOST: "copies to the host at {} GB/s",
    ON_GPU: "copies within its memory at {} GB/s",
    PEER: "copies to a peer at {} GB/s",
    ARITHMETIC: "computes at {} GFLOP/s",
}
NUMBERS = dict(enumerate("two three four five six seven eight nine".split(), 2))


@dataclass(frozen=True)
class Yardstick:
    whose: str
    value: float


def compare(device: Device, now: Measurement, request: Request, history: History) -> Iterator[Finding]:
    """Yield at most one finding for each figure of a GPU that answered rightly."""
    track = history.of(device, now)
    for figure in WORDS:
        if figure not in device.figures:
            continue
        loss = _against_baseline(device, figure, now, request)
        slow = None if request.accept_figures else _against_the_rest(device, figure, now, request, track)
        if found := [each for each in (loss, slow) if each]:
            yield max(found, key=lambda each: each.fatal)


def alike(device: Device, now: Measurement, others: Iterable[Measurement | None]) -> list[Device]:
    """List the devices of this model that answered rightly under the same probe, at the same level."""
    same = (each for each in others if each and (each.level, each.probe) == (now.level, now.probe))
    return [each for other in same for each in other.devices if each.name == device.name and each.outcome == RIGHT]


def called(device: Device) -> str:
    return f"{device.uuid} of GPU {device.index}" if _is_mig(device) else f"GPU {device.index}"


def _comparable(device: Device, now: Measurement, others: Iterable[Measurement | None]) -> list[Device]:
    return [each for each in alike(device, now, others) if each.settings == device.settings]


def _against_baseline(device: Device, figure: str, now: Measurement, request: Request) -> Finding | None:
    before = _values(
        (each for each in _comparable(device, now, [request.baseline]) if each.uuid == device.uuid), figure
    )
    if not before or not request.baseline:
        return None
    loss = _loss(device.figures[figure], before[0])
    beyond = request.tolerance is not None and loss > request.tolerance
    if not beyond and loss <= NOISE:
        return None
    evidence = (
        f"{_does(device, figure)} on driver {now.driver} and kernel {now.kernel}; just before, on "
        f"{request.baseline.driver} and {request.baseline.kernel}, it did {_number(before[0])}. "
        f"That is {loss:.3g}% less"
    )
    evidence += "." if request.tolerance is None else f", and the tolerance is {request.tolerance:g}%."
    return finding(LOSS, evidence, gpu=device.pci_address, severity=FATAL if beyond else "")


def _against_the_rest(
    device: Device, figure: str, now: Measurement, request: Request, track: Track | None
) -> Finding | None:
    value = device.figures[figure]
    past = _past(track, figure)
    faster = _faster_others(device, figure, now, request)
    if earlier := next((each for each in past if _loss(value, each.value) > FAR_BELOW), None):
        faster.append(Yardstick(f"it on {time.strftime('%Y-%m-%d', time.gmtime(earlier.at))}", earlier.value))
    elif not faster or (past and track and track.accepted):
        return None
    theirs = ", and ".join(f"{each.whose} did {_number(each.value)}" for each in faster)
    evidence = f"{_does(device, figure)}; {theirs}."
    if past and not earlier:
        return finding(ALWAYS_SLOWER, evidence, gpu=device.pci_address)
    return finding(SLOW, evidence, gpu=device.pci_address, severity=FATAL if request.slow_is_fatal else "")


def _past(track: Track | None, figure: str) -> list[Mark]:
    """Return the last good figure and the best one."""
    if not track:
        return []
    last = [Mark(each.figures[figure], each.at) for each in track.good if figure in each.figures][-1:]
    return [*last, track.best[figure]] if figure in track.best else last


def _faster_others(device: Device, figure: str, now: Measurement, request: Request) -> list[Yardstick]:
    value, own = device.figures[figure], {each.uuid for each in now.devices}
    siblings = _values((each for each in _comparable(device, now, [now]) if each.uuid != device.uuid), figure)
    pool = [each for each in _comparable(device, now, request.references) if each.uuid not in own]
    if figure in OF_THE_SLOT:
        if _is_mig(device):  # It shares its link with however many instances its GPU has.
            return []
        # Boards differ in their links. The same address on another host is the same slot of the same board.
        pool = [each for each in pool if each.pci_address == device.pci_address]
    pooled = _values(pool, figure)
    found = []
    # Bridges join GPUs in pairs. So a slow peer copy stands out only if it is alone, and every GPU could have a mate.
    if siblings and (figure != PEER or len(siblings) % 2):
        whose = "its sibling" if len(siblings) == 1 else f"its {NUMBERS.get(len(siblings), len(siblings))} siblings"
        found.append(Yardstick(whose, min(siblings) if figure == PEER else median_low(siblings)))
    if pooled:
        if figure in OF_THE_SLOT and _loss(value, median_low(pooled)) <= FAR_BELOW:
            return []  # The slot is as slow on the other hosts.
        found.append(Yardstick("its model elsewhere in the pool", median_low(pooled)))
    return [each for each in found if _loss(value, each.value) > FAR_BELOW]


def _values(devices: Iterable[Device], figure: str) -> list[float]:
    return [each.figures[figure] for each in devices if figure in each.figures]


def _loss(value: float, reference: float) -> float:
    # Rounded, so that a loss of exactly the tolerance is within it.
    return round(100 * (1 - value / reference), 6) if reference > 0 else 0.0


def _is_mig(device: Device) -> bool:
    return device.uuid.startswith("MIG-")


def _does(device: Device, figure: str) -> str:
    return f"{called(device)} {WORDS[figure].format(_number(device.figures[figure]))}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
