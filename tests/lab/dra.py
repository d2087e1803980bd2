"""DRA in the lab's cluster: NVIDIA's driver as its own chart installs it, and pods with claims."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import manifests
from .cluster import Cluster, node_name
from .host import GUEST, Host

NAME = "dra-driver-nvidia-gpu"
DRIVER, LABEL = "gpu.nvidia.com", "nvidia.com/dra-kubelet-plugin"
API = "resource.k8s.io/v1"
# The pod image has no gRPC or TLS library, so the program runs in the host's root.
PLUGIN = f"""\
account=/var/run/secrets/kubernetes.io/serviceaccount
export TOKEN="$(cat $account/token)" AUTHORITY="$(cat $account/ca.crt)"
printf '#!/bin/sh\\nexec chroot /host {GUEST}/run operator.dra_plugin' >/bin/gpu-kubelet-plugin
chmod +x /bin/gpu-kubelet-plugin
gpu-kubelet-plugin -v 4
"""


def start_driver(cluster: Cluster, hosts: Sequence[Host]) -> None:
    """Run it on these hosts in place of the Operator's device plugin. Its pods wait there for NVIDIA's driver.

    After deployments/helm/dra-driver-nvidia-gpu, placed by the label that NVIDIA's guide uses.
    """
    for host in hosts:
        cluster.kubectl(
            "label",
            "--overwrite",
            "node",
            node_name(host),
            f"{LABEL}=true",
            "nvidia.com/gpu.deploy.device-plugin=false",
        )
    cluster.kubectl("create", "serviceaccount", NAME)
    cluster.kubectl(
        "create", "clusterrolebinding", NAME, "--clusterrole=cluster-admin", f"--serviceaccount=default:{NAME}"
    )
    selector = {"cel": {"expression": f"device.driver == '{DRIVER}' && device.attributes['{DRIVER}'].type == 'gpu'"}}
    cluster.create(_object("DeviceClass", DRIVER, {"selectors": [selector]}))
    spec = manifests.pod_spec(PLUGIN)
    plugin = spec["containers"][0]
    plugin["name"], plugin["volumeMounts"] = "gpus", [{"name": "host", "mountPath": "/host"}]
    plugin["env"] = [{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}]
    wait = ["sh", "-c", "until chroot /host nvidia-smi >/dev/null; do sleep 2; done"]
    spec |= {
        "initContainers": [plugin | {"name": "init-container", "command": wait}],
        "volumes": [{"name": "host", "hostPath": {"path": "/"}}],
        "serviceAccountName": NAME,
        "hostNetwork": True,
        "nodeSelector": {LABEL: "true"},
    }
    cluster.create(manifests.workload("DaemonSet", f"{NAME}-kubelet-plugin", spec, {"app.kubernetes.io/name": NAME}))


def start_pod(cluster: Cluster, name: str, script: str, *, template: bool = False, admin_access: bool = False) -> None:
    """Create a pod with a claim on one GPU, which has the pod's name or comes from a template of that name."""
    if admin_access:
        cluster.kubectl("label", "--overwrite", "namespace", "default", "resource.kubernetes.io/admin-access=true")
    exactly = {"deviceClassName": DRIVER, **({"adminAccess": True} if admin_access else {})}
    claim = {"devices": {"requests": [{"name": "gpu", "exactly": exactly}]}}
    kind = "ResourceClaimTemplate" if template else "ResourceClaim"
    cluster.create(_object(kind, name, {"spec": claim} if template else claim))
    spec = manifests.pod_spec(script)
    spec["containers"][0]["resources"] = {"claims": [{"name": "gpu"}]}
    spec["resourceClaims"] = [{"name": "gpu", f"r{kind[1:]}Name": name}]
    cluster.create(manifests.pod(name, {}, spec))


def devices(cluster: Cluster, host: Host) -> list[dict[str, Any]]:
    found = cluster.get("resourceslices", f"--field-selector=spec.nodeName={node_name(host)},spec.driver={DRIVER}")
    return [device for each in found["items"] for device in each["spec"].get("devices", [])]


def _object(kind: str, name: str, spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": API, "kind": kind, "metadata": {"name": name}, "spec": spec}
