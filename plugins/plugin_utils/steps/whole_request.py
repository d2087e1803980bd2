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


def check(context: Context, with_operator: bool = True) -> dict[str, Any]:
    """Fail for all hosts if the request is refused on any. A host that does not answer is only left out."""
    fleet = context.fleet()
    refusals = {
        name: [state.fault] for name, state in fleet.items() if state.fault and state.fault.code != "host_unreachable"
    }
    # An Operator's own driver looks like half a driver from the host, so the cluster is asked first then.
    if all(causes[0].code == "driver_foreign" for causes in refusals.values()) and (
        cluster := shared_cluster(context, fleet)
    ):
        matched, unmatched = match(cluster, fleet)
        refusals |= {name: [cause] for name, cause in unmatched.items() if cause.fatal}
        if with_operator and context.settings["gpu_operator_enabled"]:
            with helm_module.for_cluster(cluster) as helm:
                release.plan(cluster, helm, context.settings.of("gpu_operator"), matched.values())
    return refusal_for(refusals)


def refusal_for(refusals: Mapping[str, list[Finding]]) -> dict[str, Any]:
    if not refusals:
        return {}
    text = "\n".join([*notes.grouped(refusals), "No host was changed."])
    return {"failed": True, "msg": text, "host_findings": serial.dump(dict(refusals))}
