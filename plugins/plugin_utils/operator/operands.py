"""The Operator's pods on a node, and where they are stuck."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from ...module_utils.basics.findings import quote
from ...module_utils.host.observation import Observation
from ..cluster import nodes
from ..cluster.api import Cluster
from .slices import Pool

Pod = dict[str, Any]

VALIDATOR, CUDA_TEST = "nvidia-operator-validator", "nvidia-cuda-validator"
DEVICE_PLUGIN, MIG_MANAGER = "nvidia-device-plugin-daemonset", "nvidia-mig-manager"
DRA_PLUGIN = "nvidia-dra-driver-kubelet-plugin"
APPS = (VALIDATOR, CUDA_TEST, DEVICE_PLUGIN, MIG_MANAGER, DRA_PLUGIN)
# These start with the validator's driver stage.
LOOKING_FOR_DRIVER = (VALIDATOR, DRA_PLUGIN)
CUDA_STAGE, PLUGIN_STAGE = "cuda-validation", "plugin-validation"
GAVE_UP_ON_HOST = "No pre-installed driver detected"
# The validator's own CUDA stage may take this long.
PATIENCE_SECONDS = 300
MANY_RESTARTS = 3
TEST_LINES = 3
# CUDA fails until an NVLink fabric has trained, and only hosts with this many GPUs have one.
FABRIC_GPUS, FABRIC_SECONDS = 4, 600
LOG_PREFIX = re.compile(r'^time="[^"]*" level=\w+ msg="?(.*?)"?$')


@dataclass(frozen=True)
class Stuck:
    pod: Pod
    container: str
    state: str
    last_words: str
    for_good: bool
    """False for a pod that may only be starting."""
    cuda_test: Stuck | None = None

    def describe(self) -> str:
        said = f", and logged {quote(self.last_words)}" if self.last_words else ""
        test = f"; its test pod {self.cuda_test.describe()}" if self.cuda_test else ""
        return f"{nodes.pod_name(self.pod)} is at {self.container} ({self.state}){said}{test}"


@dataclass
class Operands:
    """The pods of one node that bear on whether it is ready."""

    pods: list[Pod] = field(default_factory=list)
    uses_dra: bool = False
    """This and the rest are known only from `dra.observe`."""
    dra_plugin: Pod | None = None
    pool: Pool | None = None
    """What the plugin's slices list, if they may be read."""

    def of(self, app: str) -> Pod | None:
        return latest(pod for pod in self.pods if _app(pod) == app)


def latest(pods: Iterable[Pod]) -> Pod | None:
    """Return the pod that counts: one that is ending may be listed beside its successor."""
    return max(pods, key=lambda pod: (not _is_ending(pod), pod["metadata"]["creationTimestamp"]), default=None)


def by_node(cluster: Cluster, only: str = "") -> defaultdict[str, Operands]:
    """List them for the whole cluster, or for one node."""
    query = {"fieldSelector": f"spec.nodeName={only}"} if only else {}
    found: defaultdict[str, Operands] = defaultdict(Operands)
    for pod in cluster.items("/api/v1/pods", labelSelector=f"app in ({','.join(APPS)})", **query):
        if _app(pod) in APPS:
            found[pod["spec"].get("nodeName", "")].pods.append(pod)
    return found


def validators(cluster: Cluster) -> list[tuple[str, Pod]]:
    """Return each pod that looks for the driver, with its node's name."""
    found = cluster.items("/api/v1/pods", labelSelector=f"app in ({','.join(LOOKING_FOR_DRIVER)})")
    return [(pod["spec"].get("nodeName"), pod) for pod in found]


def is_cuda_test(pod: Pod) -> bool:
    return _app(pod) == CUDA_TEST


def is_unready_validator(pod: Pod) -> bool:
    stages = pod["status"].get("initContainerStatuses", [])
    return _app(pod) in LOOKING_FOR_DRIVER and not all(each["ready"] for each in stages)


def is_ready_since(pod: Pod, booted: float) -> bool:
    """The API keeps a pod's status through a reboot. The host's clock stamps both the boot and the containers."""
    containers = pod["status"].get("containerStatuses", [])
    unready = any((each["type"], each["status"]) == ("Ready", "False") for each in pod["status"].get("conditions", []))
    running = all(each["ready"] and _started(each) >= booted for each in containers)
    return bool(containers) and running and not unready and not _is_ending(pod)


def has_passed(validator: Pod, host: Observation, without_plugin: bool) -> bool:
    """Tell whether it has passed on this boot. Where no device plugin is to run, its last stage never can."""
    stage = _first_unready(validator)
    if without_plugin and stage and stage["name"] == PLUGIN_STAGE:
        return _began(validator, stage) >= host.system.booted
    # A clock that is stepped forward moves the boot past the containers' stamps; the host's own word still holds.
    return is_ready_since(validator, 0 if host.validated else host.system.booted)


def is_hopeless(found: Operands, host: Observation) -> bool:
    """Tell whether the validator keeps crashing on this boot, for longer than a start-up explains."""
    validator, booted = found.of(VALIDATOR), host.system.booted
    stage = _first_unready(validator) if validator else None
    if not validator or not stage or _is_ending(validator):
        return False
    settled = booted + (FABRIC_SECONDS if len(host.own_gpus) >= FABRIC_GPUS else 0)
    # The test pod is made anew for each attempt. The validator's own restart counts go on from boot to boot.
    test = _cuda_test(found, booted)
    if test and (attempt := _first_unready(test)) and _keeps_crashing(attempt, settled):
        return True
    return _keeps_crashing(stage, max(settled, max(booted, _began(validator, stage)) + PATIENCE_SECONDS))


def last_crash(found: Operands) -> float:
    pods = filter(None, (found.of(VALIDATOR), found.of(CUDA_TEST)))
    return max((_crashed(status) for pod in pods for status in _statuses(pod)), default=0)


def stuck_validator(cluster: Cluster, found: Operands, booted: float) -> Stuck | None:
    """The CUDA stage only logs that it waits; the cause is in the log of the pod that it starts."""
    validator = found.of(VALIDATOR)
    stage = stuck(cluster, validator, booted) if validator else None
    test = _cuda_test(found, booted)
    if stage and test and (cause := stuck(cluster, test, booted)):
        return replace(stage, for_good=stage.for_good or cause.for_good, cuda_test=cause)
    return stage


def first_stuck(cluster: Cluster, pods: Iterable[Pod], booted: float = 0) -> Stuck | None:
    # The other operands wait for the validator, and those that offer the GPUs matter most.
    ordered = sorted(pods, key=lambda pod: (VALIDATOR not in pod["metadata"]["name"], _app(pod) not in APPS))
    return next(filter(None, (stuck(cluster, pod, booted) for pod in ordered)), None)


def stuck(cluster: Cluster, pod: Pod, booted: float = 0) -> Stuck | None:
    status = _first_unready(pod)
    if not status:
        return None
    state = ", ".join(detail.get("reason", name) for name, detail in status["state"].items())
    log = cluster.log(nodes.pod_path(pod), status["name"])
    lines = [line for line in log.splitlines() if any(map(str.isalnum, line))]  # nvidia-smi ends with a table's border.
    # Until the container has started on this boot, the log is that of the last.
    verdicts = [line for line in lines if GAVE_UP_ON_HOST in line and _started(status) >= booted]
    crashes = status["restartCount"] > 1 and _crashed(status) > booted
    overdue = time.time() - max(booted, _began(pod, status)) > PATIENCE_SECONDS
    # The test program's error comes before its buffered output.
    last = (verdicts or lines)[-(TEST_LINES if is_cuda_test(pod) else 1) :]
    last_words = " ".join(LOG_PREFIX.sub(r"\1", line) for line in last)
    return Stuck(pod, status["name"], state, last_words, bool(verdicts) or crashes or overdue)


def admitted(pod: Pod) -> float:
    """When the kubelet took the pod on."""
    return _seconds(pod["status"].get("startTime") or pod["metadata"]["creationTimestamp"])


def created(pod: Pod) -> float:
    return _seconds(pod["metadata"]["creationTimestamp"])


def has_run_for(pod: Pod, seconds: int) -> bool:
    return all(time.time() - _started(each) > seconds for each in pod["status"].get("containerStatuses", []))


def settings(pod: Pod) -> dict[str, str]:
    containers = pod["spec"].get("initContainers", []) + pod["spec"].get("containers", [])
    return {each["name"]: each.get("value", "") for container in containers for each in container.get("env", [])}


def _cuda_test(found: Operands, booted: float) -> Pod | None:
    """Return the pod that the validator is waiting for. That of an earlier boot or validator may still be there."""
    validator, test = found.of(VALIDATOR), found.of(CUDA_TEST)
    stage = _first_unready(validator) if validator else None
    if not validator or not test or not stage or stage["name"] != CUDA_STAGE:
        return None
    return test if admitted(test) >= max(booted, _began(validator, stage)) else None


def _app(pod: Pod) -> str:
    return str(pod["metadata"].get("labels", {}).get("app", ""))


def _is_ending(pod: Pod) -> bool:
    return "deletionTimestamp" in pod["metadata"] or pod["status"].get("phase") == "Failed"


def _statuses(pod: Pod) -> list[dict[str, Any]]:
    return [*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])]


def _first_unready(pod: Pod) -> dict[str, Any] | None:
    unready = (each for each in _statuses(pod) if not each["ready"])
    return None if pod["status"].get("phase") == "Succeeded" else next(unready, None)


def _began(pod: Pod, stage: dict[str, Any]) -> float:
    """When the stages before this one had passed."""
    statuses = _statuses(pod)
    ends = (each.get("state", {}).get("terminated", {}).get("finishedAt") for each in statuses[: statuses.index(stage)])
    return max([admitted(pod), *map(_seconds, ends)])


def _started(status: dict[str, Any]) -> float:
    return _seconds(status["state"].get("running", {}).get("startedAt"))


def _crashed(status: dict[str, Any]) -> float:
    """When it last failed, or 0. One that a reboot cut off did not fail: the runtime gives its reason as unknown."""
    ends = (status.get(key, {}).get("terminated", {}) for key in ("state", "lastState"))
    failures = (each for each in ends if each.get("exitCode") and "Unknown" not in each.get("reason", ""))
    return max((_seconds(each.get("finishedAt")) for each in failures), default=0)


def _keeps_crashing(status: dict[str, Any], after: float) -> bool:
    # An attempt that is under way may succeed, and its log does not hold the cause yet.
    return bool(
        status["restartCount"] >= MANY_RESTARTS and _crashed(status) > after and "running" not in status["state"]
    )


def _seconds(stamp: str | None) -> float:
    return datetime.fromisoformat(stamp).timestamp() if stamp else 0
