"""Stand-in for the CUDA and plugin stages of the Operator's validator, after cmd/nvidia-validator of v26.7.0.

It is as patient as the real one, but polls every second instead of every five.
"""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path
from typing import Any

from .api import Api, owned_by
from .controller import POLICY

STATUS_FILES = Path("/run/nvidia/validations")
CUDA_POD = "nvidia-cuda-validator"
POD_SECONDS = 300
DISCOVERY_SECONDS = 150


def say(message: str) -> None:
    print(f'time="{time.strftime("%FT%TZ", time.gmtime())}" level=info msg="{message}"', flush=True)


def cuda_pod(policy: dict[str, Any], node: str) -> dict[str, Any]:
    """No DaemonSet owns it and no scheduler places it, so neither a cordon nor a deploy label keeps it away."""
    shell = {"image": "lab.invalid/pod:1", "imagePullPolicy": "Never", "command": ["sh", "-c"]}
    workload = {
        "name": "cuda-validation",
        "args": ["/usr/lib/lab/guest/bin/run vector_add"],
        "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}],
        "securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}},
    }
    return {
        "metadata": {"generateName": f"{CUDA_POD}-", "labels": {"app": CUDA_POD}, "ownerReferences": owned_by(policy)},
        "spec": {
            "nodeName": node,
            "restartPolicy": "OnFailure",
            "runtimeClassName": policy["spec"]["operator"]["runtimeClass"],
            "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}],
            "initContainers": [shell | workload],
            "containers": [shell | {"name": CUDA_POD, "args": ["echo cuda workload validation is successful"]}],
            # These two only save time.
            "hostNetwork": True,
            "automountServiceAccountToken": False,
        },
    }


def validate_cuda(api: Api, node: str) -> None:
    pods = f"/api/v1/namespaces/{os.environ['NAMESPACE']}/pods"
    for earlier in api.get(f"{pods}?labelSelector=app={CUDA_POD}&fieldSelector=spec.nodeName={node}")["items"][:1]:
        api.delete(f"{pods}/{earlier['metadata']['name']}?gracePeriodSeconds=0")
    name = api.create(pods, cuda_pod(api.get(POLICY), node))["metadata"]["name"]
    for _ in range(POD_SECONDS):
        try:
            phase = api.get(f"{pods}/{name}")["status"]["phase"]
        except OSError as error:
            raise SystemExit(f"failed to get pod {name}, err {error}") from None
        if phase == "Succeeded":
            say(f"pod {name} have run successfully")
            return
        say(f"pod {name} is curently in {phase} phase")  # Upstream's spelling. The cause is only in that pod's log.
        time.sleep(1)
    raise SystemExit(f"gave up waiting for pod {name} to be available")


def validate_plugin(api: Api, node: str) -> None:
    """One device of any kind is enough."""
    for retry in range(1, DISCOVERY_SECONDS + 1):
        capacity = api.get(f"/api/v1/nodes/{node}")["status"]["capacity"]
        if any(name.startswith(("nvidia.com/gpu", "nvidia.com/mig-")) and capacity[name] != "0" for name in capacity):
            return
        say(f"GPU resources are not yet discovered by the node, retry: {retry}")
        time.sleep(1)
    raise SystemExit("GPU resources are not discovered by the node")


STAGES = {"cuda": (validate_cuda, "cuda workload"), "plugin": (validate_plugin, "plugin installation")}


def main(stage: str) -> None:
    status_file = STATUS_FILES / f"{stage}-ready"
    status_file.unlink(missing_ok=True)
    validate, subject = STAGES[stage]
    try:
        validate(Api(), os.environ["NODE_NAME"])
    except (OSError, SystemExit) as error:
        say(f"Error: error validating {subject}: {error}")
        sys.exit(1)
    status_file.touch()


if __name__ == "__main__":
    main(sys.argv[1])
