"""Noticing what should have started at boot and did not. Only what the host is set up to have is asked for."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Sequence

from ..basics import systemd
from ..basics.files import read_value
from ..basics.findings import Finding, finding, quote, some
from ..driver import daemons
from ..host import boot_order, distributions
from ..host.boot_order import CDI_REFRESH, IMEX, KUBELET, PERSISTENCED
from ..host.observation import Observation
from ..host.processes import LONGEST_NAME
from ..toolkit import cdi
from .smi_xml import Reading

PROPERTIES = (
    "LoadState",
    "ActiveState",
    "SubState",
    "Job",
    "ConditionResult",
    "ConditionTimestampMonotonic",
    "ExecMainStartTimestampMonotonic",
)
KUBELET_PODS = "/var/lib/kubelet/pods"
MODULE_LISTS = "/etc/modules-load.d/*.conf"
LOADED_MODULES = "/sys/module"


def findings(
    host: Observation, working: Sequence[Reading], not_persistent: Sequence[Reading] = ()
) -> Iterator[Finding]:
    """`working` is empty unless nvidia-smi works: without a driver NVIDIA's services cannot start."""
    if paths := boot_order.repairs():
        yield finding("boot_order_cycle", f"The host's units contradict the order in {some(paths)}.")
    yield from _kubelet(host)
    if working:
        yield from _daemons(host, [each for each in working if each not in not_persistent])
        yield from _cdi_spec()
        yield from _peermem()


def stopped_units(host: Observation) -> list[str]:
    """List the units that `service_not_running` can be about, in the order of a boot."""
    stopped = {
        PERSISTENCED: _stopped(PERSISTENCED, host),
        IMEX: daemons.can_start(daemons.IMEX) and _stopped(IMEX, host),
        CDI_REFRESH: systemd.starts_at_boot(CDI_REFRESH) and not cdi.read(cdi.refreshed_path()),
        KUBELET: list(_kubelet(host)),
    }
    return [unit for unit, is_stopped in stopped.items() if is_stopped]


def _kubelet(host: Observation) -> Iterator[Finding]:
    if "kubernetes" not in host.workload.schedulers:
        for name in distributions.units():
            if unit := _stopped(name, host):
                yield finding("service_not_running", _describe(name, unit))
    if unit := _stopped(KUBELET, host):
        # Until its node joins a cluster, a kubelet has not been started, or exits and is restarted for ever.
        has_ended = unit["ActiveState"] != "activating" and unit["ExecMainStartTimestampMonotonic"] != "0"
        if has_ended or os.path.isdir(KUBELET_PODS):
            yield finding("service_not_running", _describe(KUBELET, unit))


def _daemons(host: Observation, gpus: Sequence[Reading]) -> Iterator[Finding]:
    if daemons.can_start(daemons.IMEX) and (unit := _stopped(IMEX, host)):
        yield finding("service_not_running", _describe(IMEX, unit))
    if unit := _stopped(PERSISTENCED, host):
        yield finding("service_not_running", _describe(PERSISTENCED, unit))
    is_asked_for = _runs(PERSISTENCED, host) and os.path.exists(systemd.drop_in(PERSISTENCED))
    if is_asked_for and (off := [gpu.address or "" for gpu in gpus if gpu.text("persistence_mode") == "Disabled"]):
        yield finding("persistence_mode_off", f"nvidia-smi reports persistence mode as disabled on {some(off)}.")


def _cdi_spec() -> Iterator[Finding]:
    specs = [each for each in cdi.specs() if each.kind == cdi.HOST_KIND and each.devices]
    path = cdi.refreshed_path()
    if (refreshed := cdi.read(path)) and refreshed.devices:
        specs.append(refreshed)  # It may be in a folder of the site's own.
    elif systemd.starts_at_boot(CDI_REFRESH) and (unit := _idle(CDI_REFRESH)):
        if specs:
            yield finding("service_not_running", f"{path} was not made. {_describe(CDI_REFRESH, unit)}")
        else:
            state = "names no GPU" if refreshed else "is absent"
            yield finding("cdi_spec_missing", f"{path} {state}. {_describe(CDI_REFRESH, unit)}")
    if specs and not specs[-1].has_uvm:  # The last one wins.
        yield finding("cdi_spec_incomplete", f"{specs[-1].path} lacks {cdi.UVM}.")


def _peermem() -> Iterator[Finding]:
    if os.path.isdir(f"{LOADED_MODULES}/nvidia_peermem"):
        return
    for path in sorted(glob.glob(MODULE_LISTS)):
        if "nvidia_peermem" in (line.strip().replace("-", "_") for line in read_value(path).splitlines()):
            yield finding("peermem_not_loaded", f"{path} lists nvidia_peermem, which is not loaded.")
            return


def _runs(name: str, host: Observation) -> bool:
    return name.removesuffix(".service")[:LONGEST_NAME] in host.workload.services


def _stopped(name: str, host: Observation) -> dict[str, str] | None:
    """Return the properties of a daemon that is to start at boot and does not run."""
    unit = _idle(name) if systemd.starts_at_boot(name) and not _runs(name, host) else None
    is_left_out = unit and unit["ConditionResult"] == "no" and unit["ConditionTimestampMonotonic"] != "0"
    return None if is_left_out else unit


def _idle(name: str) -> dict[str, str] | None:
    """Return a unit's properties, unless it is absent, masked, running or about to start."""
    unit = systemd.show(name, *PROPERTIES)
    keeps_failing = unit["SubState"].startswith("auto-restart")
    has_stopped = unit["ActiveState"] in ("inactive", "failed") and unit["Job"] in ("", "0")
    return unit if unit["LoadState"] == "loaded" and (keeps_failing or has_stopped) else None


def _describe(name: str, unit: dict[str, str]) -> str:
    if unit["ActiveState"] == "inactive":
        return f"{name} is enabled, and is not running."
    state = "has failed" if unit["ActiveState"] == "failed" else "keeps failing"
    return f"{name} {state}. Its last words: {quote(' '.join(systemd.log(name)[-2:]))}."
