"""Reading one host and trying the request on it, before anything changes."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.finding_table import WARNING
from ...module_utils.basics.findings import Refusal
from ...module_utils.containerd.ownership import DOCKER
from ...module_utils.driver import request as driver
from ...module_utils.health.waivers import Waiver
from ...module_utils.host.observation import Observation
from ...module_utils.maintenance.operation import Operation
from ...module_utils.packages.options import SECRETS
from ...module_utils.toolkit import ensure as toolkit
from ..basics.remote import checked
from ..basics.settings import Settings
from ..containerd import runtime
from .context import Context
from .state import HostState

SUBJECTS = ("driver", "toolkit", "containerd", "health")


def module_options(settings: Settings, subject: str) -> dict[str, Any]:
    accepted = {"driver": driver.ARGUMENTS, "toolkit": toolkit.ARGUMENTS}[subject]
    return {name: value for name, value in settings.of(f"nvidia_{subject}").items() if name in accepted}


def without_secrets(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Split off what must travel in a no_log option."""
    public = {name: value for name, value in options.items() if name not in SECRETS}
    return public, {name: options[name] for name in SECRETS if options[name]}


def health_options(context: Context) -> dict[str, Any]:
    settings = context.settings
    return {
        "timeout": settings["gpu_health_timeout"],
        "expected_version": settings["nvidia_driver_version"],
        "expected_gpus": settings["gpu_health_expected_gpus"],
        "waivers": serial.dump(waivers(context)),
    }


def waivers(context: Context) -> list[Waiver]:
    return [each for each in context.settings["gpu_health_waivers"] if each.host in (None, context.host_name)]


def containerd_options(settings: Settings) -> runtime.Options:
    return serial.load(runtime.Options, settings.of("nvidia_containerd"))


def survey(context: Context, state: HostState, subjects: Sequence[str]) -> None:
    """Observe the host and plan these subjects, in one remote call."""
    settings = context.settings
    state.waivers = waivers(context)
    state.mig_config = settings["gpu_operator_mig_config"]
    shared = [settings.of("baremetal_gpu"), settings.of("gpu_operator") | {"mig_config": None}]  # That one is per host.
    state.cluster_settings = hashlib.sha256(json.dumps(shared, sort_keys=True).encode()).hexdigest()
    packages = {subject: without_secrets(module_options(settings, subject)) for subject in ("driver", "toolkit")}
    options = {
        **{subject: public for subject, (public, _secret) in packages.items()},
        "containerd": containerd_options(settings).location() if settings["nvidia_containerd_enabled"] else None,
        # Where the driver role runs too, it reports another version itself, as staged.
        "health": health_options(context)
        | ({"expected_version": ""} if "driver" in (*subjects, *state.results) else {}),
    }
    secrets = {subject: secret for subject, (_public, secret) in packages.items()}
    answer = context.remote.call(
        "host_survey", {"secrets": secrets, **{subject: options[subject] for subject in subjects}}
    )
    state.host = serial.load(Observation, answer["host"])
    state.driver_package = answer["driver_package"]
    state.operation = serial.load(Operation, answer["operation"]) if answer["operation"] else None
    for subject in subjects:
        result = checked(answer.get(subject, {}))
        state.plans[subject] = (
            _plan_containerd(context, state.host, result) if subject == "containerd" and result else result
        )


def refuse_inventory_targets(context: Context) -> None:
    own_variables = context.variables["hostvars"][context.host_name]
    if "gpu_hosts" in own_variables and "gpu_hosts" not in context.extra_variables:
        raise Refusal(
            "invalid_setting",
            "gpu_hosts is set in the inventory, which is read too late to choose the hosts.",
            remedy="Remove it there, and pass -e gpu_hosts=PATTERN.",
        )


def _plan_containerd(context: Context, host: Observation, answer: dict[str, Any]) -> dict[str, Any]:
    try:
        result = runtime.ensure_inspected(context.remote, answer, containerd_options(context.settings), apply=False)
    except Refusal as refusal:
        if refusal.finding.code == "cri_disabled" and "kubernetes" not in host.workload.schedulers:
            # Docker's packaging switches CRI off, and without a kubelet nothing misses it.
            return {
                "changed": False,
                "findings": [serial.dump(replace(refusal.finding, severity=WARNING, remedy=DOCKER))],
            }
        raise
    del result["diff"]  # The state is printed with -v, and a configuration can hold passwords.
    return result
