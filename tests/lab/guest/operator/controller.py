"""Stand-in for the Operator's controller: turns NFD's labels into deploy labels, and reports ClusterPolicy status."""

from __future__ import annotations

import os
import time
from typing import Any

from .api import Api, owned_by

POLICY = "/apis/nvidia.com/v1/clusterpolicies/cluster-policy"
NFD_LABEL = "feature.node.kubernetes.io/pci-10de.present"
OPERANDS = [
    "container-toolkit",
    "dcgm",
    "dcgm-exporter",
    "device-plugin",
    "driver",
    "gpu-feature-discovery",
    "node-status-exporter",
    "operator-validator",
]


def label_changes(labels: dict[str, str]) -> dict[str, str | None]:
    if labels.get(NFD_LABEL) != "true":
        return {}
    off = labels.get("nvidia.com/gpu.deploy.operands") == "false"
    deploy = [f"nvidia.com/gpu.deploy.{operand}" for operand in OPERANDS]
    wanted = {name: None if off else labels.get(name, "true") for name in deploy} | {"nvidia.com/gpu.present": "true"}
    if "nvidia.com/mig.config" in labels:  # The MIG manager's side of the handshake; no GPU is partitioned.
        wanted["nvidia.com/mig.config.state"] = "success"
    return {name: value for name, value in wanted.items() if labels.get(name) != value}


def status(nodes: list[dict[str, Any]], daemon_sets: list[dict[str, Any]]) -> dict[str, Any]:
    counts = [each["status"] for each in daemon_sets]
    if not any(NFD_LABEL in node["metadata"]["labels"] for node in nodes):
        ready, reasons = True, ("NFDLabelsMissing", "Ready")  # Yes: ready, with no GPU node at all.
    elif all(count["numberReady"] == count["desiredNumberScheduled"] for count in counts):
        ready, reasons = True, ("Reconciled", "Ready")
    else:
        ready, reasons = False, ("Error", "OperandNotReady")
    conditions = [
        {"type": "Ready", "status": str(ready), "reason": reasons[0]},
        {"type": "Error", "status": str(not ready), "reason": reasons[1]},
    ]
    return {"state": "ready" if ready else "notReady", "namespace": os.environ["NAMESPACE"], "conditions": conditions}


def reconcile(api: Api) -> None:
    policy, path = api.get(POLICY), f"/apis/apps/v1/namespaces/{os.environ['NAMESPACE']}/daemonsets"
    daemon_sets = api.get(path)["items"]
    for each in daemon_sets:  # The real controller makes the operands, and so the policy owns them.
        labels = each["spec"]["template"]["metadata"]["labels"]
        if labels.get("app.kubernetes.io/managed-by") == "gpu-operator" and "ownerReferences" not in each["metadata"]:
            api.patch(f"{path}/{each['metadata']['name']}", {"metadata": {"ownerReferences": owned_by(policy)}})
    nodes = api.get("/api/v1/nodes")["items"]
    for node in nodes:
        if changes := label_changes(node["metadata"]["labels"]):
            api.patch(f"/api/v1/nodes/{node['metadata']['name']}", {"metadata": {"labels": changes}})
    now = status(nodes, daemon_sets)
    if policy.get("status") != now:
        api.patch(f"{POLICY}/status", {"status": now})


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
