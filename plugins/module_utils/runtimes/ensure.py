"""Bringing each of a host's further runtimes to serve GPUs, staging what would hurt a container, and undoing it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ..basics import files, staged
from ..basics.codes.entry import WARNING
from ..basics.entry import cause_of_failure
from ..basics.findings import Finding, Refusal, finding, some
from ..basics.outcome import Outcome
from ..basics.record import Record
from ..containerd import journal
from ..containerd.handlers import RUNTIME
from ..host import workload
from ..host.observation import Observation
from ..host.workload import Workload
from ..packages import moves
from . import table, transaction
from .interface import RESTART, Plan, Request, Runtime

SECTION = STAGED = "runtimes"
NO_TOOLKIT = "the container toolkit is not installed yet"


@dataclass(frozen=True)
class Stored:
    request: Request = field(default_factory=Request)
    """What the latest run asked for, as a maintenance and the health check follow it."""
    failures: list[Finding] = field(default_factory=list)
    """What went wrong in the latest maintenance, which runs detached and reports to nobody."""


def stored(record: Record) -> Stored | None:
    return record.get(SECTION, Stored)


def ensure(request: Request, host: Observation, record: Record, apply: bool) -> dict[str, Any]:
    run = _Run(request, host.workload, record, apply)
    found = table.found(host.workload)
    for runtime in found:
        if runtime.name in request.runtimes:
            run.configure(runtime)
    change = staged.Change(f"restart {some(run.waiting)}") if run.waiting else None
    if change != staged.pending(record, host.system.boot_id).get(STAGED):
        run.outcome.changes.append(f"stage: {change.what}" if change else "withdraw the staged restart")
        run.outcome.stagings += 1
    is_needed = change or any(each.name not in request.runtimes for each in found)
    wanted = Stored(replace(request, excused=[])) if is_needed else None
    if wanted != stored(record) and not run.outcome.changes:
        run.outcome.changes.append("record the settings for the runtimes")
    if apply:
        record.put_all({SECTION: wanted, staged.SECTION: staged.section(record, STAGED, change)})
    return run.outcome.result(
        runtimes={each.name: each.release for each in found},
        staged_changes={STAGED: change},
        only_staged=run.outcome.only_staged,
    )


def switch(host: Observation, record: Record, restoring: bool) -> None:
    """Make the staged restarts on a drained node. The daemon has confirmed each, so a restore leaves them."""
    if restoring or not (asked := stored(record)):
        return
    run = _Run(asked.request, host.workload, record, apply=True, drained=True)
    for runtime in table.found(host.workload):
        if runtime.name in asked.request.runtimes:
            run.configure(runtime)
    rest = staged.section(record, STAGED, None)
    record.put_all({SECTION: replace(asked, failures=run.failures), staged.SECTION: rest})


def remove(request: Request, host: Observation, record: Record, apply: bool) -> dict[str, Any]:
    run = _Run(request, host.workload, record, apply)
    for runtime in table.found(host.workload, run.outcome.findings):
        if moves.recorded(record, "toolkit").active:
            runtime.plan_without_toolkit()
        if (log := journal.read(transaction.root(runtime))) != journal.Journal():
            plan = runtime.plan_removal(log)
            if harm := run.carry_out(runtime, plan):
                remedy = "Run again when that work has ended."
                raise Refusal("uninstall_refused", f"{runtime.title} is unchanged: {harm}.", remedy=remedy)
            if apply:
                journal.remove(transaction.root(runtime))
    return run.outcome.result()


def forget_toolkit(request: Request, host: Observation, record: Record, outcome: Outcome, apply: bool) -> None:
    """Restart the daemons that found the toolkit by themselves, now that it is gone."""
    run = _Run(request, host.workload, record, apply, outcome=outcome)
    for runtime in table.found(host.workload):
        if runtime.name in request.runtimes and (harm := run.carry_out(runtime, runtime.plan_without_toolkit())):
            evidence = f"{runtime.title} keeps its nvidia handler until it next starts: {harm}."
            outcome.findings.append(
                finding("change_deferred", evidence, remedy=f"Restart {runtime.unit} when you can.")
            )


def findings(work: Workload, record: Record) -> list[Finding]:
    """Only warn, since hosts served their jobs before these runtimes were checked."""
    asked = stored(record)
    seen = list(asked.failures) if asked else []

    def judge(runtime: Runtime) -> None:
        seen.extend(runtime.findings())

    for runtime in table.found(work, seen) if os.path.exists(RUNTIME) else ():
        is_ours = not asked or runtime.name in asked.request.runtimes
        if is_ours and (cause := cause_of_failure(partial(judge, runtime))):
            seen.append(table.unchecked(runtime.name, cause))
    return [replace(each, severity=WARNING) for each in seen]


@dataclass
class _Run:
    request: Request
    work: Workload
    record: Record
    apply: bool
    drained: bool = False
    """Whether a reboot follows anyway, so that a restart can do no harm."""
    outcome: Outcome = field(default_factory=Outcome)
    waiting: list[str] = field(default_factory=list)
    failures: list[Finding] = field(default_factory=list)

    def configure(self, runtime: Runtime) -> None:
        """Trouble with one runtime stops neither the others nor, unless it is left down, the host."""
        if cause := cause_of_failure(lambda: self._configure(runtime)):
            if self.request.strict or cause.code in ("runtime_down", "toolkit_would_stop_runtime"):
                raise Refusal.of(cause)
            self.failures.append(replace(cause, severity=WARNING))
            self.outcome.findings.append(self.failures[-1])

    def _configure(self, runtime: Runtime) -> None:
        log = journal.read(transaction.root(runtime))
        if log.undo and runtime.has_failed():
            if self.apply:
                transaction.recover(runtime)
            self.outcome.changes.append(f"restore the files of {runtime.title}, and start it")
            return
        plan = runtime.plan(self.request, log)
        self.outcome.findings += plan.findings
        if (plan.needs or files.differing(plan.files)) and not os.path.exists(RUNTIME):
            if moves.recorded(self.record, "toolkit").staged:
                self._stage(runtime, NO_TOOLKIT)
                return
            if self.apply:  # A dry run comes before the toolkit's task.
                raise Refusal("toolkit_missing", f"{runtime.title} is unchanged: {RUNTIME} is absent.")
        if harm := self.carry_out(runtime, plan):
            self.carry_out(runtime, plan.meanwhile or Plan())
            self._stage(runtime, harm)

    def carry_out(self, runtime: Runtime, plan: Plan) -> str:
        """Make the change and return "", or make none of it and say what its restart would harm."""
        if plan.needs == RESTART and not self.request.restart:
            self.outcome.findings.append(_not_restarted(runtime))
            plan = Plan() if runtime.writing_restarts else _without_restart(plan)
        if edits := files.differing(plan.files):
            runtime.validate(edits)
        if plan.needs == RESTART and not self.drained:
            # A job can start while the files are validated.
            work = workload.observe() if self.apply else self.work
            if harm := runtime.harm_of_restart(work.excusing(self.request.excused)):
                return harm
        done = Outcome()
        for path, text in edits.items():
            done.changes.append(f"{'remove' if text is None else 'write'} {path}")
            done.show(path, *(each and runtime.shown(each) for each in (files.read(path), text)))
        if plan.needs:
            done.changes.append(f"{plan.needs} {runtime.title}")
        elif not edits and journal.read(transaction.root(runtime)).undo:
            done.changes.append(f"finish an interrupted change of {runtime.title}")
        if done.changes and self.apply:
            transaction.land(runtime, plan)
        self.outcome.changes += done.changes
        self.outcome.diff += done.diff
        return ""

    def _stage(self, runtime: Runtime, reason: str) -> None:
        self.waiting.append(runtime.title)
        evidence = f"The restart of {runtime.title} is staged: {reason}."
        remedy = "Run rollout.yml, or run again when that work has ended."
        self.outcome.findings.append(finding("change_staged", evidence, remedy=remedy))


def _without_restart(plan: Plan) -> Plan:
    """Write the files for the daemon's next start, and let it take what it can of them now."""
    now = plan.meanwhile or Plan()
    return replace(plan, needs=now.needs, lacks=now.lacks)


def _not_restarted(runtime: Runtime) -> Finding:
    evidence = f"{runtime.title} needs a restart, and restarts are switched off."
    return finding(
        "change_deferred", evidence, remedy="Set gpu_runtime_restart to true, or restart it when it is idle."
    )
