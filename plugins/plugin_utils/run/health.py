"""Reading a host's health into its state, from the survey if that is still current."""

from __future__ import annotations

from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.codes.entry import CONFIGURATION
from ...module_utils.health.assess import Health
from ..ansible_api.remote import checked
from . import survey
from .context import Context
from .state import HostState


def read(context: Context, state: HostState) -> dict[str, Any]:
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


def forget(state: HostState) -> None:
    """Drop what an earlier reading found."""
    outdated = state.health.findings if state.health else []
    state.findings, state.health = [each for each in state.findings if each not in outdated], None
