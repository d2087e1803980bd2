"""Stand-in for longhorn-manager, after handlePod and syncInstanceManagerPDB in its instance_manager_controller.go.

Each node has an instance manager: a bare pod that never ends, with a budget that allows no eviction. The budget goes
only once the node is cordoned and its volumes are detached, and the pod comes back only once the node is uncordoned.
One process serves all nodes. It stores nothing: a volume is attached wherever a pod with VOLUME_LABEL is.
"""

from __future__ import annotations

import hashlib
import time
from typing import Any

from .operator.api import Api, owned_by

NAMESPACE = "longhorn-system"
VOLUME_LABEL = "lab/longhorn-volume"
MANAGERS = f"/apis/longhorn.io/v1beta2/namespaces/{NAMESPACE}/instancemanagers"
BUDGETS = f"/apis/policy/v1/namespaces/{NAMESPACE}/poddisruptionbudgets"
PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
ENDED = ("Succeeded", "Failed")


def labels(node: str) -> dict[str, str]:
    return {
        "longhorn.io/managed-by": "longhorn-manager",
        "longhorn.io/component": "instance-manager",
        "longhorn.io/instance-manager-type": "aio",
        "longhorn.io/data-engine": "v1",
        "longhorn.io/node": node,
    }


def new_manager(name: str, node: str) -> dict[str, Any]:
    kind = {"apiVersion": "longhorn.io/v1beta2", "kind": "InstanceManager"}
    return {**kind, "metadata": {"name": name}, "spec": {"nodeID": node, "type": "aio"}}


def new_pod(manager: dict[str, Any]) -> dict[str, Any]:
    name, node = manager["metadata"]["name"], manager["spec"]["nodeID"]
    container = {"name": "instance-manager", "image": "lab.invalid/pod:1", "imagePullPolicy": "Never"}
    return {
        "metadata": {"name": name, "labels": labels(node), "ownerReferences": owned_by(manager)},
        "spec": {
            "nodeName": node,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "containers": [container],
        },
    }


def new_budget(name: str, node: str) -> dict[str, Any]:
    return {"metadata": {"name": name}, "spec": {"minAvailable": 1, "selector": {"matchLabels": labels(node)}}}


def by_name(api: Api, path: str) -> dict[str, Any]:
    return {each["metadata"]["name"]: each for each in api.get(path)["items"]}


def reconcile(api: Api) -> None:
    managers, pods, budgets = (by_name(api, path) for path in (MANAGERS, PODS, BUDGETS))
    users = api.get(f"/api/v1/pods?labelSelector={VOLUME_LABEL}")["items"]
    attached = {pod["spec"].get("nodeName") for pod in users if pod["status"]["phase"] not in ENDED}
    for node, found in by_name(api, "/api/v1/nodes").items():
        name = f"instance-manager-{hashlib.sha256(node.encode()).hexdigest()[:32]}"
        manager = managers.get(name) or api.create(MANAGERS, new_manager(name, node))
        cordoned = found["spec"].get("unschedulable")
        phase = pods[name]["status"]["phase"] if name in pods else None
        if phase in ENDED:
            api.delete(f"{PODS}/{name}")
        elif not phase and not cordoned:
            api.create(PODS, new_pod(manager))
        elif phase == "Running" and not cordoned and name not in budgets:
            api.create(BUDGETS, new_budget(name, node))
        elif phase == "Running" and cordoned and name in budgets and node not in attached:
            api.delete(f"{BUDGETS}/{name}")


def main() -> None:
    api = Api()
    while True:
        try:
            reconcile(api)
        except OSError as error:
            print(error, flush=True)
        time.sleep(2)


if __name__ == "__main__":
    main()
