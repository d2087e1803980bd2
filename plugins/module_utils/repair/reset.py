"""Resetting GPUs: stop what holds them, reset, and put back what was stopped, whatever happens."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from ..basics import commands, entry
from ..basics import record as records
from ..basics.findings import Finding, Refusal, finding, quote, some
from ..basics.record import Record
from ..gpu_settings import restore as gpu_settings
from ..health import kernel_log, smi, smi_xml
from ..host import topology
from ..host.observation import Observation
from . import holders, reach, restart, state
from .state import Reset, Work

PATIENCE = 300
"""The seconds that nvidia-smi gets for a reset. NVIDIA's NVSentinel expects it to take less than two minutes."""
STOP_PATIENCE = 180
GUARD = "baremetal-gpu-restore.service"
DISPLAY_MODULE = "/sys/module/nvidia_drm"


def run(work: Work, wanted: Sequence[str], excused: Sequence[str], host: Observation, record: Record) -> Finding | None:
    """Return why the reset, or else the restoring, failed. The caller holds the host's lock."""
    failure = entry.cause_of_failure(lambda: _reset(work, wanted, excused, host, record))
    unrestored = restore(state.work(record) or work)
    if not failure:  # The health check names a setting that does not come back.
        gpu_settings.again(record, (state.work(record) or work).gpus)
    if failure and unrestored:
        return replace(failure, consequences=[unrestored])
    return failure or unrestored


def restore(work: Work) -> Finding | None:
    """Undo the preparations. It may be repeated."""
    problems = [each for unit in work.units if (each := restart.start(unit))]
    if work.persistent and not smi.unkillable():
        result = _smi("-pm", "1", "-i", ",".join(work.persistent))
        problems += [] if result.ok else [f"`nvidia-smi -pm 1` {result.ending}: {quote(result.output)}."]
    commands.run(["systemctl", "stop", GUARD])
    return finding("service_restart_failed", " ".join(problems)) if problems else None


def _reset(work: Work, wanted: Sequence[str], excused: Sequence[str], host: Observation, record: Record) -> None:
    has_manager = topology.FABRIC_MANAGER_PROCESS in host.workload.services
    touched = reach.of(wanted, host.gpus, topology.fabric(host.gpus), has_manager)
    persistent = [each for each in _persistent_gpus() if each in touched.gpus]
    units = holders.units(holders.processes(), excused, touched.whole_board)
    record.put(state.WORK, replace(work, gpus=touched.gpus, units=units, persistent=persistent))
    if units:
        # It waits for the host's lock, so it starts them as soon as this process dies.
        guard = ["flock", str(records.LOCK), "systemctl", "start", "--no-block", "--", *units]
        commands.run(["systemctl", "stop", GUARD])
        commands.must(["systemd-run", f"--unit={GUARD}", "--collect", "--quiet", *guard])
    for unit in reversed(units):
        # A unit that merely requires one of these, such as a container engine, must keep running.
        commands.must(["systemctl", "stop", "--job-mode=ignore-requirements", "--", unit], STOP_PATIENCE)
    if persistent:  # The kernel's own persistence mode holds a GPU too. If this fails, the reset says so.
        _smi("-pm", "0", "-i", ",".join(persistent))
    arguments = ["--gpu-reset", *(() if touched.whole_board else ("-i", ",".join(touched.gpus)))]
    result = _smi(*arguments, timeout=PATIENCE)
    if not result.ok:
        said = f": {quote(result.output)}" if result.output else ""
        raise Refusal("gpu_reset_failed", f"`nvidia-smi {' '.join(arguments)}` {result.ending}{said}.{_still_held()}")
    state.note_reset(record, work.boot_id, Reset(touched.gpus, *kernel_log.position()))


def _persistent_gpus() -> list[str]:
    if stuck := smi.unkillable():
        raise Refusal("gpu_reset_failed", f"An earlier nvidia-smi (pid {stuck}) is stuck in the kernel.")
    result = _smi("-q", "-x")
    if result.status is None:
        raise Refusal("gpu_reset_failed", "`nvidia-smi -q -x` does not finish, so the reset was not tried.")
    report = smi_xml.parse(result.stdout)
    return [gpu.address or "" for gpu in (report.gpus if report else []) if gpu.text("persistence_mode") == "Enabled"]


def _still_held() -> str:
    names = [holders.describe(each) for each in holders.processes()]
    names += ["the kernel module nvidia_drm, perhaps"] if os.path.isdir(DISPLAY_MODULE) else []
    return f" The driver is still held by {some(names)}." if names else ""


def _smi(*arguments: str, timeout: float = smi.DEFAULT_TIMEOUT) -> commands.Result:
    return commands.run(["nvidia-smi", *arguments], timeout)
