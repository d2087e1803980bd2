"""Stand-in for the Operator's controller under a GPUCluster, and for the chart's hook that removes one.

After controllers/gpucluster_controller.go and nodelabeling_controller.go of v26.7.0.
"""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from urllib.error import HTTPError

from .api import Api
from .controller import NFD_LABEL

RESOURCE = "/apis/nvidia.com/v1alpha1/gpuclusters/gpu-cluster"
OPERANDS = ("driver", "dra-driver", "dra-validator", "dcgm-dra", "dcgm-exporter-dra")
CLAIMANTS = ("nvidia-dra-validator", "nvidia-dcgm-exporter-dra")
REQUEST = {"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com", "adminAccess": True}}
TEMPLATE = {"metadata": {"name": "admin-gpu"}, "spec": {"spec": {"devices": {"requests": [REQUEST]}}}}


def label_changes(labels: dict[str, str]) -> dict[str, str]:
    """The operands label has no effect here."""
    wanted = ["nvidia.com/gpu.present", *(f"nvidia.com/gpu.deploy.{each}" for each in OPERANDS)]
    return {name: "true" for name in wanted if not labels.get(name)} if labels.get(NFD_LABEL) == "true" else {}


def reconcile(api: Api, namespace: str) -> None:
    templates = f"/apis/resource.k8s.io/v1/namespaces/{namespace}/resourceclaimtemplates"
    if not api.get(templates)["items"]:
        labels = {"resource.kubernetes.io/admin-access": "true"}
        api.patch(f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": labels}})
        api.create(templates, TEMPLATE)
        api.patch(f"{RESOURCE}/status", {"status": {"namespace": namespace}})
    for node in api.get("/api/v1/nodes")["items"]:
        if changes := label_changes(node["metadata"]["labels"]):
            api.patch(f"/api/v1/nodes/{node['metadata']['name']}", {"metadata": {"labels": changes}})


def clean_up(api: Api, namespace: str) -> None:
    """The pods with claims go while the kubelet plugin still runs."""
    daemon_sets = f"/apis/apps/v1/namespaces/{namespace}/daemonsets"
    while left := [each for each in api.get(daemon_sets)["items"] if each["metadata"]["name"] in CLAIMANTS]:
        for each in left:
            with suppress(HTTPError):
                api.delete(f"{daemon_sets}/{each['metadata']['name']}?propagationPolicy=Foreground")
        time.sleep(1)
    with suppress(HTTPError):
        api.delete(RESOURCE)


def main(arguments: list[str]) -> None:
    api, namespace = Api(), os.environ["NAMESPACE"]
    if arguments == ["clean-up"]:
        clean_up(api, namespace)
        return
    while True:
        try:
            reconcile(api, namespace)
        except OSError as error:
            print(error, flush=True)
        time.sleep(2)


if __name__ == "__main__":
    main(sys.argv[1:])
