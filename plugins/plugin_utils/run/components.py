"""The table of what the collection puts on a host. It drives planning, applying, the summary and uninstalling."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...module_utils.basics import serial, versions
from ...module_utils.basics.codes.entry import WARNING
from ...module_utils.basics.findings import Refusal
from ...module_utils.containerd.ownership import DOCKER
from ...module_utils.maintenance.host_status import Versions
from ..containerd import runtime
from ..maintenance import slurm_archive
from . import gpu_settings, options, runtimes
from .context import Context
from .state import HostState

Result = dict[str, Any]


@dataclass(frozen=True)
class Component:
    name: str
    role: str
    """The role that applies it, whose name is also its tag."""
    request: Callable[[Context, HostState], Result | None]
    """Its options in the one remote call."""
    apply: Callable[[Context, HostState, list[str]], Result]
    """Called only if the plan has work. The list names the node's own pods, which are no jobs."""
    plan: Callable[[Context, HostState, Result], Result] = lambda _context, _state, answer: answer
    """Turns the host's answer into the plan."""
    cell: Callable[[HostState], str] | None = None
    """Its column of the summary."""
    remove: Callable[[Context, HostState], Result] | None = None
    """None if it goes with the driver, whose removal first checks that all of them can."""
    in_pool: bool = False
    """Whether it is a set of packages, whose version the pool's configuration decides."""
    follows_others: bool = False
    """Whether a change to an earlier component makes its plan stale."""


def _request_packages(name: str, context: Context, state: HostState) -> Result:
    return options.without_secrets(options.packages(context, state, name))[0]


def _apply_packages(module: str, name: str, context: Context, state: HostState, agents: list[str]) -> Result:
    return context.remote.call(module, options.packages(context, state, name, agents))


def _remove_packages(context: Context, state: HostState) -> Result:
    asked = {"excused": state.policy.excused, "runtimes": runtimes.request(context, state)}
    result = context.remote.call("host_uninstall", asked)
    state.note(result)
    return result


def _driver_cell(state: HostState) -> str:
    loaded, pinned = state.host.loaded if state.host else None, versions.upstream(state.host_status.driver.active)
    if loaded and pinned and loaded.version != pinned and not state.touched:
        return f"{loaded.version} (pinned to {pinned})"
    return _version_cell(state.host_status.driver)


def _version_cell(found: Versions) -> str:
    active = versions.upstream(found.active) or "-"
    return f"{active} ({versions.upstream(found.staged)} staged)" if found.staged else active


def _request_containerd(context: Context, _state: HostState) -> Result | None:
    return options.containerd(context.settings).location() if context.settings["nvidia_containerd_enabled"] else None


def _plan_containerd(context: Context, state: HostState, answer: Result) -> Result:
    if not answer or not state.host:
        return answer
    try:
        result = runtime.ensure_inspected(context.remote, answer, options.containerd(context.settings), apply=False)
    except Refusal as refusal:
        if refusal.finding.code == "cri_disabled" and "kubernetes" not in state.host.workload.schedulers:
            # Docker's packaging switches CRI off, and without a kubelet nothing misses it.
            advice = [] if "docker" in answer["wired"] else [replace(refusal.finding, severity=WARNING, remedy=DOCKER)]
            return {"changed": False, "findings": serial.dump(advice)}
        raise
    del result["diff"]  # The state is printed with -v, and a configuration can hold passwords.
    return result


def _apply_containerd(context: Context, _state: HostState, agents: list[str]) -> Result:
    return runtime.ensure(context.remote, options.containerd(context.settings, agents), context.apply)


def _remove_containerd(context: Context, _state: HostState) -> Result:
    return runtime.remove(context.remote, options.containerd(context.settings), context.apply)


def _containerd_cell(state: HostState) -> str:
    found = state.results.get("containerd", {})
    return f"{found['release']}, config v{found['config_version']}" if found.get("release") else "-"


def _slurm_programs(context: Context, state: HostState) -> bytes:
    return slurm_archive.build(options.health(context), state.policy.excused)


def _request_slurm(context: Context, state: HostState) -> Result:
    digest = hashlib.sha256(_slurm_programs(context, state)).hexdigest()
    return {"digest": digest, "write_gres": context.settings["gpu_maintenance_slurm_write_gres"]}


def _apply_slurm(context: Context, state: HostState, _agents: list[str]) -> Result:
    plan, write_gres = state.plans["slurm"], context.settings["gpu_maintenance_slurm_write_gres"]
    if not plan.get("changed") and not (write_gres and plan.get("is_node")):  # Only gres.conf follows the others.
        return dict(plan)
    archive = base64.b64encode(_slurm_programs(context, state)).decode()
    return context.remote.call("slurm_programs", {"archive": archive, "write_gres": write_gres})


def _request_dcgm(context: Context, _state: HostState) -> Result | None:
    return options.without_secrets(options.dcgm(context))[0] if context.settings["gpu_verify_install_dcgm"] else None


def _apply_dcgm(context: Context, _state: HostState, agents: list[str]) -> Result:
    return context.remote.call("nvidia_dcgm", options.dcgm(context, agents))


# In the order of applying. They are removed in reverse, so containerd never keeps a handler whose program is gone.
TABLE = (
    Component(
        "driver",
        "nvidia_driver",
        partial(_request_packages, "driver"),
        partial(_apply_packages, "nvidia_driver", "driver"),
        cell=_driver_cell,
        remove=_remove_packages,
        in_pool=True,
    ),
    Component(
        "toolkit",
        "nvidia_toolkit",
        partial(_request_packages, "toolkit"),
        partial(_apply_packages, "nvidia_toolkit", "toolkit"),
        cell=lambda state: _version_cell(state.host_status.toolkit),
        in_pool=True,
        follows_others=True,  # Its CDI spec lists the driver's files.
    ),
    Component(gpu_settings.NAME, "gpu_settings", gpu_settings.request, gpu_settings.apply, follows_others=True),
    Component(
        "containerd",
        "nvidia_containerd",
        _request_containerd,
        _apply_containerd,
        plan=_plan_containerd,
        cell=_containerd_cell,
        remove=_remove_containerd,
    ),
    Component(
        runtimes.NAME,
        "gpu_runtime",
        runtimes.request,
        runtimes.apply,
        remove=runtimes.remove,
        follows_others=True,  # A daemon finds the toolkit's programs when it starts.
    ),
    Component("slurm", "gpu_maintenance", _request_slurm, _apply_slurm, follows_others=True),
    Component("dcgm", "gpu_verify", _request_dcgm, _apply_dcgm),
)
COMPONENTS = {each.name: each for each in TABLE}
PACKAGES = tuple(each.name for each in TABLE if each.in_pool)
