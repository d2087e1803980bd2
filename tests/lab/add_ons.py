"""What a cluster that has been in use for a while runs beside its jobs."""

from __future__ import annotations

import json
from typing import Any

from . import manifests
from .cluster import PKI, Cluster, node_name
from .guest import longhorn
from .host import GUEST, Host
from .shell import wait_for

INSTANCE_MANAGERS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "instancemanagers.longhorn.io"},
    "spec": {
        "group": "longhorn.io",
        "scope": "Namespaced",
        "names": {"kind": "InstanceManager", "plural": "instancemanagers"},
        "versions": [
            {
                "name": "v1beta2",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}
WITH_VOLUME = {longhorn.VOLUME_LABEL: "true"}
"""The labels of a pod that keeps a Longhorn volume attached to its node."""
# As a real agent does, it waits for the driver and then keeps the GPU open. No kernel driver backs the lab's devices.
AGENT = """\
#!/usr/bin/python3
import os, signal, sys, time
while not os.path.exists(sys.argv[1]):
    time.sleep(1)
os.open(sys.argv[1], os.O_PATH)
signal.pause()
"""


def start_longhorn(cluster: Cluster) -> None:
    """Return once every node has its instance manager, and that its budget."""
    cluster.create(INSTANCE_MANAGERS)
    cluster.kubectl("create", "namespace", longhorn.NAMESPACE)
    token = json.loads(cluster.kubeconfig.read_text())["users"][0]["user"]["token"]
    cluster.control_plane.write({"/etc/lab/api-server": cluster.server})
    cluster.control_plane.sh(
        f'systemd-run --unit=longhorn-manager --setenv=TOKEN={token} --setenv=AUTHORITY="$(cat {PKI}/apiserver.crt)" '
        f"{GUEST}/run longhorn"
    )
    nodes = {node["metadata"]["name"] for node in cluster.get("nodes")["items"]}
    wait_for("Longhorn's budgets", lambda: guarded_by_longhorn(cluster) == nodes)


def guarded_by_longhorn(cluster: Cluster) -> set[str]:
    """Return the Nodes whose instance manager runs under its budget."""
    budgets = cluster.get("poddisruptionbudgets", f"--namespace={longhorn.NAMESPACE}")["items"]
    healthy = (each for each in budgets if each["status"]["currentHealthy"])
    return {each["spec"]["selector"]["matchLabels"]["longhorn.io/node"] for each in healthy}


def start_tolerant_deployment(cluster: Cluster, name: str, host: Host) -> None:
    """Like Calico's Typha it tolerates the cordon, and the successor of an evicted pod returns to the same node."""
    manifest = manifests.deployment(name, "sleep inf", node_name(host))
    manifest["spec"]["template"]["spec"]["tolerations"] = [{"operator": "Exists", "effect": "NoSchedule"}]
    _start(cluster, manifest)


def start_stateful_set(cluster: Cluster, name: str, host: Host) -> None:
    """Run one replica with a Longhorn volume, which only this host can take."""
    spec = manifests.pod_spec("sleep inf") | {"nodeSelector": {"kubernetes.io/hostname": node_name(host)}}
    _start(cluster, manifests.workload("StatefulSet", name, spec, WITH_VOLUME))


def start_agent_pods(cluster: Cluster, name: str) -> None:
    """Run a DaemonSet that asks for no GPU, and opens one through a mount of the host's /dev."""
    script = f'echo "$AGENT" >/bin/{name} && chmod +x /bin/{name} && exec {name} /host/dev/nvidia0'
    spec = manifests.pod_spec(script, env={"AGENT": AGENT})
    spec["containers"][0]["volumeMounts"] = [{"name": "dev", "mountPath": "/host/dev"}]
    spec["volumes"] = [{"name": "dev", "hostPath": {"path": "/dev"}}]
    _start(cluster, manifests.workload("DaemonSet", name, spec))


def start_agent_unit(host: Host, name: str) -> None:
    """Run the same agent as a service of the host, now and after each boot."""
    unit = f"[Service]\nExecStart=/usr/local/bin/{name} /dev/nvidia0\n[Install]\nWantedBy=multi-user.target\n"
    host.write({f"/usr/local/bin/{name}": AGENT, f"/etc/systemd/system/{name}.service": unit})
    host.sh(f"systemctl enable --now {name}")


def _start(cluster: Cluster, manifest: dict[str, Any]) -> None:
    cluster.create(manifest)
    cluster.kubectl("rollout", "status", "--timeout=120s", manifest["kind"], manifest["metadata"]["name"])
