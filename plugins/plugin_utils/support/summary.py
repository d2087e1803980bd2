"""The page that is pasted into a vendor's ticket. Pure."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator

from ...module_utils.basics.findings import Finding, one_line, some
from ...module_utils.repair import history
from ...module_utils.repair.history import Attempt, Fault
from ...module_utils.support.model import Gap
from ...module_utils.verify.model import FAILED
from ..cluster.quarantine_condition import TYPE as QUARANTINED
from ..maintenance import parking
from . import cards
from .cards import Gpu
from .case import Case

GAPS = "not-collected.txt"
LONGEST_LINE = 240
MOST_SUSPECTS, MOST_FINDINGS, MOST_EVENTS, MOST_ATTEMPTS, MOST_ENTRIES = 3, 3, 12, 6, 3
RUNGS = {
    history.RESTART: "Service restart",
    history.RESET: "GPU reset",
    history.REBOOT: "Reboot",
    history.POWER_CYCLE: "Power cycle",
    history.REPLACE: "Taken out of service",
}
OUTCOMES = {
    history.CURED: "the node passed its tests afterwards",
    history.UNVERIFIED: "the node was healthy afterwards, but CUDA was not tested",
    history.NOT_CURED: "the fault remained",
    history.FAILED: "it could not be done",
    "": "under way",
}


def render(case: Case) -> str:
    gpus = cards.gpus(case)
    suspects = sorted((gpu for gpu in gpus if _suspicion(case, gpu)), key=lambda gpu: -_suspicion(case, gpu))
    detailed = suspects[:MOST_SUSPECTS]
    others = [gpu for gpu in gpus if gpu not in detailed]
    named = {gpu.card.address for gpu in detailed}
    gaps = [f"{some(dict.fromkeys(each.name for each in case.gaps), 4)}; {GAPS} says why."] if case.gaps else []
    sections = [
        (f"GPU support summary for {case.host_name}, {_time(case.at)} (all times are UTC)", _server(case)),
        *((f"{gpu.name} at {gpu.place}", _suspect(case, gpu)) for gpu in detailed),
        ("Other GPUs" if detailed else "GPUs", map(_in_brief, others)),
        ("Other findings" if detailed else "Findings", _findings(case, named) or ([] if detailed else _none(case))),
        ("Timeline", _timeline(case, gpus)),
        ("What was tried", _tried(case, gpus)),
        ("The BMC's latest warnings, by its own clock", _warnings(case)),
        ("Not collected, or only in part", gaps),
    ]
    blocks = ([one_line(title), *(f"  {_fit(line)}" for line in lines)] for title, lines in sections)
    return "\n\n".join("\n".join(block) for block in blocks if block[1:]) + "\n"


def _suspicion(case: Case, gpu: Gpu) -> int:
    own = [each for each in case.findings if each.gpu == gpu.card.address]
    signs = (bool(gpu.card.faults or gpu.card.attempts), bool(own), any(each.fatal for each in own), gpu.criteria_met)
    return sum(1 << rank for rank, sign in enumerate(signs) if sign)


def _server(case: Case) -> Iterator[str]:
    if seen := case.seen:
        dmi, system, loaded = seen.dmi, seen.host.system, seen.host.loaded
        model = " ".join(filter(None, map(dmi.get, ("sys_vendor", "product_name")))) or "unknown model"
        yield f"Server: {model}, serial {dmi.get('product_serial') or 'unknown'}, UUID {system.uuid}"
        yield f"BIOS: {dmi.get('bios_version') or 'unknown'}"
        yield f"System: {system.distribution} {system.release}, kernel {system.kernel}"
        installed = f"; {seen.status.driver.active} is installed" if seen.status.driver.active else ""
        yield f"Driver: {loaded.version} ({loaded.flavour})" if loaded else f"Driver: none was seen loaded{installed}"
        operation = seen.status.operation
        if reason := seen.status.queue.parked or (operation and operation.parked_because):
            yield f"Out of service: {reason}"
    else:
        yield "The host could not be read."
    if node := case.node:
        yield f"Node: {node.name}, {'Ready' if node.ready else 'NotReady'}{', cordoned' * node.cordoned}"
        if not seen:
            info = node.raw["status"].get("nodeInfo", {})
            yield f"By its Node: UUID {node.identity[0]}, {info.get('osImage')}, kernel {info.get('kernelVersion')}"
        for each in node.raw["status"].get("conditions", []):
            if each["type"] != "Ready" and each["status"] == "True" and not (seen and each["type"] == QUARANTINED):
                yield f"Node condition {each['type']}: {each.get('message') or each.get('reason')}"
    if case.bmc:
        yield f"BMC: power {case.bmc.power}, boot progress {case.bmc.boot_progress or 'unknown'}"


def _suspect(case: Case, gpu: Gpu) -> Iterator[str]:
    yield from (f"{name}: {value}" for name, value in gpu.identity.items())
    own = [each for each in case.findings if each.gpu == gpu.card.address]
    own = [each for each in own if each.code not in parking.CODES] or own  # Being parked only repeats its cause.
    yield from _limited([f"Fault: {each.code}: {each.evidence}" for each in own], MOST_FINDINGS, "findings.json")
    yield f"NVIDIA's replacement criteria: {gpu.verdict}"


def _in_brief(gpu: Gpu) -> str:
    known = gpu.identity
    met = f"; replacement criteria met: {' and '.join(gpu.criteria_met)}" if gpu.criteria_met else ""
    return f"{gpu.name} at {gpu.place}: serial {gpu.serial}, part {known['Part number']}, VBIOS {known['VBIOS']}{met}"


def _findings(case: Case, named: set[str]) -> list[str]:
    rest = [f"{_subject(each)}: {each.evidence}" for each in case.findings if each.gpu not in named]
    return _limited(rest, MOST_FINDINGS, "findings.json")


def _none(case: Case) -> list[str]:
    return ["None now." if case.seen and case.seen.health else "Its health could not be read."]


def _timeline(case: Case, gpus: list[Gpu]) -> list[str]:
    events = {(stamp.replace("T", " "), f"Kernel log: {xid}") for (_log, xid), stamp in case.xids.items()}
    events |= {(_time(at), text) for at, text in _events(case, gpus) if at}
    lines = [f"{at}  {text}" for at, text in sorted(events)]
    if len(lines) <= MOST_EVENTS:
        return lines
    return [
        *lines[:2],
        f"({len(lines) - MOST_EVENTS} more are in history.json and the logs)",
        *lines[2 - MOST_EVENTS :],
    ]


def _events(case: Case, gpus: list[Gpu]) -> Iterator[tuple[int, str]]:
    yield from ((each.saved, f"Evidence saved: {folder}") for folder, each in case.incidents.items())
    if not case.seen:
        return
    yield case.seen.host.system.booted, "This boot began"
    yield from (_fault(each, "the host") for each in case.seen.history.faults)
    for card in (gpu.card for gpu in gpus):
        yield from (_fault(each, card.address) for each in card.faults)
        failed = (each for each in card.tests if each.status == FAILED)
        yield from ((each.at, f"{card.address} failed a CUDA test: {some(each.codes)}") for each in failed)
        if card.replaces:
            yield card.first_seen, f"The card at {card.address} was replaced"


def _fault(fault: Fault, subject: str) -> tuple[int, str]:
    return fault.at, f"{fault.code} on {subject}: {fault.evidence}"


def _tried(case: Case, gpus: list[Gpu]) -> list[str]:
    if not case.seen:
        return []
    every = {
        each.id: each for each in (*case.seen.history.attempts, *(one for gpu in gpus for one in gpu.card.attempts))
    }
    lines = [_attempt(each) for each in sorted(every.values(), key=lambda each: each.at)]
    earlier = [f"({len(lines) - MOST_ATTEMPTS} earlier ones are in history.json)"] if lines[MOST_ATTEMPTS:] else []
    return earlier + lines[-MOST_ATTEMPTS:] or ["No repair is recorded."]


def _attempt(attempt: Attempt) -> str:
    subject = f" on {some(attempt.gpus, 2)}" if attempt.gpus else ""
    outcome = "" if attempt.rung == history.REPLACE else f": {OUTCOMES.get(attempt.outcome, attempt.outcome)}"
    done = f"{RUNGS.get(attempt.rung, attempt.rung)}{f' for {attempt.code}' if attempt.code else ''}"
    return f"{_time(attempt.at)}  {done}{subject}{outcome}. {attempt.detail}"


def _warnings(case: Case) -> list[str]:
    entries = [each for log in case.bmc.logs.values() for each in log] if case.bmc else []
    serious = sorted(
        (each for each in entries if each.severity in ("Warning", "Critical")), key=lambda one: one.created
    )
    return [f"{each.created} {each.severity}: {each.message}" for each in serious[-MOST_ENTRIES:]]


def _subject(found: Finding) -> str:
    return f"{found.code} on {found.gpu}" if found.gpu else found.code


def _limited(lines: list[str], most: int, file: str) -> list[str]:
    return lines[:most] + ([f"({len(lines) - most} more are in {file})"] if lines[most:] else [])


def _fit(line: str) -> str:
    plain = one_line(line)
    return plain if len(plain) <= LONGEST_LINE else f"{plain[:LONGEST_LINE].rpartition(' ')[0]} ..."


def _time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(seconds))


def list_gaps(listed: Iterable[Gap]) -> str:
    return "".join(f"{one_line(each.name)}: {one_line(each.reason)}\n" for each in listed) or "Nothing is missing.\n"
