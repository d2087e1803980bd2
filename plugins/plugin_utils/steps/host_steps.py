"""The steps that change or judge one host. Each goes to the host only if the shared observation leaves it work."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.finding_table import CONFIGURATION
from ...module_utils.basics.findings import Refusal, finding
from ...module_utils.health.assess import Health
from ...module_utils.maintenance.operation import FIRST_INSTALL, Operation
from ..containerd import runtime
from . import preflight
from .context import Context
from .state import HostState


def driver_packages(context: Context, state: HostState) -> dict[str, Any]:
    if state.operation and state.operation.purpose != FIRST_INSTALL:
        state.results["driver"] = state.plans.pop("driver", {})
        return {}  # Its window is open: only the rollout may touch it.
    result = _converge(context, state, "driver", lambda: _call(context, "driver"))
    state.driver_package = state.results["driver"]["version"] or ""
    return result


def driver(context: Context, state: HostState) -> dict[str, Any]:
    if "driver" not in state.plans:
        preflight.survey(context, state, ["driver"])
    if state.operation and state.operation.purpose != FIRST_INSTALL:
        raise Refusal("in_maintenance", f"Its operation to {state.operation.reason} is at {state.operation.phase}.")
    result = driver_packages(context, state)
    if state.results["driver"]["reboot_required"] and not state.operation and state.host:
        if context.settings["nvidia_driver_reboot"]:
            reason = "load the newly installed NVIDIA driver"
            state.operation = Operation(uuid.uuid4().hex, FIRST_INSTALL, reason, state.host.system.boot_id)
        else:
            evidence = "Only a boot can load the module, and nvidia_driver_reboot is false."
            state.findings.append(finding("reboot_required", evidence, remedy="Reboot the host, then run again."))
    return {**result, "maintenance_due": bool(state.operation)}


def toolkit(context: Context, state: HostState) -> dict[str, Any]:
    return _converge(context, state, "toolkit", lambda: _call(context, "toolkit"))


def containerd(context: Context, state: HostState) -> dict[str, Any]:
    options = preflight.containerd_options(context.settings)
    return _converge(context, state, "containerd", lambda: runtime.ensure(context.remote, options, context.apply))


def health(context: Context, state: HostState) -> dict[str, Any]:
    if state.fault and state.fault.code == "reboot_required":
        return {"msg": "Not checked: the driver cannot load before a reboot."}
    if state.touched and not context.apply and not (state.host and state.host.loaded):
        return {"msg": "Not checked: in check mode the driver was not installed."}
    earlier = state.plans.get("health")
    hung = earlier and any(each["code"] == "nvidia_smi_hung" for each in earlier["findings"])
    if not earlier or (state.touched and context.apply and not hung):
        preflight.survey(context, state, ["health"])
    state.health = serial.load(Health, state.plans.pop("health"))
    # In check mode the changes above were not made, and may be just what mends the configuration.
    unmade = state.touched and not context.apply
    state.findings += [each for each in state.health.findings if not (unmade and each.kind == CONFIGURATION)]
    return {}


def _call(context: Context, subject: str) -> dict[str, Any]:
    return context.remote.call(f"nvidia_{subject}", preflight.module_options(context.settings, subject))


def _converge(context: Context, state: HostState, subject: str, change: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    if subject not in state.plans:
        preflight.survey(context, state, [subject])
    result = state.plans.pop(subject)
    # The toolkit's CDI spec follows the driver, so a change before it makes its plan stale.
    if result.get("changed") or (state.touched and subject == "toolkit"):
        result = change()
    state.note(result)
    state.results[subject] = {name: value for name, value in result.items() if name != "diff"}
    return {name: result[name] for name in ("changed", "changes", "diff") if name in result}
