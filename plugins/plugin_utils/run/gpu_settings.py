"""The controller's side of the component that keeps the GPUs' settings."""

from __future__ import annotations

import base64
import hashlib
import io
import zipfile
from functools import cache
from typing import Any

from ..maintenance import slurm_archive
from ..pools import gpu_settings
from . import pool_copies
from .context import Context
from .state import HostState

NAME = "gpu_settings"
MAIN = "import sys\nfrom baremetal_gpu.gpu_settings.restore import main\nsys.exit(main())\n"


def request(context: Context, state: HostState) -> dict[str, Any]:
    settings, declared = context.settings, gpu_settings.declared(context.settings)
    # In a play of the user's, this role may be given settings that the pool's role has not seen.
    if state.configuration and state.gpu_settings in (None, declared):
        rules, goes_back = _of_revision(context, state)
        wanted = {"rules": rules, "goes_back": goes_back}
    else:
        wanted = {"rules": declared, "pool_host": context.host_name}
    return wanted | {
        "is_new": not state.profile.stage_toolkit,  # A rollout gives every change to its canary first.
        "operator": context.has_cluster and settings["gpu_operator_enabled"],
        "timeout": settings["gpu_health_timeout"],
        "digest": hashlib.sha256(_program()).hexdigest(),
        "excused": settings["gpu_maintenance_excused"],
    }


def apply(context: Context, state: HostState, agents: list[str]) -> dict[str, Any]:
    plan = state.plans[NAME]
    if "planned_for" not in plan:  # The host has no settings, and is to have none.
        return dict(plan)
    options = request(context, state)
    options["excused"] = [*options["excused"], *agents]
    options["is_new"] &= plan.get("is_new", False)  # By now it has joined its pool.
    options["archive"] = base64.b64encode(_program()).decode() if plan.get("needs_program", True) else ""
    return context.remote.call(NAME, options)


def needs_new_plan(context: Context, state: HostState) -> bool:
    """Tell whether the pool's revision is another than the host took it for."""
    profile = state.profile
    if NAME not in state.plans:
        return profile.earlier_revision
    rules, goes_back = _of_revision(context, state)
    return bool(state.plans[NAME].get("planned_for", [{}, goes_back]) != [rules, goes_back])


def _of_revision(context: Context, state: HostState) -> tuple[dict[str, Any], bool]:
    status = pool_copies.status_of(context, state)
    rules = state.configuration.settings.of(context.host_name) if state.configuration else {}
    return rules, bool(status and status.held)


@cache
def _program() -> bytes:
    buffer = io.BytesIO(slurm_archive.sources())
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(zipfile.ZipInfo("__main__.py"), MAIN)
    return buffer.getvalue()
