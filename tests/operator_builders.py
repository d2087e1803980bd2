"""A node and the Operator's pods on it, shaped as a kubelet reports them, for unit tests to vary."""

from dataclasses import replace

from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.operation import (
    RECONFIGURE,
    Operation,
)
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.api import timestamp
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.nodes import Node
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator import diagnosis, dra, operands, readiness, service
from builders import H100, boot_id, gpus, observation
from model.api import merged

BOOT = 1_800_000_000
STAGES = ["driver-validation", "toolkit-validation", "cuda-validation", "plugin-validation"]
GPU, SLICE = "nvidia.com/gpu", "nvidia.com/mig-1g.10gb"
LAYOUT, STATE, DEPLOY = "nvidia.com/mig.config", "nvidia.com/mig.config.state", "nvidia.com/gpu.deploy."
WAITING = 'time="2026-01-01T00:00:00Z" level=info msg="pod nvidia-cuda-validator-x is curently in Pending phase"\n'
CUDA_ERROR = "Failed to allocate device vector A (error code unknown error)!\n[Vector addition of 50000 elements]\n"
OPERATION = Operation("id", RECONFIGURE, "a new driver", boot_id(1))


def host(count=8, booted=BOOT, excluded=0):
    seen = observation([replace(gpu, excluded=at < excluded) for at, gpu in enumerate(gpus(*[H100] * count))])
    return replace(seen, system=replace(seen.system, booted=booted))


def running(name, at, ready=True, restarts=0):
    return {"name": name, "ready": ready, "restartCount": restarts, "state": {"running": {"startedAt": timestamp(at)}}}


def crashing(name, at, restarts, reason="Error"):
    ended = {"terminated": {"exitCode": 1, "reason": reason, "finishedAt": timestamp(at)}}
    state = {"waiting": {"reason": "CrashLoopBackOff"}}
    return {"name": name, "ready": False, "restartCount": restarts, "state": state, "lastState": ended}


def pod(app, stages=(), main=None, created=BOOT - 10**6, env=()):
    main = main or {"name": app, "ready": False, "restartCount": 0, "state": {"waiting": {"reason": "PodInitializing"}}}
    return {
        "metadata": {
            "name": f"{app}-x",
            "namespace": "ns",
            "labels": {"app": app},
            "creationTimestamp": timestamp(created),
        },
        "spec": {"nodeName": "n1", "containers": [{"env": [{"name": name, "value": value} for name, value in env]}]},
        "status": {"initContainerStatuses": list(stages), "containerStatuses": [main]},
    }


def validator(stage=None, at=BOOT + 30, **more):
    """One that has passed at that time, or has then come as far as `stage`."""
    done = {"ready": True, "restartCount": 7, "state": {"terminated": {"exitCode": 0, "finishedAt": timestamp(at)}}}
    passed = [{"name": name, **done} for name in STAGES[: STAGES.index(stage["name"]) if stage else None]]
    main = None if stage else running(operands.VALIDATOR, at)
    return pod(operands.VALIDATOR, [*passed, *filter(None, [stage])], main, **more)


def operand(app, **more):
    return pod(app, main=running(app, BOOT + 20), **more)


def cuda_fails(restarts=3, at=BOOT + 90):
    test = pod(operands.CUDA_TEST, [crashing("cuda-validation", at, restarts)], created=BOOT + 31)
    return [validator(running("cuda-validation", BOOT + 30, ready=False)), test]


class OneNode:
    """A cluster with a Ready node, and the Operator's pods on it."""

    def __init__(self, allocatable, pods=None, labels=None, capacity=None):
        self.pods, self.deleted, self.logs_read = [validator()] if pods is None else pods, [], 0
        self.logs = {f"{operands.VALIDATOR}-x": WAITING, f"{operands.CUDA_TEST}-x": CUDA_ERROR}
        status = {
            "nodeInfo": {"systemUUID": "uuid", "bootID": boot_id(1)},
            "conditions": [{"type": "Ready", "status": "True"}],
            "allocatable": {name: str(count) for name, count in allocatable.items()},
            "capacity": {name: str(count) for name, count in (capacity or allocatable).items()},
        }
        self.node = Node({"metadata": {"name": "n1", "labels": labels or {}}, "spec": {}, "status": status})

    def items(self, path, **query):
        return [self.node.raw] if path.endswith("nodes") else self.pods

    def log(self, pod_path, container):
        self.logs_read += 1
        return self.logs.get(pod_path.rpartition("/")[2], "")

    def patch(self, path, change):
        self.node = Node(merged(self.node.raw, change))
        return self.node.raw

    def delete(self, path):
        self.deleted.append(path)

    def site(self, seen=None):
        return readiness.await_gpus(self, {"a": seen or host()}, "ns", timeout=0).get("a")

    def doctor(self, seen=None):
        return [
            each.code
            for each in diagnosis.symptoms(self, self.node, seen or host(), dra.observe(self, [self.node])["n1"])
        ]

    def noted(self, seen=None, **more):
        return replace(service.note(self, self.node, OPERATION, seen or host()), rebooted=True, **more)

    def judge(self, operation, seen=None):
        return service.judge(self, self.node, seen or host(), operation)
