"""Turning a lab host into a node of a Kubernetes distribution. No package has these, so they are stand-ins.

Their programs are in guest/distributions/. Here are their units and files, each after the upstream file that is named.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .containerd import POD_IMAGE, PROGRAMS
from .guest.distributions import common
from .guest.distributions.common import CRI
from .host import GUEST, Host
from .shell import wait_for

UNITS = "/etc/systemd/system"
INSTALL = "[Install]\nWantedBy=multi-user.target\n"
K3S_SOCKET = "/run/k3s/containerd/containerd.sock"
SNAP_DATA, SNAP_COMMON = "/var/snap/microk8s/8511", "/var/snap/microk8s/common"
# k3s's manifests/runtimes.yaml, as its deploy controller marks it.
RUNTIME_CLASSES = "---\n".join(
    f"apiVersion: node.k8s.io/v1\nkind: RuntimeClass\nhandler: {name}\nmetadata:\n  name: {name}\n"
    "  annotations: {objectset.rio.cattle.io/owner-name: runtimes}\n"
    for name in ("nvidia", "nvidia-experimental", "crun")
)
# MicroK8s' default-args/containerd-template.toml
MICROK8S_TEMPLATE = f"""\
# Use config version 2 to enable new configuration fields.
version = 2
oom_score = 0

[{CRI}]
  sandbox_image = "{POD_IMAGE}"
  restrict_oom_score_adj = true

  [{CRI}.containerd]
    snapshotter = "${{SNAPSHOTTER}}"
    default_runtime_name = "${{RUNTIME}}"

    [{CRI}.containerd.runtimes.runc]
      runtime_type = "${{RUNTIME_TYPE}}"

    [{CRI}.containerd.runtimes.nvidia-container-runtime]
      runtime_type = "${{RUNTIME_TYPE}}"

      [{CRI}.containerd.runtimes.nvidia-container-runtime.options]
        BinaryName = "nvidia-container-runtime"

  [{CRI}.cni]
    bin_dir = "${{SNAP_DATA}}/opt/cni/bin"
    conf_dir = "${{SNAP_DATA}}/args/cni-network"

  [{CRI}.registry]
    config_path = "${{SNAP_DATA}}/args/certs.d"
"""
# The packages of cri-o/packaging keep their monitor and runtime off the path.
CRIO_DEFAULTS = """\
[crio.runtime]
default_runtime = "crun"

[crio.runtime.runtimes.crun]
runtime_path = "/usr/libexec/crio/crun"
runtime_root = "/run/crun"
monitor_path = "/usr/libexec/crio/conmon"
allowed_annotations = [
    "io.containers.trace-syscall",
]
"""
KUBESPRAY_RUNC = {
    "name": "runc",
    "type": "io.containerd.runc.v2",
    "engine": "",
    "root": "",
    "base_runtime_spec": "cri-base.json",
    "options": {"Root": "", "SystemdCgroup": "true", "BinaryName": "/usr/sbin/runc"},
}


@dataclass(frozen=True)
class StandIn:
    units: dict[str, str]
    """Each unit's path, and its text."""
    files: dict[str, str]
    socket: str

    @property
    def names(self) -> str:
        return " ".join(path.rpartition("/")[2] for path in self.units)


def _program(module: str) -> str:
    return f'#!/bin/sh\nexec {GUEST}/run distributions.{module} "$@"\n'


def _unit(command: str, settings: str) -> str:
    return f"[Unit]\nAfter=network-online.target\n[Service]\nExecStart={command}\n{settings}{INSTALL}"


SUPERVISOR = "KillMode=process\nDelegate=yes\nTimeoutStartSec=0\nRestart=always\nRestartSec=5s\n"
STAND_INS = {
    # k3s's install.sh
    "k3s": StandIn(
        {f"{UNITS}/k3s-agent.service": _unit("/usr/local/bin/k3s agent", f"Type=notify\n{SUPERVISOR}")},
        {"/usr/local/bin/k3s": _program("rancher k3s")},
        K3S_SOCKET,
    ),
    # RKE2's bundle/lib/systemd/system/rke2-agent.service
    "rke2": StandIn(
        {
            "/usr/local/lib/systemd/system/rke2-agent.service": _unit(
                "/usr/local/bin/rke2 agent", f"Type=notify\nEnvironmentFile=-/etc/default/%N\n{SUPERVISOR}"
            )
        },
        {"/usr/local/bin/rke2": _program("rancher rke2")},
        K3S_SOCKET,
    ),
    # k0s's pkg/install/systemd_linux.go
    "k0s": StandIn(
        {f"{UNITS}/k0sworker.service": _unit("/usr/local/bin/k0s worker", SUPERVISOR)},
        {"/usr/local/bin/k0s": _program("k0s")},
        "/run/k0s/containerd.sock",
    ),
    # What snapd makes of snap/snapcraft.yaml, where stop-mode sigterm becomes KillMode=process.
    "microk8s": StandIn(
        {
            f"{UNITS}/snap.microk8s.daemon-containerd.service": _unit(
                f"{GUEST}/run distributions.microk8s containerd", "Type=notify\nKillMode=process\nRestart=always\n"
            ),
            f"{UNITS}/snap.microk8s.daemon-kubelite.service": _unit(f"{GUEST}/run distributions.microk8s kubelite", ""),
        },
        {
            "/snap/microk8s/8511/meta/snap.yaml": "name: microk8s\nconfinement: classic\n",
            "/snap/microk8s/current": "->8511",
            f"{SNAP_DATA}/args/containerd-template.toml": MICROK8S_TEMPLATE,
            f"{SNAP_DATA}/args/containerd": "--config ${SNAP_DATA}/args/containerd.toml\n"
            "--root ${SNAP_COMMON}/var/lib/containerd\n--state ${SNAP_COMMON}/run/containerd\n"
            "--address ${SNAP_COMMON}/run/containerd.sock\n",
            f"{SNAP_DATA}/args/kubelet": "--container-runtime-endpoint=${SNAP_COMMON}/run/containerd.sock\n",
            f"{SNAP_DATA}/args/kubelite": "--kubelet-args-file=$SNAP_DATA/args/kubelet\n--start-control-plane=false\n",
            "/var/snap/microk8s/current": "->8511",
        },
        f"{SNAP_COMMON}/run/containerd.sock",
    ),
    # CRI-O's contrib/systemd/crio.service
    "crio": StandIn(
        {
            "/usr/lib/systemd/system/crio.service": _unit(
                "/usr/local/bin/crio", "Type=notify\nKillMode=process\nExecReload=/bin/kill -s HUP $MAINPID\n"
            )
        },
        {
            "/usr/local/bin/crio": _program("crio"),
            "/etc/crio/crio.conf.d/10-crio.conf": CRIO_DEFAULTS,
            "/usr/libexec/crio/crun": "->/usr/sbin/runc",
            "/usr/libexec/crio/conmon": "->/usr/bin/true",
        },
        "/run/crio/crio.sock",
    ),
}


def install(host: Host, name: str, kubelet: str = "") -> None:
    """Replace the host's own containerd with a stand-in, and start it. `kubelet` is a real kubelet's command line."""
    stand_in = STAND_INS[name]
    host.sh(
        f"test -d {common.PROGRAMS} && exit; mkdir -p {common.PROGRAMS}; cd /usr/bin; "
        f"cp {' '.join(PROGRAMS)} {common.PROGRAMS}; systemctl disable --now containerd; "
        f"umount {' '.join(PROGRAMS)} 2>/dev/null || true; dpkg --purge containerd; rm -rf /etc/containerd"
    )
    host.write({**stand_in.units, **stand_in.files, str(common.KUBELET): kubelet})
    host.sh(f"systemctl daemon-reload; systemctl enable --now {stand_in.names}")
    if name != "crio":
        wait_for(f"{name}'s containerd", lambda: host.succeeds(f"{ctr(name)} version"))
        host.sh(f"{GUEST}/run pod_image {POD_IMAGE} | {ctr(name)} images import -")


def remove(host: Host, name: str) -> None:
    """Make room for another stand-in. Its containers must have been ended."""
    stand_in = STAND_INS[name]
    host.sh(f"systemctl disable --now {stand_in.names}; rm -f {' '.join([*stand_in.units, *stand_in.files])}")
    host.sh(f"systemctl daemon-reload; rm -rf {stand_in.socket} /var/lib/rancher/*/agent/etc")


def ctr(name: str) -> str:
    return f"{common.PROGRAMS}/ctr --address={STAND_INS[name].socket} --namespace=k8s.io"


def as_kubespray_leaves_it(
    host: Host, containerd_additional_runtimes: Sequence[Mapping[str, Any]] = (), enable_cdi: bool = False
) -> None:
    """Give the host's own containerd what Kubespray's config-v1.toml.j2 makes of these inventory variables."""
    root = f'version = 2\n[plugins]\n  [{CRI}]\n    sandbox_image = "{POD_IMAGE}"\n'
    root += "    enable_cdi = true\n" if enable_cdi else ""
    root += f'    [{CRI}.containerd]\n      default_runtime_name = "runc"\n'
    for each in (KUBESPRAY_RUNC, *containerd_additional_runtimes):
        table = f"{CRI}.containerd.runtimes.{each['name']}"
        root += f"[{table}]\n" + "".join(f'runtime_{key} = "{each[key]}"\n' for key in ("type", "engine", "root"))
        root += f'base_runtime_spec = "/etc/containerd/{each["base_runtime_spec"]}"\n[{table}.options]\n'
        for key, value in each["options"].items():
            root += f"{key} = {value}\n" if str(value) in ("true", "false") else f'{key} = "{value}"\n'
    host.write({"/etc/containerd/config.toml": root})
    host.sh("ctr oci spec >/etc/containerd/cri-base.json; systemctl restart containerd")
