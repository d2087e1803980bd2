"""The last part of preflight, which runs once for all hosts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Finding
from ..cluster import helm as helm_module
from ..operator import release
from ..reports import notes
from .context import Context
from .membership import match, shared_cluster
from .state import HostState


def refusals(
    context: Context, fleet: Mapping[str, HostState], with_operator: bool = False, lenient: bool = False
) -> dict[str, list[Finding]]:
    """Return what stops the whole run. With `lenient`, of the hosts' faults only a bad variable does."""
    found = {
        name: [fault]
        for name, state in fleet.items()
        if (fault := state.fault) and (fault.code == "invalid_setting" if lenient else fault.code != "host_unreachable")
    }
    # An Operator's own driver looks like half a driver from the host, so the cluster is asked first then.
    if all(causes[0].code == "driver_foreign" for causes in found.values()) and (
        cluster := shared_cluster(context, fleet)
    ):
        matched, unmatched = match(cluster, fleet)
        found |= {name: [cause] for name, cause in unmatched.items() if cause.fatal}
        if with_operator and context.settings["gpu_operator_enabled"]:
            with helm_module.for_cluster(cluster) as helm:
                release.plan(cluster, helm, context.settings.of("gpu_operator"), matched.values())
    return found


def refusal_for(found: Mapping[str, list[Finding]]) -> dict[str, Any]:
    if not found:
        return {}
    text = "\n".join([*notes.grouped(found), "No host was changed."])
    return {"failed": True, "msg": text, "host_findings": serial.dump(dict(found))}
