"""Settings that have no effect unless something else is set too."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NamedTuple

from ...module_utils.basics.findings import Finding, finding, some
from . import runtimes, update_policy
from .variables import VARIABLES, Settings


class Precondition(NamedTuple):
    holds: Callable[[Settings, bool], object]
    """It is given the settings, and whether the run has a cluster."""
    otherwise: str
    remedy: str


class Row(NamedTuple):
    role: str
    """The role that reads the variables."""
    variables: tuple[str, ...]
    needs: Precondition


def _row(role: str, names: str, needs: Precondition) -> Row:
    return Row(role, tuple(f"{role}_{each}" for each in names.split()), needs)


def _enabled(role: str) -> Precondition:
    switch = f"{role}_enabled"
    return Precondition(lambda settings, _cluster: settings[switch], f"{switch} is false", f"Set {switch} to true")


CLUSTER = Precondition(lambda _settings, cluster: cluster, "no cluster is named", "Set baremetal_gpu_kubeconfig")
WINDOWS = Precondition(
    lambda settings, _cluster: settings["gpu_maintenance_windows"],
    "there are no windows",
    "Set gpu_maintenance_windows",
)
# One AWX credential gives both roles the same login, so a mirror for either will do.
MIRRORS = [f"nvidia_{role}_{each}" for role in ("driver", "toolkit") for each in ("repository", "key_url")]
MIRROR = Precondition(
    lambda settings, _cluster: any(settings[each] for each in MIRRORS),
    "no mirror is named, and a login is never sent to NVIDIA",
    "Set nvidia_driver_repository or nvidia_toolkit_repository",
)
UPDATES = Precondition(
    lambda settings, _cluster: update_policy.of(settings.of("gpu_node_pool")).is_on,
    "no updates are asked for",
    "Set gpu_node_pool_os_updates",
)
RUNTIMES = Precondition(
    lambda settings, _cluster: runtimes.are_enabled(settings),
    "gpu_runtime is switched off",
    "Set gpu_runtime_enabled to true",
)
# The chart's address, the release's name and the timeout ask for nothing by themselves.
RELEASE = "version values dra time_slicing_replicas mig_strategy dcgm_exporter registry image_pull_secret"

TABLE = (
    _row("gpu_operator", f"{RELEASE} mig_config", CLUSTER),
    # A MIG layout is a label of the Node, which an Operator of the user's follows too.
    _row("gpu_operator", RELEASE, _enabled("gpu_operator")),
    Row("gpu_operator", ("baremetal_gpu_kube_context",), CLUSTER),
    _row("nvidia_containerd", "executable config restart set_as_default enable_cri", _enabled("nvidia_containerd")),
    _row("gpu_runtime", "restart set_as_default", RUNTIMES),
    _row("gpu_maintenance", "timezone", WINDOWS),
    _row("gpu_maintenance", "interruptible ownership_label eviction_timeout", CLUSTER),
    _row("gpu_node_pool", "update_also", UPDATES),
    _row("nvidia_driver", "username password", MIRROR),
    _row("nvidia_toolkit", "username password", MIRROR),
)


def check(settings: Settings, roles: Collection[str], has_cluster: bool) -> list[Finding]:
    """Name each such variable of these roles once, under the first thing that it lacks. No value is quoted."""
    lacking: dict[str, Precondition] = {}
    for role, variables, needs in TABLE:
        if role in roles and not needs.holds(settings, has_cluster):
            for name in variables:
                if settings[name] != VARIABLES[name].default:
                    lacking.setdefault(name, needs)
    return [
        _finding([name for name in lacking if lacking[name] is needs], needs)
        for needs in dict.fromkeys(lacking.values())
    ]


def _finding(names: list[str], needs: Precondition) -> Finding:
    verb, pronoun = ("is", "it") if len(names) == 1 else ("are", "them")
    evidence = f"{some(names, len(names))} {verb} set, but {needs.otherwise}."
    return finding("setting_without_effect", evidence, remedy=f"{needs.remedy}, or remove {pronoun}.")
