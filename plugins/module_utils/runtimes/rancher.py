"""k3s and RKE2 write containerd's file anew at each start, with a handler for the toolkit if they find it."""

from __future__ import annotations

import glob
import json
import os
import re
from collections.abc import Iterator
from functools import partial

from ..basics import files, systemd
from ..basics.findings import Finding, Refusal, finding
from ..containerd import cri, daemon
from ..containerd.handlers import HANDLER, RUNTIME
from ..containerd.journal import Journal
from ..host import kubelet
from ..host.distributions import K3S, RKE2, Distribution
from ..host.processes import link
from ..host.workload import Workload
from . import bundled, drop_ins
from .interface import RESTART, Plan, Request

SETTINGS, DEFAULT = "/etc/rancher/{}/config.yaml", "default-runtime"
INCLUDES_BASE = re.compile(r'\{\{-?\s*template\s+"base"')
HANDLER_TABLE = re.compile(r"^[ \t]*\[.*\.runtimes\.[\"']?nvidia[\"']?\]", re.MULTILINE)


class Rancher(bundled.Bundled):
    patience = 180

    def __init__(self, distribution: Distribution, unit: str, workload: Workload) -> None:
        super().__init__(distribution, unit)
        self.name = distribution.title.lower()
        pid = next(filter(None, map(workload.services.get, ("k3s-agent", "k3s-server", "kubelet"))), None)
        self.data = kubelet.rancher_data_dir(link(f"/proc/{pid}/exe")) if pid else f"/var/lib/rancher/{self.name}"
        self.drop_in = f"{SETTINGS.format(self.name)}.d/90-baremetal-gpu.yaml"

    def plan(self, request: Request, journal: Journal) -> Plan:
        self.refuse_if_silent()
        if clash := self._clash():
            raise Refusal.of(clash)
        if not self.running:
            return Plan()
        written = drop_ins.value_in(files.read(self.drop_in), DEFAULT)
        default = drop_ins.default_to_write(request.set_as_default, written, self.running.default, usual="")
        wanted = {self.drop_in: None if default is None else f"{files.MANAGED}{DEFAULT}: {json.dumps(default)}\n"}
        if not bundled.lacking(self.running, False, request.set_as_default):
            return Plan(wanted)
        if cause := self._why_a_restart_is_futile(request):
            raise Refusal.of(cause)
        return Plan(wanted, RESTART, partial(self.lacks, request.set_as_default))

    def plan_removal(self, journal: Journal) -> Plan:
        is_default = self.running and self.running.default == HANDLER and os.path.exists(self.drop_in)
        return Plan({self.drop_in: None}, RESTART if is_default else "", partial(self.lacks, False))

    def plan_without_toolkit(self) -> Plan:
        if place := self._default_of_the_users():
            evidence = f"{place} makes nvidia the default, and {self.title} would not start without the toolkit."
            raise Refusal("uninstall_refused", evidence, remedy=f"Take {DEFAULT} out, and restart {self.unit}.")
        handler = self.running and self.running.nvidia
        if not handler or os.path.realpath(handler.binary) != os.path.realpath(RUNTIME):
            return Plan()
        return Plan(needs=RESTART, lacks=self.silence)

    def lacks(self, as_default: bool | None) -> str:
        return bundled.lacking(cri.running(self.socket), False, as_default)  # Nothing that lasts turns CDI on.

    def harm_of_restart(self, workload: Workload) -> str:
        # A run restarts all its hosts at once. RKE2's etcd is a pod, which stays up.
        if self.title == K3S.title and os.path.isdir(f"{self.data}/server/db/etcd"):
            return f"{self.unit} holds a member of etcd, and the cluster could lose its quorum"
        if harm := super().harm_of_restart(workload):
            return harm
        if pods := kubelet.pods_with_devices():
            return f"its kubelet would restart too, which can fail a pod that has a device, such as pod {min(pods)}"
        return ""

    def restart(self) -> bool:
        return systemd.restart(self.unit, timeout=600)  # RKE2 imports its images at each start.

    def complaint(self) -> str:
        lines = systemd.log(self.unit)
        if fatal := [line for line in lines[-20:] if "level=fatal" in line]:
            return fatal[-1]
        logged = files.read_value(f"{self.data}/agent/containerd/containerd.log").splitlines()
        return daemon.failure_in(logged) or lines[-1]

    def findings(self) -> Iterator[Finding]:
        yield from super().findings()
        if cause := self._clash() or self._why_a_restart_is_futile(Request()):
            yield cause

    @property
    def cdi_remedy(self) -> str:
        return (
            f"Upgrade {self.title} to v1.31.6, v1.32.2 or later, whose containerd has CDI on unless a template says no."
        )

    def _template(self) -> tuple[str, str]:
        """Return the path and the text of the user's template."""
        names = (
            ("config.toml.tmpl",) if self.containerd.startswith("1.") else ("config-v3.toml.tmpl", "config.toml.tmpl")
        )
        paths = [f"{self.data}/agent/etc/containerd/{name}" for name in names]
        return next(((path, text) for path in paths if (text := files.read(path)) is not None), ("", ""))

    def _clash(self) -> Finding | None:
        path, text = self._template()
        if not INCLUDES_BASE.search(text) or not HANDLER_TABLE.search(text):
            return None
        evidence = f"{path} declares the nvidia handler, and so does its base once the toolkit is installed."
        remedy = f"Take the handler out of the template before {self.title} next starts."
        code = "runtime_config_invalid" if os.path.exists(RUNTIME) else "toolkit_would_stop_runtime"
        return finding(code, evidence, remedy=remedy)

    def _why_a_restart_is_futile(self, request: Request) -> Finding | None:
        path, text = self._template()
        if not self.running:
            return None
        if self.running.nvidia:
            if (
                request.set_as_default is None
                or f"--{DEFAULT}" not in systemd.show(self.unit, "ExecStart")["ExecStart"]
            ):
                return None
            evidence, remedy = f"{self.unit} passes --{DEFAULT}, which beats any file.", "Change it there."
        elif path and not (INCLUDES_BASE.search(text) or ".ExtraRuntimes" in text or HANDLER_TABLE.search(text)):
            evidence = f"{path} replaces all of containerd's configuration, and leaves out the runtimes that are found."
            remedy = 'Begin it with {{ template "base" . }}, keep only your additions, and run site.yml.'
        elif os.path.exists(RUNTIME) and self.service.started > max(map(os.path.getctime, self._inputs(path))):
            evidence = f"{self.title} has started since the toolkit was installed, and did not find {RUNTIME}."
            remedy = f"Add {os.path.dirname(RUNTIME)} to the PATH of {self.unit}, and restart it."
        else:
            return None
        return finding("runtime_lacks_gpus", evidence, remedy=remedy)

    def _inputs(self, template: str) -> list[str]:
        """The folder changes when a template is removed, but not when the generated file is written again."""
        return [
            RUNTIME,
            *([template] if template else []),
            *glob.glob(f"{glob.escape(self.data)}/agent/etc/containerd"),
        ]

    def _default_of_the_users(self) -> str | None:
        root = SETTINGS.format(self.name)
        texts = {
            path: files.read_value(path) for path in (root, *glob.glob(f"{root}.d/*.y*ml")) if path != self.drop_in
        }
        texts[self.unit] = systemd.show(self.unit, "ExecStart")["ExecStart"]
        names_nvidia = re.compile(rf"^[^#\n]*{DEFAULT}[\"']?[:= ] *[\"']?{HANDLER}", re.MULTILINE)
        return next((place for place, text in texts.items() if names_nvidia.search(text)), None)


def find(workload: Workload) -> Rancher | None:
    found = [Rancher(each, unit, workload) for each in (K3S, RKE2) if (unit := bundled.unit_of(each, workload))]
    if len(found) > 1:  # They share a socket, so one of them is a leftover.
        found.sort(key=lambda each: not each.service.meant_to_run)
    return next(iter(found), None)
