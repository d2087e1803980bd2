"""The variables as each module takes them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.driver import request as driver
from ...module_utils.health.waivers import Waiver
from ...module_utils.maintenance import visits
from ...module_utils.packages.options import ARGUMENTS, SECRETS
from ...module_utils.survey import options_for
from ...module_utils.toolkit import ensure as toolkit
from ..containerd import runtime
from ..maintenance.remote_host import RemoteHost
from ..settings.variables import Settings
from .context import Context
from .state import HostState


def packages(context: Context, state: HostState, component: str, agents: Sequence[str] = ()) -> dict[str, Any]:
    accepted = {"driver": driver.ARGUMENTS, "toolkit": toolkit.ARGUMENTS}[component]
    options = {name: value for name, value in context.settings.of(f"nvidia_{component}").items() if name in accepted}
    options["excused"] = [*context.settings["gpu_maintenance_excused"], *agents]
    if component == "toolkit":
        options["stage"] = state.profile.stage_toolkit  # So that a new toolkit meets the canary too.
        options["keep_newer"] = bool(state.spec and not state.spec.toolkit)
    if state.configuration:
        return options | options_for(state.configuration)[component]
    if spec := state.spec:
        declared = {"version": spec.version, "module_flavour": spec.flavour}
        return options | (declared if component == "driver" else {"version": spec.toolkit})
    return options


def dcgm(context: Context, agents: Sequence[str] = ()) -> dict[str, Any]:
    """DCGM comes from the driver's repository."""
    options = {name: context.settings[f"nvidia_driver_{name}"] for name in ARGUMENTS}
    return options | {"excused": [*context.settings["gpu_maintenance_excused"], *agents]}


def without_secrets(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Split off what must travel in a no_log option."""
    public = {name: value for name, value in options.items() if name not in SECRETS}
    return public, {name: options[name] for name in SECRETS if options[name]}


def health(context: Context, expected_version: str = "") -> dict[str, Any]:
    """With no version, the host's own record says which it should run."""
    return {
        "timeout": context.settings["gpu_health_timeout"],
        "expected_version": expected_version,
        "expected_gpus": context.settings["gpu_health_expected_gpus"],
        "link_severity": context.settings["gpu_health_link_severity"],
        "waivers": serial.dump(waivers(context)),
    }


def waivers(context: Context) -> list[Waiver]:
    return [each for each in context.settings["gpu_health_waivers"] if each.host in (None, context.host_name)]


def containerd(settings: Settings, agents: Sequence[str] = ()) -> runtime.Options:
    excused = [*settings["gpu_maintenance_excused"], *agents]
    return serial.load(runtime.Options, settings.of("nvidia_containerd") | {"excused": excused})


def visit(context: Context, kind: str) -> dict[str, Any] | None:
    return dict(serial.dump(visits.Visit(kind, context.run_name, int(time.time())))) if context.apply else None


def remote_host(context: Context, state: HostState) -> RemoteHost:
    """Return the host for maintenance tasks. Whatever it answers is noted in the state."""

    def remember(host: RemoteHost) -> None:
        state.observe(host.seen, host.host_status)
        state.findings += [each for each in host.warnings if each not in state.findings]

    driver_options = without_secrets(packages(context, state, "driver"))
    known = (state.host, state.host_status) if state.host else None
    return RemoteHost(context.remote, known, driver_options, health(context), remember, visit(context, visits.POLL))
