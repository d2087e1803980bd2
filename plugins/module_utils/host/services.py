"""Keeping a packaged systemd unit configured and enabled, without a reload under GPU jobs."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass

from ..basics import files, systemd
from ..basics.findings import finding, quote, some
from ..basics.outcome import Outcome
from .workload import Workload


@dataclass(frozen=True)
class Service:
    unit: str
    drop_in: str

    def configure(self, workload: Workload, outcome: Outcome, apply: bool) -> None:
        pending = files.differing({systemd.drop_in(self.unit): files.MANAGED + self.drop_in})
        enable = not systemd.starts_at_boot(self.unit)
        if not pending and not enable:
            return
        if workload.gpu_jobs:
            # A reload can strip GPUs from containers that got them through the legacy hook.
            jobs = some(workload.gpu_jobs)
            outcome.findings.append(
                finding("change_deferred", f"{self.unit} needs systemd reloaded; GPU jobs: {jobs}.")
            )
            return
        outcome.show_files(pending)
        if enable:
            outcome.changes.append(f"start {self.unit} at boot")
        if apply:
            files.replace_all(pending)
            if enable:
                systemd.start_at_boot(self.unit)
            systemd.reload()

    def remove(self, outcome: Outcome, apply: bool) -> None:
        """Undo `configure`. The caller has made sure that no GPU job runs."""
        pending = files.differing({systemd.drop_in(self.unit): None})
        outcome.show_files(pending)
        if pending and apply:
            files.replace_all(pending)
            with suppress(OSError):  # Others may have drop-ins there.
                os.rmdir(os.path.dirname(systemd.drop_in(self.unit)))
            if not (systemd.WANTED_AT_BOOT / self.unit).exists():  # The link dangles: its package is gone.
                systemd.stop_at_boot(self.unit)
            systemd.reload()

    def is_active(self) -> bool:
        return systemd.show(self.unit, "ActiveState")["ActiveState"] == "active"

    def start(self, outcome: Outcome, apply: bool) -> None:
        if not apply or systemd.restart(self.unit):
            outcome.changes.append(f"start {self.unit}")
        else:
            outcome.findings.append(finding("service_failed", f"{self.unit}: {quote(systemd.log(self.unit)[-1])}."))
