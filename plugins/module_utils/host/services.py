"""Keeping a packaged systemd unit configured and enabled, without a reload under GPU jobs."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import dataclass

from ..basics import files, systemd
from ..basics.findings import Finding, finding, quote, some
from ..basics.outcome import Outcome
from . import boot_order
from .workload import Workload


@dataclass(frozen=True)
class Service:
    unit: str
    drop_in: str
    """Without its ordering, which depends on the host's other units."""
    patience: float = 180
    """How many seconds a start may take."""
    asides: re.Pattern[str] | None = None
    """Matches the lines that the unit may log after the cause of a failure."""

    def configure(self, workload: Workload, outcome: Outcome, apply: bool) -> bool:
        """Return whether this unit's own configuration changes."""
        orders, path = boot_order.plan(), systemd.drop_in(self.unit)
        wanted = boot_order.ordered(files.MANAGED + self.drop_in, orders[self.unit])
        # A change of this unit's package can make a cycle of another's drop-in.
        pending = files.differing({**boot_order.repairs(orders), path: wanted})
        enable = not systemd.starts_at_boot(self.unit)
        if not pending and not enable:
            return False
        # A reload can strip GPUs from containers that got them through the legacy hook.
        if workload.gpu_jobs and (enable or not os.path.exists(path)):
            outcome.findings.append(self.deferred(workload))
            pending, enable = dict(boot_order.repairs(orders)), False
        outcome.show_files(pending)
        if enable:
            outcome.changes.append(f"start {self.unit} at boot")
        if apply:
            files.replace_all(pending)
            if enable:
                systemd.start_at_boot(self.unit)
            if not workload.gpu_jobs:  # Otherwise the next boot reads the new file.
                systemd.reload()
        return enable or path in pending

    def deferred(self, workload: Workload) -> Finding:
        return finding("change_deferred", f"{self.unit} needs systemd reloaded; GPU jobs: {some(workload.gpu_jobs)}.")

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
        if not apply or systemd.restart(self.unit, self.patience):
            outcome.changes.append(f"start {self.unit}")
        else:
            outcome.findings.append(finding("service_failed", f"{self.unit}: {quote(self._cause())}."))

    def _cause(self) -> str:
        log = systemd.log(self.unit)
        telling = (line for line in reversed(log) if line.strip() and not (self.asides and self.asides.match(line)))
        return next(telling, log[-1])
