"""What holds the GPUs without being a job, and which of it may be stopped for a reset."""

from __future__ import annotations

from collections.abc import Sequence

from ..basics import systemd
from ..host import devices, workload
from ..host.boot_order import FABRIC_MANAGER, IMEX, PERSISTENCED
from ..host.processes import Process, Table

STARTING_ORDER = (PERSISTENCED, FABRIC_MANAGER, IMEX)


def processes() -> list[Process]:
    table, held = Table(str(workload.PROC)), devices.Devices(str(workload.PROC), "")
    return [each for each in table.processes.values() if devices.GPU in held.held_by(each)]


def units(holding: Sequence[Process], excused: Sequence[str], whole_board: bool) -> list[str]:
    """Return the services to stop, in the order of starting them again."""
    # Fabric Manager takes part in the reset of a single GPU, and joins it to the fabric again.
    found = {each.unit for each in holding if _is_its_service(each, excused)} - {FABRIC_MANAGER}
    if whole_board and systemd.show(FABRIC_MANAGER, "ActiveState")["ActiveState"] in ("active", "activating"):
        found.add(FABRIC_MANAGER)
    return [*(each for each in STARTING_ORDER if each in found), *sorted(found - set(STARTING_ORDER))]


def describe(process: Process) -> str:
    place = f"pod {process.pod}" if process.pod else process.unit
    return f"{next(iter(process.program), process.name)!r} (pid {process.pid})" + (f" in {place}" if place else "")


def _is_its_service(process: Process, excused: Sequence[str]) -> bool:
    """A monitor that cron or a login started must not take cron or sshd down with it."""
    unit = process.unit
    if not unit.endswith(".service") or "/system.slice/" not in process.cgroup or process.name in workload.SCHEDULERS:
        return False
    found = systemd.show(unit, "MainPID", "Transient")
    if found["Transient"] != "no":  # It would be gone once stopped.
        return False
    if unit in workload.NVIDIA_UNITS or workload.Job(process.pid, [unit]).is_among(excused):
        return True
    is_no_job = process.name in workload.NVIDIA_NAMES or workload.Job(process.pid, process.program).is_among(excused)
    return is_no_job and found["MainPID"] == str(process.pid)
