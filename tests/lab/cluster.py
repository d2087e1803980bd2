"""A real Kubernetes control plane in the lab, and real kubelets on its hosts."""

from __future__ import annotations

import base64
import json
import os
import secrets
from typing import Any

from . import tools
from .containerd import POD_IMAGE
from .engine import docker
from .host import GUEST, Host
from .lab import Lab
from .shell import LAB, run, wait_for

PROGRAMS = "/opt/kubernetes/bin"
PKI = "/etc/kubernetes"
CHART_VERSIONS = ("v26.3.3", "v26.7.0")
KUBELET_CONFIG = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"x509": {"clientCAFile": f"{PKI}/api-client.crt"}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "systemd",
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "nodeStatusUpdateFrequency": "2s",
}


class Cluster:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self._programs = tools.kubernetes_programs()
        self._mount = f"--volume={self._programs.parent}:/opt/kubernetes:ro"
        self.path = f"{self._programs}:{os.environ['PATH']}"
        """A PATH with Helm and kubectl on it."""
        self.kubeconfig = lab.folder / f"kubeconfig-{secrets.token_hex(2)}"
        self.control_plane = lab.add_host("control-plane", "none", with_containerd=False, mounts=[self._mount])
        self.server = f"https://{self.control_plane.address}:6443"
        self._start_control_plane()
        self._publish_charts()

    def add_node(self, name: str, profile: str = "h100", *, nouveau: bool = True) -> Host:
        """Boot a host that has no NVIDIA software, and join it under a Node name that is not its inventory name."""
        host = self.lab.add_host(name, profile, nouveau=nouveau, mounts=[self._mount])
        pods = {"type": "host-local", "subnet": f"10.244.{host.address.rpartition('.')[2]}.0/24"}
        arguments = f"--config={PKI}/kubelet.json --kubeconfig={PKI}/kubeconfig --hostname-override={node_name(host)}"
        host.write(
            {
                "/etc/lab/api-server": self.server,
                "/etc/cni/net.d/lab.conf": json.dumps(
                    {"cniVersion": "1.0.0", "name": "lab", "type": "ptp", "ipam": pods}
                ),
                f"{PKI}/kubeconfig": self.kubeconfig.read_text(),
                f"{PKI}/api-client.crt": self.control_plane.sh(f"cat {PKI}/api-client.crt"),
                f"{PKI}/kubelet.json": json.dumps(KUBELET_CONFIG),
                **_unit("kubelet", f"{PROGRAMS}/kubelet {arguments} --node-ip={host.address}"),
            }
        )
        host.sh(f"{GUEST}/run pod_image {POD_IMAGE} | ctr -n k8s.io images import -; systemctl enable --now kubelet")
        ready = ("wait", "--for=condition=Ready", "--timeout=5s", "node", node_name(host))
        wait_for(f"{name} to join", lambda: self.succeeds(*ready))
        return host

    def variables(self) -> dict[str, str]:
        return {
            "baremetal_gpu_kubeconfig": str(self.kubeconfig),
            "gpu_operator_repository": f"{self.lab.mirror_url}/charts",
        }

    def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        return run(self._programs / "kubectl", *self._options(), *arguments, stdin=stdin).stdout

    def succeeds(self, *arguments: str) -> bool:
        return run(self._programs / "kubectl", *self._options(), *arguments, check=False).returncode == 0

    def get(self, *arguments: str) -> Any:
        return json.loads(self.kubectl("get", "--output=json", *arguments))

    def helm(self, *arguments: str) -> str:
        return run(self._programs / "helm", f"--kubeconfig={self.kubeconfig}", *arguments).stdout

    def start_pod(
        self, name: str, script: str, *, gpus: int = 0, env: dict[str, str] | None = None, **spec: Any
    ) -> None:
        container = {
            "name": "main",
            "image": POD_IMAGE,
            "imagePullPolicy": "Never",
            "command": ["sh", "-c", script],
            "env": [{"name": key, "value": value} for key, value in (env or {}).items()],
            "resources": {"limits": {"nvidia.com/gpu": gpus} if gpus else {}},
        }
        spec = {"containers": [container], "restartPolicy": "Never", "terminationGracePeriodSeconds": 1, **spec}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
        self.kubectl("create", "--filename=-", stdin=json.dumps(pod))

    def wait_for_pod(self, name: str, phase: str) -> None:
        self.kubectl("wait", f"--for=jsonpath={{.status.phase}}={phase}", "--timeout=120s", "pod", name)

    def _options(self) -> list[str]:
        return [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.lab.folder}/kubectl-cache"]

    def _start_control_plane(self) -> None:
        host, token = self.control_plane, secrets.token_hex(16)
        api_server = [
            f"{PROGRAMS}/kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address={host.address}",
            f"--cert-dir={PKI} --token-auth-file={PKI}/tokens.csv --authorization-mode=RBAC --allow-privileged",
            f"--service-account-issuer=lab --service-account-key-file={PKI}/api-client.key",
            f"--service-account-signing-key-file={PKI}/api-client.key --service-cluster-ip-range=10.96.0.0/24",
            f"--kubelet-client-certificate={PKI}/api-client.crt --kubelet-client-key={PKI}/api-client.key",
            "--kubelet-preferred-address-types=InternalIP",
        ]
        client = f"--kubeconfig={PKI}/kubeconfig --leader-elect=false --secure-port=0"
        keys = f"--root-ca-file={PKI}/apiserver.crt --service-account-private-key-file={PKI}/api-client.key"
        host.write(
            {
                f"{PKI}/tokens.csv": f"{token},admin,admin,system:masters\n",
                **_unit("etcd", "/usr/bin/etcd --data-dir=/run/etcd --log-level=error"),
                **_unit("kube-apiserver", " ".join(api_server)),
                **_unit("kube-scheduler", f"{PROGRAMS}/kube-scheduler {client}"),
                **_unit("kube-controller-manager", f"{PROGRAMS}/kube-controller-manager {client} {keys}"),
            }
        )
        host.sh(
            f"cd {PKI}; openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=api -keyout api-client.key "
            "-out api-client.crt; systemctl daemon-reload; systemctl start etcd kube-apiserver"
        )
        wait_for("the API server's certificate", lambda: host.succeeds(f"test -s {PKI}/apiserver.key"))
        self.kubeconfig.write_text(_kubeconfig(self.server, host.sh(f"cat {PKI}/apiserver.crt"), token))
        self.kubeconfig.chmod(0o600)
        wait_for("the API server", lambda: self.succeeds("get", "--raw=/readyz"))
        host.write({f"{PKI}/kubeconfig": self.kubeconfig.read_text()})
        host.sh("systemctl start kube-scheduler kube-controller-manager")

    def _publish_charts(self) -> None:
        charts = self.lab.folder / "charts"
        for version in CHART_VERSIONS:
            self.helm("package", str(LAB / "chart"), f"--version={version}", f"--destination={charts}")
        self.helm("repo", "index", str(charts))
        docker("cp", charts, f"{self.lab.mirror}:/srv/mirror/")


def node_name(host: Host) -> str:
    return f"{host.name}.lab"


def _unit(name: str, command: str) -> dict[str, str]:
    unit = f"[Unit]\nAfter=containerd.service\n[Service]\nExecStart={command}\nRestart=always\nRestartSec=1\n"
    return {f"/etc/systemd/system/{name}.service": f"{unit}[Install]\nWantedBy=multi-user.target\n"}


def _kubeconfig(server: str, authority: str, token: str) -> str:
    cluster = {"server": server, "certificate-authority-data": base64.b64encode(authority.encode()).decode()}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "admin"}}],
            "current-context": "lab",
        }
    )
