"""A real Kubernetes control plane in the lab, and real kubelets on its hosts."""

from __future__ import annotations

import base64
import json
import os
import secrets
from pathlib import Path
from typing import Any

from . import audit, conditioner, distributions, manifests, tools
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
    def __init__(self, lab: Lab, one_node: str | None = None, name: str = "control-plane") -> None:
        """With a profile as `one_node`, the control plane's host has those GPUs and is a Node too."""
        self.lab = lab
        self._programs = tools.kubernetes_programs()
        self._mount = f"--volume={self._programs.parent}:/opt/kubernetes:ro"
        self.path = f"{self._programs}:{os.environ['PATH']}"
        """A PATH with Helm and kubectl on it."""
        self.kubeconfig = self._new_kubeconfig()
        self._ansible_kubeconfig = self._new_kubeconfig()
        self.control_plane = lab.add_host(
            name, one_node or "none", nouveau=not one_node, with_containerd=bool(one_node), mounts=[self._mount]
        )
        self.server = f"https://{self.control_plane.address}:6443"
        self._start_control_plane()
        self._publish_charts()
        if one_node:
            self._join(self.control_plane)
            self.kubectl("label", "node", node_name(self.control_plane), "node-role.kubernetes.io/control-plane=")

    def add_node(self, name: str, profile: str = "h100", *, nouveau: bool = True, distribution: str = "") -> Host:
        """Boot a host that has no NVIDIA software, and join it under a Node name that is not its inventory name.

        With "k3s" or "rke2" as `distribution`, that stand-in's agent runs the kubelet and containerd.
        """
        host = self.lab.add_host(name, profile, nouveau=nouveau, mounts=[self._mount])
        self._join(host, distribution)
        return host

    def variables(self) -> dict[str, str]:
        return {
            "baremetal_gpu_kubeconfig": str(self._ansible_kubeconfig),
            "gpu_operator_repository": f"{self.lab.mirror_url}/charts",
        }

    def kubeconfig_for(self, namespace: str, service_account: str) -> Path:
        token = self.kubectl("create", "token", service_account, f"--namespace={namespace}", "--duration=24h")
        return self._write_kubeconfig(self._new_kubeconfig(), service_account, token.strip())

    def stop_api(self) -> None:
        self.control_plane.sh("systemctl stop kube-apiserver")

    def start_api(self) -> None:
        self.control_plane.sh("systemctl start kube-apiserver")
        self.wait_for_api()

    def wait_for_api(self) -> None:
        wait_for("the API server", lambda: self.succeeds("get", "--raw=/readyz"))

    def api_requests(self, user: str) -> list[tuple[str, str]]:
        """Return the verb and URI of each request so far by "ansible", or by the ServiceAccount "baremetal-gpu"."""
        return audit.requests(self.control_plane.sh(f"cat {audit.LOG}"), user)

    def request_reboot(self, host: Host, type: str, status: str = "True", reason: str = "") -> None:
        """Set a condition as `kubectl conditioner` does. `status` is what reaches the Node, not the plugin's flag."""
        self._patch_status(host, conditioner.setting(self._conditions(host), type, status, reason))

    def clear_condition(self, host: Host, type: str) -> None:
        self._patch_status(host, conditioner.removal(self._conditions(host), type))

    def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        return run(self._programs / "kubectl", *self._options(), *arguments, stdin=stdin).stdout

    def succeeds(self, *arguments: str) -> bool:
        return run(self._programs / "kubectl", *self._options(), *arguments, check=False).returncode == 0

    def get(self, *arguments: str) -> Any:
        return json.loads(self.kubectl("get", "--output=json", *arguments))

    def create(self, manifest: dict[str, Any]) -> None:
        self.kubectl("create", "--filename=-", stdin=json.dumps(manifest))

    def helm(self, *arguments: str) -> str:
        return run(self._programs / "helm", f"--kubeconfig={self.kubeconfig}", *arguments).stdout

    def start_pod(
        self,
        name: str,
        script: str,
        *,
        gpus: int = 0,
        env: dict[str, str] | None = None,
        labels: dict[str, str] | None = None,
        host_folder: str | None = None,
        **spec: Any,
    ) -> None:
        """Create a pod. It sees `host_folder`, which is made if need be, under the same path."""
        self.create(manifests.pod(name, labels or {}, manifests.pod_spec(script, gpus, env, host_folder) | spec))

    def start_deployment(self, name: str, script: str, host: Host) -> None:
        """Run one replica, labelled app=NAME, that prefers the host but can move. Return once it runs."""
        self.create(manifests.deployment(name, script, node_name(host)))
        self.kubectl("rollout", "status", "--timeout=120s", "deployment", name)

    def wait_for_pod(self, name: str, phase: str) -> None:
        self.kubectl("wait", f"--for=jsonpath={{.status.phase}}={phase}", "--timeout=120s", "pod", name)

    def _join(self, host: Host, distribution: str = "") -> None:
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
            }
        )
        kubelet = f"{PROGRAMS}/kubelet {arguments} --node-ip={host.address}"
        if distribution:
            self.kubectl("apply", "--filename=-", stdin=distributions.RUNTIME_CLASSES)
            distributions.install(host, distribution, kubelet)
        else:
            host.write(_unit("kubelet", kubelet))
            host.sh(f"{GUEST}/run pod_image {POD_IMAGE} | ctr -n k8s.io images import -")
            host.sh("systemctl enable --now kubelet")
        ready = ("wait", "--for=condition=Ready", "--timeout=5s", "node", node_name(host))
        wait_for(f"{host.name} to join", lambda: self.succeeds(*ready))

    def _conditions(self, host: Host) -> conditioner.Conditions:
        conditions: conditioner.Conditions = self.get("node", node_name(host))["status"]["conditions"]
        return conditions

    def _patch_status(self, host: Host, patch: list[dict[str, Any]]) -> None:
        self.kubectl("patch", "node", node_name(host), "--subresource=status", "--type=json", "-p", json.dumps(patch))

    def _new_kubeconfig(self) -> Path:
        return self.lab.folder / f"kubeconfig-{secrets.token_hex(4)}"

    def _write_kubeconfig(self, path: Path, user: str, token: str) -> Path:
        path.write_text(_kubeconfig(self.server, self.control_plane.sh(f"cat {PKI}/apiserver.crt"), user, token))
        path.chmod(0o600)
        return path

    def _options(self) -> list[str]:
        return [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.lab.folder}/kubectl-cache"]

    def _start_control_plane(self) -> None:
        host, tokens = self.control_plane, {user: secrets.token_hex(16) for user in ("admin", "ansible")}
        api_server = [
            f"{PROGRAMS}/kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address={host.address}",
            f"--cert-dir={PKI} --token-auth-file={PKI}/tokens.csv --authorization-mode=RBAC --allow-privileged",
            f"--service-account-issuer=lab --service-account-key-file={PKI}/api-client.key",
            f"--service-account-signing-key-file={PKI}/api-client.key --service-cluster-ip-range=10.96.0.0/24",
            f"--kubelet-client-certificate={PKI}/api-client.crt --kubelet-client-key={PKI}/api-client.key",
            "--kubelet-preferred-address-types=InternalIP",
            "--feature-gates=DRADeviceTaints=true,DRAExtendedResource=true",  # On by default from Kubernetes 1.36.
            f"--audit-policy-file={PKI}/audit.json --audit-log-path={audit.LOG}",
        ]
        client = f"--kubeconfig={PKI}/kubeconfig --leader-elect=false --secure-port=0"
        keys = f"--root-ca-file={PKI}/apiserver.crt --service-account-private-key-file={PKI}/api-client.key"
        host.write(
            {
                f"{PKI}/tokens.csv": "".join(f"{tokens[user]},{user},{user},system:masters\n" for user in tokens),
                f"{PKI}/audit.json": json.dumps(audit.POLICY),
                audit.LOG: "",
                # The machine's page cache outlasts a host's power cut, so fsync would only cost time.
                **_unit("etcd", "/usr/bin/etcd --data-dir=/var/lib/etcd/lab --unsafe-no-fsync --log-level=error"),
                **_unit("kube-apiserver", " ".join(api_server)),
                **_unit("kube-scheduler", f"{PROGRAMS}/kube-scheduler {client}"),
                **_unit("kube-controller-manager", f"{PROGRAMS}/kube-controller-manager {client} {keys}"),
            }
        )
        host.sh(
            f"cd {PKI}; openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=api -keyout api-client.key "
            "-out api-client.crt; systemctl enable --now etcd kube-apiserver"
        )
        wait_for("the API server's certificate", lambda: host.succeeds(f"test -s {PKI}/apiserver.key"))
        self._write_kubeconfig(self.kubeconfig, "admin", tokens["admin"])
        self._write_kubeconfig(self._ansible_kubeconfig, "ansible", tokens["ansible"])
        self.wait_for_api()
        host.write({f"{PKI}/kubeconfig": self.kubeconfig.read_text()})
        host.sh("systemctl enable --now kube-scheduler kube-controller-manager")

    def _publish_charts(self) -> None:
        charts = self.lab.folder / "charts"
        for version in CHART_VERSIONS:
            self.helm("package", str(LAB / "chart"), f"--version={version}", f"--destination={charts}")
        self.helm("repo", "index", str(charts))
        docker("cp", charts, f"{self.lab.mirror}:/srv/mirror/")


def node_name(host: Host) -> str:
    return f"{host.name}.lab"


def _unit(name: str, command: str) -> dict[str, str]:
    unit = "[Unit]\nAfter=containerd.service\nStartLimitIntervalSec=0\n"  # Each retries until the API is there.
    unit += f"[Service]\nExecStart={command}\nRestart=always\nRestartSec=1\n"
    return {f"/etc/systemd/system/{name}.service": f"{unit}[Install]\nWantedBy=multi-user.target\n"}


def _kubeconfig(server: str, authority: str, user: str, token: str) -> str:
    cluster = {"server": server, "certificate-authority-data": base64.b64encode(authority.encode()).decode()}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
            "current-context": "lab",
        }
    )
