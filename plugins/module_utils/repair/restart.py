"""Restarting the service that is behind a finding."""

from __future__ import annotations

from dataclasses import replace

from ..basics import commands, systemd
from ..basics.findings import Finding, finding, quote
from ..basics.record import Record
from ..driver import daemons
from ..health import service_checks
from ..host import topology
from ..host.boot_order import CDI_REFRESH
from ..host.observation import Observation
from . import state
from .state import Work

CONTAINERD = "containerd.service"
PATIENCE = {each.unit: each.patience for each in (daemons.FABRIC_MANAGER, daemons.IMEX)}
USUAL_PATIENCE = 180


def run(work: Work, code: str, host: Observation, record: Record) -> Finding | None:
    """Return why it failed. The caller holds the host's lock."""
    units = [each for each in _behind(code, host) if systemd.show(each, "LoadState")["LoadState"] == "loaded"]
    if not units:
        return finding("service_restart_failed", f"The host has no service whose restart would cure {code}.")
    record.put(state.WORK, replace(work, units=units))
    problems = [_why(unit) for unit in units if not systemd.restart(unit, PATIENCE.get(unit, USUAL_PATIENCE))]
    return finding("service_restart_failed", " ".join(problems)) if problems else None


def start(unit: str) -> str:
    """Start a service unless it runs, and return what went wrong."""
    commands.run(["systemctl", "reset-failed", "--", unit])  # An earlier burst of failures would block the start.
    started = commands.run(["systemctl", "start", "--", unit], PATIENCE.get(unit, USUAL_PATIENCE))
    return "" if started.ok else _why(unit)


def _behind(code: str, host: Observation) -> list[str]:
    if code == "fabric_not_ready":
        service = daemons.FOR_FABRIC.get(topology.fabric(host.gpus) or "")
        # The site, or NVIDIA's DRA driver, may keep IMEX off on purpose.
        is_wanted = service and (service is not daemons.IMEX or systemd.starts_at_boot(service.unit))
        return [service.unit] if service and is_wanted else []
    if code == "service_not_running":
        return service_checks.stopped_units(host)
    return {"cdi_spec_stale": [CDI_REFRESH], "cdi_spec_missing": [CDI_REFRESH], "cri_unavailable": [CONTAINERD]}.get(
        code, []
    )


def _why(unit: str) -> str:
    return f"{unit} did not start. Its last words: {quote(' '.join(systemd.log(unit)[-2:]))}."
