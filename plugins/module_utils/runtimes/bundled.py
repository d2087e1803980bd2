"""What the Kubernetes distributions that bring their own containerd have in common."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cached_property

from ..basics import systemd, versions
from ..basics.findings import Finding, Refusal, finding
from ..containerd import cri, daemon
from ..containerd.dumps import CRI_2, CRI_RUNTIME
from ..containerd.handlers import BINARY, HANDLER, OPTION, RUNTIME, SHIM, SYSTEMD_CGROUP, TYPE, Handler, Runtimes
from ..host import distributions, kubelet
from ..host.distributions import Distribution
from ..host.workload import Workload
from ..toolkit import cdi
from . import drop_ins
from .interface import Runtime

FIRST_WITH_CDI = (1, 7)
NO_ANSWER, NO_HANDLER = "its CRI service does not answer", "it has no nvidia handler"


class Bundled(Runtime):
    patience = 120

    def __init__(self, distribution: Distribution, unit: str) -> None:
        self.title, self.socket, self.log, self.unit = distribution.title, distribution.socket, distribution.log, unit
        self.running = cri.running(self.socket)
        self.containerd = cri.release(self.socket) if self.running else ""
        self.release = f"with containerd {self.containerd}" if self.containerd else ""

    @cached_property
    def service(self) -> daemon.Service:
        return daemon.observe(self.unit)

    @property
    def can_have_cdi(self) -> bool:
        return versions.numbers(self.containerd) >= FIRST_WITH_CDI

    def refuse_if_silent(self) -> None:
        """A stopped one is left stopped, and a controller without a worker has no socket."""
        if not self.running and os.path.exists(self.socket) and self.service.meant_to_run:
            evidence = f"The containerd of {self.title} does not answer at {self.socket}."
            raise Refusal("runtime_unavailable", evidence, remedy=f"Read {self.log}.")

    def lacks(self, as_default: bool | None) -> str:
        return lacking(cri.running(self.socket), self.can_have_cdi, as_default)

    def silence(self) -> str:
        return "" if cri.running(self.socket) else NO_ANSWER

    def harm_of_restart(self, workload: Workload) -> str:
        return self.service.harm_of_restart(workload)

    def findings(self) -> Iterator[Finding]:
        """The health check has asked the kubelet's runtime for the handler already."""
        if not self.running or not self.running.nvidia:
            return
        if not self.running.cdi:
            yield finding(
                "cdi_disabled", f"{self.title} runs containerd {self.containerd} without CDI.", remedy=self.cdi_remedy
            )
        elif readable := cdi.newest_readable(self.containerd):
            for spec in cdi.specs():
                if versions.numbers(spec.version) > versions.numbers(readable):
                    evidence = f"{spec.path} has version {spec.version}; {self.title} reads up to {readable}."
                    yield finding("cdi_spec_too_new", evidence)

    @property
    def cdi_remedy(self) -> str:
        return (
            "Run site.yml, and then rollout.yml if that stages a restart."
            if self.can_have_cdi
            else f"Upgrade {self.title}."
        )


def unit_of(distribution: Distribution, workload: Workload) -> str | None:
    """Return its unit, unless it is absent or its kubelet has been given another runtime."""
    node = kubelet.observe(workload)
    units = list(filter(distribution.has, distributions.units()))
    if not units or (node and node.socket != distribution.socket):
        return None
    if len(units) == 1:
        return units[0]
    # RKE2 installs the units of both a server and an agent.
    return max(units, key=lambda unit: (daemon.observe(unit).meant_to_run, systemd.starts_at_boot(unit)))


def lacking(running: Runtimes | None, with_cdi: bool, as_default: bool | None) -> str:
    if not running:
        return NO_ANSWER
    if not running.nvidia:
        return NO_HANDLER
    if with_cdi and not running.cdi:
        return "CDI is off"
    return "" if as_default in (None, running.default == HANDLER) else f"its default runtime is {running.default}"


def cri_table(config_version: int) -> str:
    return f'plugins."{CRI_2 if config_version <= 2 else CRI_RUNTIME}"'


def handler_tables(config_version: int, runc: Handler | None) -> str:
    """By itself the nvidia handler would get none of runc's settings, not even its cgroup driver."""
    copied = runc.settings if runc and runc.settings.get(TYPE) == SHIM else {}
    values = dict(
        sorted((copied | {TYPE: SHIM, BINARY: RUNTIME, SYSTEMD_CGROUP: bool(runc and runc.systemd_cgroup)}).items())
    )
    name = f"{cri_table(config_version)}.containerd.runtimes.{HANDLER}"
    own = {key: value for key, value in values.items() if not key.startswith(OPTION)}
    options = {key.removeprefix(OPTION): value for key, value in values.items() if key not in own}
    return drop_ins.table(name, own) + drop_ins.table(f"{name}.options", options)
