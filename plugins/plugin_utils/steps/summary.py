"""The end of a run: one table, the notes, and the verdict."""

from __future__ import annotations

from typing import Any

from ...module_utils.basics import serial, versions
from ...module_utils.basics.findings import Finding
from ..reports import notes, table, terminal
from .context import Context
from .state import FLEET_VARIABLE, HostState

COLUMNS = ("host", "gpus", "driver", "toolkit", "containerd", "state", "next_step")
STATES = {
    "host_unreachable": "unreachable",
    "reboot_required": "needs reboot",
    "node_parked": "parked",
    "driver_restored": "restored",
    "host_busy": "busy",
    "rollout_stopped": "waiting",
    "change_staged": "staged",
}


def summarise(context: Context) -> dict[str, Any]:
    fleet = context.fleet()
    cluster = context.variables.get(FLEET_VARIABLE, {})
    for name, found in cluster.get("host_findings", {}).items():
        fleet[name].findings += [serial.load(Finding, each) for each in found]
    of_cluster = [serial.load(Finding, each) for each in cluster.get("findings", [])]
    rows = [_row(name, state, context.apply) for name, state in fleet.items()]
    by_host = {name: state.findings for name, state in fleet.items()}
    names = {
        (name, gpu.pci_address): gpu.name for name, state in fleet.items() if state.health for gpu in state.health.gpus
    }
    text = [
        table.render(COLUMNS, rows),
        *filter(None, [cluster.get("msg")]),
        *notes.grouped({**by_host, "cluster": of_cluster}, names),
    ]
    return {
        "report": "\n\n".join(text),
        "hosts": [{**row, "findings": serial.dump(fleet[row["host"]].findings)} for row in rows],
        "failures": {
            name: cause for name, state in fleet.items() if (cause := _failure([*state.findings, *of_cluster]))
        },
    }


def verdict(context: Context) -> dict[str, Any]:
    """The same without a table, for a playbook that leaves nothing to list."""
    fleet = context.fleet()
    text = "\n\n".join(notes.grouped({name: state.findings for name, state in fleet.items()}))
    failures = {name: cause for name, state in fleet.items() if (cause := _failure(state.findings))}
    return {"failures": failures} | ({"report": text} if text else {})


def _failure(findings: list[Finding]) -> str:
    return ", ".join(dict.fromkeys(each.code for each in findings if each.fatal))


def _row(name: str, state: HostState, applied: bool) -> dict[str, str]:
    driver, toolkit, containerd = (state.results.get(subject, {}) for subject in ("driver", "toolkit", "containerd"))
    first = state.fault or next(
        (each for code in STATES for each in state.findings if each.code == code), next(iter(state.findings), None)
    )
    return {
        "host": name,
        "gpus": _gpus(state),
        "driver": _version(driver),
        "toolkit": _version(toolkit),
        "containerd": f"{containerd['release']}, config v{containerd['config_version']}"
        if containerd.get("release")
        else "-",
        "state": _state(state, first, applied),
        "next_step": f"{first.code}: {first.remedy.partition(';')[0].rstrip('.')}" if first else "-",
    }


def _gpus(state: HostState) -> str:
    if state.health and state.health.gpus:
        return terminal.gpu_summary([gpu.name for gpu in state.health.gpus])
    return str(len(state.host.gpus)) if state.host else "-"


def _version(result: dict[str, Any]) -> str:
    active = versions.upstream(result["version"]) if result.get("version") else "-"
    return f"{active} ({versions.upstream(result['staged'])} staged)" if result.get("staged") else active


def _state(state: HostState, first: Finding | None, applied: bool) -> str:
    if first and first.code in STATES:
        return STATES[first.code]
    if state.fault:
        return "sick" if state.health and state.fault in state.health.findings else "failed"
    return "would change" if state.touched and not applied else "ready"
