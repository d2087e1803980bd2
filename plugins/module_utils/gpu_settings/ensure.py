"""Bringing a host to its declared GPU settings: at once where no job can be hurt, and staged otherwise."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ..basics import serial, staged
from ..basics.findings import Refusal, finding, some
from ..basics.outcome import Outcome
from ..basics.record import Record
from ..health import smi
from ..host.observation import VALIDATED, Observation
from ..pools.status import PoolStatus
from . import applying, gpus, planning, rules, unit
from .gpus import Gpu
from .kept import SECTION, Kept, Rules, recorded
from .planning import Plan, Step


@dataclass(frozen=True)
class Request:
    """modules/gpu_settings.py describes each option."""

    rules: Rules = field(default_factory=dict)
    goes_back: bool = False
    pool_host: str = ""
    is_new: bool = False
    operator: bool = False
    timeout: int = smi.DEFAULT_TIMEOUT
    digest: str = ""
    archive: str = ""

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> Request:
        return serial.load(cls, options)

    def following(self, pool: PoolStatus | None) -> Request:
        """While the declaration is the one that the pool knows, its active revision counts, as after a rollback."""
        if not (pool and self.pool_host and pool.settings.of(self.pool_host) == self.rules):
            return self
        return replace(self, rules=pool.configuration.settings.of(self.pool_host), goes_back=pool.held)


def ensure(request: Request, host: Observation, record: Record, apply: bool) -> dict[str, Any]:
    pool, old, outcome = record.get("pool", PoolStatus), recorded(record), Outcome()
    request, kept = request.following(pool), old or Kept()
    is_new = request.is_new and not old
    try:
        plan = _plan(request, kept, host, is_new, outcome)
    except Refusal as refusal:
        if refusal.finding.code not in ("nvidia_smi_failed", "nvidia_smi_hung"):
            raise
        evidence = f"The GPUs' settings could not be read, and are left as they are: {refusal.finding.evidence}"
        outcome.findings.append(finding("check_incomplete", evidence))
        return outcome.result(planned_for=[request.rules, request.goes_back])
    new, may_reload = plan.kept if plan.kept != Kept() else None, not host.workload.gpu_jobs
    change = _staged_change(plan, outcome)
    if new and (new.active or new.staged):
        unit.install(request.digest, request.archive, may_reload, outcome, apply)
    outcome.changes += map(str, plan.now)
    _show(plan.now, "GPU settings", outcome)
    if new != old or change != staged.pending(record, "").get(SECTION):
        outcome.changes.append(f"stage: {change.what}" if change else "note the GPUs' settings in the host's record")
        _show(plan.later, "GPU settings after rollout.yml", outcome)
    if apply:
        if plan.now:  # What the GPUs had must outlive a power cut in the middle.
            record.put(SECTION, replace(kept, found=plan.kept.found | kept.found))
            _take_all_or_none(plan.now, request.timeout, record, old)
        record.put_all({SECTION: new, staged.SECTION: staged.section(record, SECTION, change)})
    if not new:
        unit.remove(may_reload, outcome, apply)
    return outcome.result(
        planned_for=[request.rules, request.goes_back],
        is_new=is_new and not pool,
        needs_program=bool(request.rules or new) and not unit.has_program(request.digest),
        only_staged=not plan.now and plan.kept.active == kept.active,
        staged_changes={SECTION: change},
    )


def _plan(request: Request, kept: Kept, host: Observation, is_new: bool, outcome: Outcome) -> Plan:
    wanted = request.rules
    if not wanted and not (request.goes_back and (kept.active or kept.found)):
        return Plan(Kept(), [], [])
    if not host.loaded and not kept.active and not kept.staged:
        return Plan(Kept(wanted), [], [])  # The boot that loads the driver checks and applies them.
    present = gpus.read(wanted | kept.active | kept.found, request.timeout)
    _check(request, host, present)
    if wanted and not any(gpu.declared(wanted, setting) for gpu in present for setting in wanted):
        evidence = f"No GPU setting is declared for {some(dict.fromkeys(gpu.name for gpu in present))}."
        remedy = "Check the keys of the gpu_settings variables. If they are meant for other hosts, nothing is wrong."
        outcome.findings.append(finding("setting_without_effect", evidence, remedy=remedy))
    return planning.plan(kept, wanted, present, request.goes_back, not host.workload.gpu_jobs, is_new)


def _check(request: Request, host: Observation, present: Sequence[Gpu]) -> None:
    has_operator = os.path.isdir(os.path.dirname(VALIDATED)) or (
        request.operator and "kubernetes" in host.workload.schedulers
    )
    if has_operator and any(rules.MIG in gpu.values and gpu.declared(request.rules, rules.MIG) for gpu in present):
        evidence = "gpu_settings_mig_layout is set on a node of the GPU Operator, whose MIG manager would undo it."
        raise Refusal("invalid_setting", evidence, remedy="Set gpu_operator_mig_config instead.")
    if problem := next(planning.problems(request.rules, present), None):
        raise Refusal.of(problem)


def _staged_change(plan: Plan, outcome: Outcome) -> staged.Change | None:
    if not plan.later:
        return None
    what = some(dict.fromkeys(rules.worded(step.setting, step.value) for step in plan.later))
    evidence = f"These GPU settings could slow a job, or need an idle GPU or a reboot: {what}."
    outcome.findings.append(finding("change_staged", evidence))
    return staged.Change(f"set {what}", of_revision=plan.kept.staged != plan.kept.active)


def _show(steps: Sequence[Step], title: str, outcome: Outcome) -> None:
    def listing(values: Sequence[str]) -> str:
        return "".join(f"{step.gpu}: {rules.worded(step.setting, value)}\n" for step, value in zip(steps, values))

    if steps:
        outcome.show(title, listing([step.before for step in steps]), listing([step.value for step in steps]))


def _take_all_or_none(steps: Sequence[Step], timeout: float, record: Record, old: Kept | None) -> None:
    if failures := applying.take(steps, timeout):
        with suppress(Refusal):
            undoing = (step for step in reversed(steps) if step.value != step.before)
            applying.take([replace(step, value=step.before) for step in undoing], timeout)
        record.put(SECTION, old or Kept())  # Its section tells later runs of the unit.
        raise Refusal.of(failures[0])
