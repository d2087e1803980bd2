"""Judging a host after its reboot. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils.basics import versions
from ...module_utils.basics.codes.gpu_settings import GPU_SETTINGS
from ...module_utils.basics.codes.health import DRIVER_HEALTH, HARDWARE_HEALTH
from ...module_utils.basics.findings import Finding
from ...module_utils.gpu_settings import kept
from ...module_utils.host.observation import Observation
from ...module_utils.maintenance.operation import FIRST_INSTALL, RECONFIGURE, Operation

SLOW_TO_CLEAR = ("fabric_not_ready", "network_port_down", "nvlink_degraded")
HOST_TROUBLE = ("disk_read_only", "disk_full")
"""No driver causes these, and no packages could be put back."""


def faults(operation: Operation, findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings that keep the node out of service."""
    fatal = [each for each in findings if each.fatal]
    if operation.purpose == FIRST_INSTALL:
        return []  # The health gate judges it, once the toolkit is in place too.
    if operation.quarantined:
        return fatal
    if operation.purpose == RECONFIGURE and not operation.parked_because:
        return new(operation, fatal) + _settings_not_taken(operation, findings)
    of_the_driver = DRIVER_HEALTH.keys() | HARDWARE_HEALTH.keys()
    return [each for each in fatal if each.code in of_the_driver or each.code not in operation.known_faults]


def new(operation: Operation, findings: Sequence[Finding]) -> list[Finding]:
    return [each for each in findings if each.fatal and each.code not in operation.known_faults]


def wrong_module(operation: Operation, seen: Observation) -> str:
    if not seen.loaded and seen.own_gpus:
        owners = sorted({gpu.driver or "no driver" for gpu in seen.own_gpus})
        return f"After the reboot the nvidia module is not loaded; the GPUs are bound to {', '.join(owners)}."
    expected = "" if operation.failure or operation.parked_because else versions.upstream(operation.driver)
    if seen.loaded and expected and seen.loaded.version != expected:
        return f"After the reboot module {seen.loaded.version} is loaded."
    return ""


def describe(fault: Finding) -> str:
    return f"{fault.code}{f' on GPU {fault.gpu}' if fault.gpu else ''}: {fault.evidence}"


def _settings_not_taken(operation: Operation, findings: Sequence[Finding]) -> list[Finding]:
    """Elsewhere these are warnings. Here they say that the change itself did not work."""
    has_set_them = kept.SECTION in operation.switches and not operation.failure
    return [each for each in findings if has_set_them and each.code in GPU_SETTINGS and not each.waived]
