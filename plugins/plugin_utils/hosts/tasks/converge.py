"""The steps that change or judge one host. Each goes to the host only if the shared observation leaves it work."""

from __future__ import annotations

import base64
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ....module_utils.basics import serial
from ....module_utils.basics.codes.entry import CONFIGURATION
from ....module_utils.basics.findings import Refusal, finding
from ....module_utils.health.assess import Health
from ....module_utils.maintenance.operation import FIRST_INSTALL, PARKED
from ....module_utils.maintenance.standing import Versions
from ...ansible_api.remote import checked
from ...cluster import nodes, pods
from ...containerd import runtime
from ...maintenance import slurm_archive
from ...pools.tasks import configuration
from ...run import options, survey
from ...run.context import Context
from ...run.state import POOLS, HostState

HELD_BACK = ("change_staged", "change_deferred")


def driver(context: Context, state: HostState) -> dict[str, Any]:
    if "driver" not in state.plans:
        survey.survey(context, state, ["driver"])
    operation = state.operation
    if operation and operation.has_window and operation.purpose != FIRST_INSTALL:
        raise Refusal("in_maintenance", f"Its operation to {operation.reason} is at {operation.phase}.")
    joined = configuration.join(context, state)
    result = packages(context, state, "driver")
    unfinished = operation is not None and operation.purpose == FIRST_INSTALL
    if operation and operation.parked_because and not unfinished:
        state.findings.append(finding("node_parked", operation.parked_because))
    elif state.results["driver"]["reboot_required"] and state.host:
        boot_id = state.host.system.boot_id
        if not context.settings["nvidia_driver_reboot"]:
            evidence = "Only a boot can load the module, and nvidia_driver_reboot is false."
            state.findings.append(finding("reboot_required", evidence, remedy="Reboot the host, then run again."))
        elif guards := survey.misspelt_guards(context):
            evidence = "Only a boot can load the module, and a guard of reboots is misspelt."
            state.findings.append(finding("reboot_required", evidence, remedy=guards[0].remedy))
        elif not (unfinished and operation and (operation.phase == PARKED or operation.boot_id != boot_id)):
            state.first_boot = boot_id
    changed = result.get("changed", False) or joined.get("changed", False)
    return {**result, "changed": changed, "maintenance_due": unfinished or bool(state.first_boot)}


def packages(context: Context, state: HostState, subject: str) -> dict[str, Any]:
    def change(agents: list[str]) -> dict[str, Any]:
        return context.remote.call(f"nvidia_{subject}", options.packages(context, state, subject, agents))

    result = _converge(context, state, subject, change)
    state.standing = replace(state.standing, **{subject: versions_in(state.results[subject])})  # type: ignore[arg-type]
    return result


def versions_in(result: dict[str, Any]) -> Versions:
    return Versions(result["version"] or "", result["staged"] or "", result.get("module_flavour") or "")


def containerd(context: Context, state: HostState) -> dict[str, Any]:
    def change(agents: list[str]) -> dict[str, Any]:
        return runtime.ensure(context.remote, options.containerd(context.settings, agents), context.apply)

    return _converge(context, state, "containerd", change)


def slurm(context: Context, state: HostState) -> dict[str, Any]:
    def change(_agents: list[str]) -> dict[str, Any]:
        archive = slurm_archive.build(options.health(context), state.policy.excused)
        return plan | context.remote.call("slurm_programs", {"archive": base64.b64encode(archive).decode()})

    if "slurm" not in state.plans:
        survey.survey(context, state, ["slurm"])
    plan: dict[str, Any] = state.plans["slurm"]
    return _converge(context, state, "slurm", change)


def health(context: Context, state: HostState) -> dict[str, Any]:
    if state.fault and state.fault.code == "reboot_required":
        return {"msg": "Not checked: the driver cannot load before a reboot."}
    if state.touched and not context.apply and not (state.host and state.host.loaded):
        return {"msg": "Not checked: in check mode the driver was not installed."}
    earlier = state.plans.get("health")
    hung = earlier and any(each["code"] == "nvidia_smi_hung" for each in earlier["findings"])
    if not earlier or (state.touched and context.apply and not hung):
        survey.survey(context, state, ["health"])
    state.health = serial.load(Health, checked(state.plans.pop("health")))
    # In check mode the changes above were not made, and may be just what mends the configuration.
    unmade = state.touched and not context.apply
    state.findings += [each for each in state.health.findings if not (unmade and each.kind == CONFIGURATION)]
    return {}


def _converge(
    context: Context, state: HostState, subject: str, change: Callable[[list[str]], dict[str, Any]]
) -> dict[str, Any]:
    if subject not in state.plans:
        survey.survey(context, state, [subject])
    result = state.plans.pop(subject)
    # The toolkit's CDI spec follows the driver, so a change before it makes its plan stale.
    if result.get("changed") or (subject == "toolkit" and not state.runs_as_observed):
        result = change(_agents(context))
    elif agents := _agents_in_the_way(context, state, result):
        result = change(agents)
    state.note(result)
    state.results[subject] = {name: value for name, value in result.items() if name != "diff"}
    return {name: result[name] for name in ("changed", "changes", "diff") if name in result}


def _agents(context: Context) -> list[str]:
    """The host takes any pod with a GPU open for a job. Only the cluster knows which are the node's own."""
    node = context.registered(POOLS).get("nodes", {}).get(context.host_name)
    try:
        return pods.agents(nodes.pods_of(context.cluster, node)) if node and context.cluster else []
    except Refusal:  # Unknown is not idle.
        return []


def _agents_in_the_way(context: Context, state: HostState, plan: dict[str, Any]) -> list[str]:
    """Return the node's own pods if nothing else has held the plan back."""
    work = state.host.workload.excusing(state.policy.excused) if state.host else None
    if not work or not work.gpu_job_pods or not any(each["code"] in HELD_BACK for each in plan.get("findings", [])):
        return []
    agents = _agents(context)
    return [] if work.excusing(agents).gpu_jobs else agents
