"""The end of a run: one table, the notes, and the verdict."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ....module_utils.basics import files, serial
from ....module_utils.basics.findings import Finding, finding, some
from ....module_utils.health import waivers
from ....module_utils.repair import noting
from ....module_utils.repair.history import GpuHistory
from ....module_utils.verify.model import UNVERIFIED, Verdict
from ...ansible_api import scratch
from ...run import components, runtimes
from ...run.context import Context
from ...run.state import FLEET, POOLS, ROUND, HostState, aliases
from .. import gpu_history, notes, table, terminal, verification

COLUMNS = ("host", "gpus", *(each.name for each in components.TABLE if each.cell), "state", "next_step")
STATES = {
    "host_unreachable": "unreachable",
    "reboot_required": "needs reboot",
    "gpu_needs_replacement": "parked",
    "node_parked": "parked",
    "parked_by_user": "parked",
    "repair_halted": "sick",
    "node_quarantined": "quarantined",
    "driver_restored": "restored",
    "kernel_restored": "restored",
    "in_maintenance": "in maintenance",
    "host_busy": "busy",
    "rollout_stopped": "waiting",
    "maintenance_queued": "waiting",
    "request_ignored": "ignored",
    "validator_stuck": "sick",
    "gpus_not_allocatable": "sick",
    "change_staged": "staged",
    "node_not_joined": "waiting for join",
    "validator_pending": "not validated",
    "host_duplicate": "duplicate",
    "node_repaired": "repaired",
}
# A host in one of these states serves, so a fault says more about it.
MILDER_THAN_SICK = ("change_staged", "node_not_joined", "validator_pending", "node_repaired")
LONGEST_ARTIFACT_LIST = 50


def keep_host(context: Context) -> dict[str, Any]:
    """Rescue a host that one of our tasks has failed, so that the summary can name it. Fail any other again."""
    failure = context.variables.get("ansible_failed_result") or {}
    name = failure.get("state")
    if isinstance(name, str) and (state := scratch.get(name)):
        scratch.discard(name)
        return {"state": state}
    own = {} if name else {key: failure[key] for key in ("msg", "findings") if key in failure}
    return {"failed": True, "msg": "The task above has failed.", **own}


def summarise(context: Context, name_reboots: bool = False) -> dict[str, Any]:
    fleet = context.states("ansible_play_hosts_all")
    of_cluster = gather(context, fleet)
    tests = [verification.lines(verdicts_of(fleet), with_causes=True)] if context.apply else [_would_reboot(fleet)]
    tests += [
        verification.comparison(name, each.before, each.after)
        for name, each in fleet.items()
        if each.before and each.after
    ]
    return tabulate(context, fleet, of_cluster, tests, name_reboots)


def tabulate(
    context: Context,
    fleet: Mapping[str, HostState],
    of_cluster: Sequence[Finding],
    paragraphs: Sequence[str],
    name_reboots: bool = False,
) -> dict[str, Any]:
    cordoned = context.registered(FLEET).get("cordoned_by_others", {})
    rows = [_row(name, state, context.apply, cordoned.get(name, ""), name_reboots) for name, state in fleet.items()]
    result = verdict(context, fleet, of_cluster, name_reboots)
    paragraphs = [runtimes.lines(fleet), *paragraphs]
    text = [table.render(COLUMNS, rows), *paragraphs, context.registered(FLEET).get("msg"), result.get("report")]
    return {
        **result,
        "report": "\n\n".join(filter(None, text)),
        "hosts": [
            {**row, "runtimes": runtimes.of_host(state), "findings": serial.dump(state.findings)}
            for row, state in zip(rows, fleet.values(), strict=True)
        ],
    }


def verdict(
    context: Context,
    fleet: Mapping[str, HostState] | None = None,
    of_cluster: Sequence[Finding] = (),
    name_reboots: bool = False,
    done: str = "",
) -> dict[str, Any]:
    """The same without a table, for a playbook that leaves nothing to list. `done` is then a sound host's state."""
    fleet = context.fleet() if fleet is None else fleet
    names = {
        (name, gpu.pci_address): gpu.name for name, state in fleet.items() if state.health for gpu in state.health.gpus
    }
    by_host = {name: state.findings for name, state in fleet.items()}
    text = "\n\n".join([*notes.grouped({**by_host, "fleet": of_cluster}, names), *notes_on_settings(fleet)])
    firsts = {name: _first(state) for name, state in fleet.items()}
    states = {
        name: (_state(fleet[name], first, context.apply, name_reboots, done), first) for name, first in firsts.items()
    }
    return {
        "failures": {name: cause for name, found in by_host.items() if (cause := _failure([*found, *of_cluster]))},
        "artifact": artifact(context.profile.report_as, states),
        **({"report": text} if text else {}),
    }


def verdicts_of(fleet: Mapping[str, HostState]) -> dict[str, Verdict]:
    return {name: each.verdict for name, each in fleet.items() if each.verdict}


def notes_on_settings(fleet: Mapping[str, HostState]) -> list[str]:
    return notes.grouped({name: state.without_effect for name, state in fleet.items()})


def artifact(playbook: str, hosts: Mapping[str, tuple[str, Finding | None]]) -> dict[str, Any]:
    """AWX stores it and passes it on to later jobs, so its size does not grow with the fleet."""
    noted = [(name, state, first) for name, (state, first) in hosts.items() if first]
    worst = sorted(noted, key=lambda each: not each[2].fatal)[:LONGEST_ARTIFACT_LIST]
    return {
        "playbook": playbook,
        "counts": dict(Counter(state for state, _first in hosts.values())),
        "attention": [{"host": name, "state": state, "code": first.code} for name, state, first in worst],
    }


def write_reports(folder: str, pages: Mapping[str, str]) -> str:
    for name, text in pages.items():
        files.replace(Path(folder, name), text)
    return f"Written to {folder}: {', '.join(pages)}."


def _would_reboot(fleet: Mapping[str, HostState]) -> str:
    names = [name for name, state in fleet.items() if state.would_reboot]
    repairs = repair_lines({name: state.would_repair for name, state in fleet.items()}, "The run")
    nothing = "" if repairs else "No host would be rebooted."
    return "\n".join(filter(None, [f"Would reboot: {some(names, len(names))}." if names else nothing, repairs]))


def repair_lines(forecasts: Mapping[str, str], who: str) -> str:
    return "\n".join(f"{name}: {who} would {text}." for name, text in forecasts.items() if text)


def gather(context: Context, fleet: Mapping[str, HostState]) -> list[Finding]:
    """Hand each host what the tasks that run once found about it, and return the rest."""
    still_there = set(context.variables["ansible_play_batch"])
    for name, first in aliases(fleet).items():
        fleet[name].findings = [finding("host_duplicate", f"It is the same machine as {first}.")]
    for name, state in fleet.items():
        state.findings += state.misspelt_guards
        state.verdict = state.verdict and verification.waived(state.verdict, state.waivers)
        # Where the probe only ends a maintenance, a host without CUDA gets a line of the summary and no finding.
        if state.verdict and (state.test or state.verdict.status != UNVERIFIED):
            state.findings += state.verdict.findings
        if name not in still_there and (hook := state.hook or (state.hook_result and state.hook_result.name)):
            evidence = f"Ansible dropped the host from the play in {state.policy.hooks[hook]}; its error is above."
            state.findings.append(finding("hook_failed", evidence))
    add_returned_cards(fleet)
    judged = set(context.registered(FLEET).get("judged", ()))
    for name, state in fleet.items():
        is_node = state.host and "kubernetes" in state.host.workload.schedulers
        state.node_unchecked = bool(is_node and name not in judged and context.has_cluster)
    results = [context.registered(each) for each in (POOLS, ROUND, FLEET)]
    for result in results:
        for name, found in result.get("host_findings", {}).items():
            if name in fleet:
                fleet[name].findings += [serial.load(Finding, each) for each in found]
    return [serial.load(Finding, each) for result in results for each in result.get("findings", [])]


def add_returned_cards(fleet: Mapping[str, HostState]) -> None:
    """Only a run sees several hosts' histories at once."""
    in_use = {name: {gpu.uuid or "" for gpu in each.health.gpus} for name, each in fleet.items() if each.health}
    for name, found in gpu_history.returned(histories(fleet), in_use, int(time.time())).items():
        fleet[name].findings += waivers.apply(found, fleet[name].waivers)


def histories(fleet: Mapping[str, HostState]) -> dict[str, GpuHistory]:
    """Add what this run has read, since not every run stores that."""
    now = int(time.time())
    return {
        name: noting.after(each.host_status.gpu_history, each.health, each.host, now)
        if each.health and each.host
        else each.host_status.gpu_history
        for name, each in fleet.items()
    }


def _first(state: HostState) -> Finding | None:
    candidates = [each for each in state.findings if each.fatal] or state.findings
    telling = next((each for code in STATES for each in candidates if each.code == code), None)
    sickness = next((each for each in candidates if _is_sickness(state, each)), None)
    if telling and not (sickness and telling.code in MILDER_THAN_SICK):
        return telling
    return sickness or next(iter(candidates), None)


def _is_sickness(state: HostState, found: Finding) -> bool:
    """A health check that only reports has lowered its findings to warnings."""
    fatal = (each for each in (state.health.findings if state.health else ()) if each.fatal)
    return any(replace(each, severity=found.severity) == found for each in fatal)


def _failure(findings: list[Finding]) -> str:
    return ", ".join(dict.fromkeys(each.code for each in findings if each.fatal))


def _row(name: str, state: HostState, applied: bool, cordoned_node: str, name_reboots: bool) -> dict[str, str]:
    otherwise = f"Someone else cordoned it: kubectl uncordon {cordoned_node}" if cordoned_node else "-"
    first = _first(state)
    return {
        "host": name,
        "gpus": _gpus(state),
        **{each.name: each.cell(state) for each in components.TABLE if each.cell},
        "state": _state(state, first, applied, name_reboots),
        # The table has room for a remedy up to its first semicolon. The notes below it have the rest.
        "next_step": f"{first.code}: {first.remedy.partition(';')[0].rstrip('.')}" if first else otherwise,
    }


def _gpus(state: HostState) -> str:
    if state.health and state.health.gpus:
        return terminal.gpu_summary([gpu.name for gpu in state.health.gpus])
    return str(len(state.host.gpus)) if state.host else "-"


def _state(state: HostState, first: Finding | None, applied: bool, name_reboots: bool, done: str = "") -> str:
    if first and first.code in STATES:
        return STATES[first.code]
    if state.fault:
        return "sick" if _is_sickness(state, state.fault) else "failed"
    if state.health and any(each.fatal for each in state.health.findings) and (applied or not state.touched):
        return "sick"
    if state.touched and not applied:
        return "would change"
    if state.test:
        return "would verify" if not (applied or first) else state.verdict.status if state.verdict else UNVERIFIED
    if done:
        return done
    if not state.health or state.node_unchecked:
        return "not validated" if state.health else "not checked"
    return "rebooted" if state.rebooted and name_reboots else "ready"
