"""The task that brings one component of a host to its desired state."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ....module_utils.basics.codes.entry import WARNING
from ....module_utils.basics.findings import Refusal, finding
from ....module_utils.maintenance.operation import FIRST_INSTALL, PARKED
from ...maintenance import parking
from ...run import applying, pool_copies, tags, variable_checks
from ...run.components import COMPONENTS, TABLE
from ...run.context import Context
from ...run.state import HostState


def apply(context: Context, state: HostState, name: str, first_reboot: bool = False) -> dict[str, Any]:
    component = COMPONENTS[name]
    applying.ensure_planned(context, state, component)
    if first_reboot or not state.hook:  # A hook is part of the maintenance.
        refuse_during_maintenance(state)
    joins = component.in_pool and not any(COMPONENTS[each].in_pool for each in state.results)
    joined = pool_copies.join(context, state) if joins or first_reboot else {}
    result = applying.apply(context, state, component)
    result["changed"] = result.get("changed", False) or joined.get("changed", False)
    if not first_reboot:
        return result
    result["maintenance_due"], profile = _plan_first_reboot(context, state), state.profile
    # A play of the user's may give each role other variables. The health gate replaces this result before any such.
    if not result["maintenance_due"] and profile.has_summary and profile.includes("gpu_health"):
        rest = [each for each in TABLE if each.name in state.plans and profile.includes(each.role)]
        result["unchanged"] = applying.apply_if_all_unchanged(context, state, rest)
    return result


def refuse_during_maintenance(state: HostState) -> None:
    operation = state.operation
    if operation and operation.is_in_maintenance and operation.purpose != FIRST_INSTALL:
        raise Refusal("in_maintenance", f"Its operation to {operation.reason} is at {operation.phase}.")


def _plan_first_reboot(context: Context, state: HostState) -> bool:
    """Tell whether a first install has a reboot to begin or to finish."""
    operation, state.only_first_install = state.operation, True
    unfinished = operation is not None and operation.purpose == FIRST_INSTALL
    if operation and operation.parked_because and not unfinished:
        # This run puts half-changed packages back, so it must not advise itself.
        note = parking.note(operation, replace(state.host_status, half_changed=False))
        may_be_mended = operation.quarantined and note.code != "gpu_needs_replacement"  # By the roles that follow.
        state.findings.append(replace(note, severity=WARNING) if may_be_mended else note)
    elif state.results["driver"]["reboot_required"] and state.host:
        boot_id = state.host.system.boot_id
        if obstacle := _obstacle(context):
            evidence = f"Only a boot can load the module, and {obstacle[0]}."
            state.findings.append(finding("reboot_required", evidence, remedy=obstacle[1]))
        elif not (unfinished and operation and (operation.phase == PARKED or operation.boot_id != boot_id)):
            state.first_boot = boot_id
    return unfinished or bool(state.first_boot)


def _obstacle(context: Context) -> tuple[str, str] | None:
    """Return why this run may not reboot the host, and the remedy."""
    if not context.settings["nvidia_driver_reboot"]:
        return "nvidia_driver_reboot is false", "Reboot the host, then run again."
    if "gpu_maintenance" in tags.unwanted(context):
        return "the tag gpu_maintenance is skipped", "Reboot the host, then run again."
    if guards := variable_checks.misspelt_guards(context):
        return "a guard of reboots is misspelt", guards[0].remedy
    return None
