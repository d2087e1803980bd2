"""k0s merges a folder of drop-ins into containerd's configuration, and restarts containerd when that folder changes."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial

from ..basics import commands, files, systemd, versions
from ..basics.findings import Refusal, finding, quote
from ..containerd import config_tree, cri, daemon
from ..containerd.handlers import HANDLER, Runtimes
from ..containerd.journal import Journal
from ..host.distributions import K0S
from ..host.processes import link
from ..host.workload import Workload
from . import bundled, drop_ins, transaction
from .interface import RESTART, Files, Plan, Request

CONFIG, DROP_IN = "/etc/k0s/containerd.toml", "/etc/k0s/containerd.d/nvidia.toml"
MARK = "# k0s_managed=true"
DEFAULT = "default_runtime_name"
FIRST_WITH_CONTAINERD_2 = (1, 36)


class K0s(bundled.Bundled):
    name, writing_restarts = "k0s", True

    def __init__(self, unit: str, workload: Workload) -> None:
        super().__init__(K0S, unit)
        folder = os.path.dirname(link(f"/proc/{workload.services.get('kubelet')}/exe")) or "/var/lib/k0s/bin"
        self.executable, self.drop_in = f"{folder}/containerd", drop_ins.own_path(DROP_IN)
        self.version = 2 if self.containerd.startswith("1.") else 3
        self._born = 0

    def plan(self, request: Request, journal: Journal) -> Plan:
        ours = files.read(self.drop_in)
        if not self.running:
            return self._plan_for_upgrade(ours)
        problem = bundled.lacking(self.running, self.can_have_cdi, request.set_as_default)
        if not problem and ours is None:
            return Plan()
        text = self._text(self.running, ours, request)
        if (files.read(CONFIG) or MARK).partition("\n")[0] != MARK:
            evidence = f"{CONFIG} does not begin with `{MARK}`, so it is the administrator's, and {problem}."
            remedy = f"Merge this into it, and restart {self.unit}:\n{text.removeprefix(files.MANAGED)}"
            return Plan(findings=[finding("runtime_managed_elsewhere", evidence, remedy=remedy)] if problem else [])
        if text == ours and problem:
            evidence = f"k0s has {self.drop_in}, and yet {problem}."
            remedy = (
                f"Look in that folder for a later drop-in that overrides it, or one that is no TOML. See {self.log}."
            )
            raise Refusal("runtime_lacks_gpus", evidence, remedy=remedy)
        if text == ours:
            return Plan()
        notice = finding("drop_in_blocks_upgrade", f"{self.drop_in} is for containerd {self.containerd}.")
        lacks = partial(self.lacks, request.set_as_default)
        return Plan({self.drop_in: text}, RESTART, lacks, [notice] if self.version == 2 else [])

    def plan_removal(self, journal: Journal) -> Plan:
        return Plan({self.drop_in: None}, RESTART if self.running and os.path.exists(self.drop_in) else "")

    def validate(self, edits: Files) -> None:
        if not self.running or not (text := edits[self.drop_in]):
            return
        # Before containerd 2 it is k0s that merges the drop-ins, so containerd can judge only the file by itself.
        dump = config_tree.dump(self.executable, CONFIG if self.version > 2 else self.drop_in, {self.drop_in: text})
        if reason := dump.error or (dump.cri_error if self.version > 2 else ""):
            raise Refusal("runtime_config_invalid", f"With {self.drop_in}, containerd says {quote(reason)}.")

    def harm_of_restart(self, workload: Workload) -> str:
        # Only containerd gets the signal.
        return replace(self.service, kill_mode="process", dependents=[]).harm_of_restart(workload)

    def write(self, edits: Files) -> None:
        self._born = self._birth()
        drop_ins.write(edits)

    def restart(self) -> bool:
        """Wait for k0s to do it: three seconds after the write it signals containerd, and five later it starts one."""

        def pending() -> str:
            return "it has not restarted" if self._birth() == self._born else self.silence()

        return not transaction.wait_while(pending, self.patience / 2)

    def has_failed(self) -> bool:
        """k0s itself stays up while its containerd does not start."""
        return self.service.state == "active" and not cri.running(self.socket)

    def complaint(self) -> str:
        lines = systemd.log(self.unit)
        unmerged = [line for line in lines if "failed to resolve config" in line]
        return unmerged[-1] if unmerged else daemon.failure_in(lines) or lines[-1]

    def _birth(self) -> int:
        return os.stat(self.socket).st_mtime_ns if os.path.exists(self.socket) else 0

    def _text(self, running: Runtimes, ours: str | None, request: Request) -> str:
        table = bundled.cri_table(self.version)
        default = drop_ins.default_to_write(
            request.set_as_default, drop_ins.value_in(ours, DEFAULT), running.default, usual="runc"
        )
        is_ours = not running.nvidia or f".runtimes.{HANDLER}]" in (ours or "")
        return (
            f"{files.MANAGED}version = {self.version}\n"
            + drop_ins.table(table, {"enable_cdi": True} if self.can_have_cdi else {})
            + drop_ins.table(f"{table}.containerd", {DEFAULT: default} if default else {})
            + (bundled.handler_tables(self.version, running.default_handler) if is_ours else "")
        )

    def _plan_for_upgrade(self, ours: str | None) -> Plan:
        """From 1.36 k0s does not start with a drop-in that was written for an earlier release."""
        if ours and bundled.cri_table(2) in ours:
            program = next(iter(self.service.command), "k0s")
            if versions.numbers(commands.run([program, "version"]).stdout) >= FIRST_WITH_CONTAINERD_2:
                text = ours.replace("\nversion = 2\n", "\nversion = 3\n")
                return Plan({self.drop_in: text.replace(bundled.cri_table(2), bundled.cri_table(3))})
        self.refuse_if_silent()
        return Plan()


def find(workload: Workload) -> K0s | None:
    unit = bundled.unit_of(K0S, workload)
    return K0s(unit, workload) if unit else None
