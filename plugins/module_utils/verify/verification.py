"""One verification of an idle host: measure, repeat what is low, judge, and remember."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..basics import detach, entry, record, serial
from ..basics.codes.entry import WARNING
from ..basics.findings import Finding, finding, some
from ..host import system, workload
from ..host.observation import Observation
from ..host.workload import Workload
from ..repair import history as gpu_history
from ..repair import noting
from . import history, judging, probe, runs, supervisor, tools
from .model import BURN_IN, FAILED, HUNG, QUICK, STANDARD, UNVERIFIED, Measurement, Request, Verdict
from .runs import Run

LONGEST_REPEAT = 120
"""The seconds for which a burn-in is repeated."""
LONGEST = {QUICK: 1800, STANDARD: 3 * 3600, BURN_IN: 6 * 3600}
"""The seconds that a run may take besides its duration. The probe and the tools have shorter deadlines of their own."""
RECORD_PATIENCE = 60
ANOTHER_RUN = "Another verification is running."


def verify(request: Request, host: Observation) -> Verdict:
    """Verify the host, and wait for the verdict. The caller must not hold the host's lock."""
    with runs.bookkeeping():
        claim = runs.claim("")
    if claim is None:
        return _unverified(request.level, ANOTHER_RUN)
    try:
        return _beside_a_job(request, host) or _run(request, host)
    finally:
        os.close(claim)


def start(request: Request, host: Observation, run_id: str) -> bool:
    """Verify the host in a process of its own. Return False, and start nothing, if the id has been used."""
    with runs.bookkeeping():
        if runs.read(run_id):
            return False
        run, claim = Run(request.level, system.boot_id()), runs.claim(run_id)
        if claim is None:
            runs.write(run_id, replace(run, verdict=_unverified(request.level, ANOTHER_RUN)))
            return True

        def work() -> None:
            detach.close_all_but(claim)  # The caller may hold the host's lock.
            runs.write(run_id, replace(run, verdict=_run(request, host)))

        try:
            runs.prune()
            refused = _beside_a_job(request, host)
            runs.write(run_id, replace(run, verdict=refused))
            if not refused:
                detach.detach(work)
        finally:
            os.close(claim)
    return True


def result(run_id: str) -> Verdict | None:
    """Return None only while the run's process lives."""
    with runs.bookkeeping():
        if runs.is_alive(run_id):  # Asked first: a process that has gone has written all that it ever will.
            return None
        run = runs.read(run_id)
    if not run:
        return _unverified("", "The host knows of no such run.")
    if run.verdict:
        return run.verdict
    rebooted = run.boot_id != system.boot_id()
    return _unverified(run.level, "The host booted during the run." if rebooted else "The run's process died.")


def stop(run_id: str) -> bool:
    """End a run, and wait until it has let go of the GPUs. Return whether it was running."""
    with runs.bookkeeping():
        if not runs.is_alive(run_id):
            return False
        runs.ask_to_stop()
    deadline = time.monotonic() + 2 * supervisor.GRACE
    while not result(run_id) and time.monotonic() < deadline:
        time.sleep(0.1)
    return True


def _run(request: Request, host: Observation) -> Verdict:
    def work() -> dict[str, Any]:
        return {"verdict": serial.dump(_measure_and_judge(request, host))}

    answer = entry.attempt(lambda: supervisor.watched(work, _objector(request)))
    if "verdict" not in answer:  # An interruption, or a fault of ours, says nothing about the GPUs.
        cause = replace(serial.load(Finding, answer["findings"][0]), severity=WARNING)
        return _without_measurement(request.level, cause)
    verdict = serial.load(Verdict, answer["verdict"])
    if verdict.measurement.devices and (trouble := entry.cause_of_failure(lambda: _remember(verdict, request))):
        return replace(verdict, findings=[*verdict.findings, replace(trouble, severity=WARNING)])
    return verdict


def _objector(request: Request) -> Callable[[], str]:
    deadline = time.monotonic() + request.duration + LONGEST[request.level]
    # DCGM's engine, not dcgmi, starts the program that does its tests.
    excused = [*request.excused, *(["nvvs"] if "dcgm" in request.tools else [])]

    def objection() -> str:
        if runs.is_asked_to_stop():
            return "The run was stopped."
        if time.monotonic() > deadline:
            return "The run did not finish in time."
        jobs = _jobs(workload.observe(), excused)
        return f"The run was ended, because a job began: {some(jobs)}." if jobs else ""

    return objection


def _measure_and_judge(request: Request, host: Observation) -> Verdict:
    past = history.recorded(record.Record())
    now = probe.measure(request.level, request.duration)
    if doubts := judging.doubted(now, request, past):
        # All of them again: GPUs share links, so one that is measured alone would seem faster than it was.
        now = judging.merged(now, probe.measure(request.level, min(request.duration, LONGEST_REPEAT)), doubts)
    verdict = judging.judge(now, request, past)
    if not request.tools or verdict.status == FAILED or any(each.outcome == HUNG for each in now.devices):
        return verdict
    results = tools.run(request.tools, request.level, len(host.own_gpus))
    found = [*verdict.findings, *(each for tool in results for each in tool.findings)]
    return replace(judging.concluded(verdict.status, now, found), tools=results)


def _remember(verdict: Verdict, request: Request) -> None:
    with record.opened(writable=True, patience=RECORD_PATIENCE) as stored:
        stored.put(history.SECTION, judging.remembered(history.recorded(stored), verdict, request))
        stored.put(gpu_history.SECTION, noting.after_test(gpu_history.recorded(stored), verdict))


def _beside_a_job(request: Request, host: Observation) -> Verdict | None:
    jobs = _jobs(host.workload, request.excused)
    return _unverified(request.level, f"The host runs {some(jobs)}.") if jobs else None


def _jobs(work: Workload, excused: list[str]) -> list[str]:
    work = work.excusing(excused)
    own = {text for text, job in work.details.items() if job.pid == os.getpid()}
    return [each for each in (*work.gpu_jobs, *work.other_jobs) if each not in own]


def _unverified(level: str, why: str) -> Verdict:
    return _without_measurement(level, finding("gpu_not_verified", why))


def _without_measurement(level: str, cause: Finding) -> Verdict:
    return Verdict(UNVERIFIED, Measurement(level, int(time.time()), "", "", os.uname().release), [cause])
