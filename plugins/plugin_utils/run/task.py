"""The two kinds of task that the private actions are made of, and when each one fails."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.entry import attempt
from ...module_utils.basics.findings import Finding, Refusal
from ..ansible_api import scratch
from ..reports import notes
from . import variable_checks
from .context import Context
from .state import CHECK, HostState


@dataclass(frozen=True)
class Task:
    work: Callable[..., dict[str, Any]]
    options: Mapping[str, Any] = field(default_factory=dict)
    """An argument spec. The options that are set become keyword arguments of `work`."""

    def run(self, context: Context, options: Mapping[str, Any]) -> dict[str, Any]:
        return self.work(context, **options)


@dataclass(frozen=True)
class HostTask(Task):
    """It runs for each host with that host's state, and fails the host at a new fatal finding."""

    starts_run: bool = False
    """Whether it forgets what earlier tasks knew of the host."""
    resumes: bool = False
    """Whether it also runs for a host that has stopped. One that did not answer at first may be rebooting."""
    only_reports: bool = False
    """Whether what it finds is left to a later task to judge. It still fails if it cannot do its work."""

    def run(self, context: Context, options: Mapping[str, Any]) -> dict[str, Any]:
        earlier = None if self.starts_run else HostState.registered(context.variables, context.play.path)
        state = earlier or HostState(context.play.path)
        result: dict[str, Any] = {"skipped": True}
        known, was_stopped = list(state.findings), state.stopped
        try:
            if not earlier and not self.starts_run:  # The first of our tasks in a play of the user's.
                state.findings += variable_checks.warnings(context)
            if not earlier or self._has_work(context, state):
                result = self.work(context, state, **options)
        except Refusal as refusal:
            result = {}
            state.stop(refusal.finding)
        new = [each for each in state.findings if each not in known]
        if self.only_reports and state.stopped == was_stopped:
            new = [each for each in new if not each.fatal]
        if not state.profile.has_summary:
            own = _own_report({context.host_name: [*new, *_newly_without_effect(context, state)]})
            if "report" in own and "report" in result:
                own["report"] = f"{result['report']}\n{own['report']}"
            result |= own
            return result if result.get("failed") else {**result, "state": serial.dump(state)}
        if cause := notes.brief(new):
            # Ansible prints all of a failed result, and the state would bury the cause.
            changed = bool(result.get("changed"))
            return {"failed": True, "changed": changed, "msg": cause, "state": scratch.put(serial.dump(state))}
        return {**result, "state": serial.dump(state)}

    def _has_work(self, context: Context, state: HostState) -> bool:
        is_alias = context.host_name in context.registered(CHECK).get("aliases", ())
        return not is_alias and (self.resumes or not state.stopped)


class FleetTask(Task):
    """It runs once for all hosts. Ansible blames the first host for its failure, so it names others in `refused`."""

    def run(self, context: Context, options: Mapping[str, Any]) -> dict[str, Any]:
        result = {**attempt(lambda: self.work(context, **options)), "playbook": context.play.path}
        if result.get("failed") or context.profile.has_summary:
            return result
        found = {"cluster": result.get("findings", []), **result.get("host_findings", {})}
        causes = {name: [serial.load(Finding, each) for each in listed] for name, listed in found.items()}
        return result | _own_report(causes, failed_later=result.get("refused", {}))


def _newly_without_effect(context: Context, state: HostState) -> list[Finding]:
    """A role that is used alone checks its settings in its first task."""
    role = str(context.variables.get("role_name", ""))
    if role in state.checked_roles:
        return []
    state.checked_roles.append(role)
    new = [each for each in variable_checks.without_effect(context, [role]) if each not in state.without_effect]
    state.without_effect += new
    return new


def _own_report(findings: Mapping[str, list[Finding]], failed_later: Mapping[str, str] | None = None) -> dict[str, Any]:
    """No summary follows in a play of the user's, so a role reports for itself."""
    everything = [each for causes in findings.values() for each in causes]
    if not everything:
        return {}
    text = "\n".join(notes.grouped(findings))
    fails = any(each.fatal for name, causes in findings.items() if name not in (failed_later or {}) for each in causes)
    return {**({"failed": True, "msg": text} if fails else {"report": text}), "findings": serial.dump(everything)}
