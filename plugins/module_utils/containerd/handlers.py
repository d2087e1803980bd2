"""A CRI configuration's runtime handlers, in one form whether they come from a dump or from the daemon."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from . import keys

HANDLER = "nvidia"
RUNTIME = "/usr/bin/nvidia-container-runtime"
SHIM = "io.containerd.runc.v2"
RUNC_SHIMS = (SHIM, "io.containerd.runc.v1")
OPTION = "options."
TYPE, BINARY, SYSTEMD_CGROUP = "runtime_type", f"{OPTION}BinaryName", f"{OPTION}SystemdCgroup"
# The fields of CRI's Runtime struct and of the runc shim's Options, from 1.6 to 2.3.
FIELDS = (
    "runtime_type runtime_path runtime_engine runtime_root pod_annotations container_annotations base_runtime_spec "
    "privileged_without_host_devices privileged_without_host_devices_all_devices_allowed cgroup_writable "
    "cni_conf_dir cni_max_conf_num snapshotter sandbox_mode sandboxer io_type"
).split()
OPTIONS = (
    "NoPivotRoot NoNewKeyring ShimCgroup IoUid IoGid BinaryName Root CriuPath SystemdCgroup CriuImagePath "
    "CriuWorkPath TaskApiAddress TaskApiVersion"
).split()
WHEN_EMPTY = {"sandbox_mode": "podsandbox", "sandboxer": "podsandbox", "io_type": "fifo"}


@dataclass(frozen=True)
class Handler:
    binary: str
    systemd_cgroup: bool
    settings: dict[str, Any] = field(default_factory=dict, hash=False)
    """Its other settings, as `settings` gives them."""

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Handler:
        # The daemon may have another name than the files for a field that is newer than FIELDS.
        known = (name for name in values if name in FIELDS or name.startswith(OPTION))
        rest = {name: values[name] for name in known if values[name] and name not in (BINARY, SYSTEMD_CGROUP)}
        return cls(values.get(BINARY, ""), bool(values.get(SYSTEMD_CGROUP)), rest)


@dataclass(frozen=True)
class Runtimes:
    """The part of a CRI configuration that matters for GPUs."""

    default: str
    cdi: bool
    nvidia: Handler | None
    default_handler: Handler | None = field(default=None, compare=False)
    """The handler whose cgroup driver the kubelet is told of."""

    @classmethod
    def of(cls, default: str, cdi: bool, handlers: Mapping[str, Mapping[str, Any]]) -> Runtimes:
        found = handlers.get(HANDLER), first_on_runc(handlers, default)
        return cls(default, cdi, *(None if each is None else Handler.of(each) for each in found))


def settings(table: Mapping[str, Any], major: int) -> dict[str, Any]:
    """Return what is not empty or a default in a handler, under its usual name, such as options.BinaryName."""
    # The daemon reports base_runtime_spec as baseRuntimeSpec.
    usual = {name.replace("_", ""): name for name in FIELDS}
    values = {usual.get(name.lower().replace("_", ""), name): table[name] for name in table if name != "options"}
    # Dumps and the daemon show the options as they were written. They are decoded only when a pod starts.
    options = table.get("options") or {}
    known = {name.lower() for name in OPTIONS}
    values |= {OPTION + name: value for name, value in options.items() if name.lower() not in known}
    for name in OPTIONS:
        if read := keys.spellings(name, sorted(options), major):
            values[OPTION + name] = options[read[-1]]
    return {name: value for name, value in values.items() if value and value != WHEN_EMPTY.get(name)}


def first_on_runc(handlers: Mapping[str, Mapping[str, Any]], default: str) -> Mapping[str, Any] | None:
    """Return the default handler, or runc where the default has a shim with other options, such as Kata's."""
    found = (handlers[name] for name in (default, "runc") if name in handlers)
    return next((each for each in found if each.get(TYPE) in RUNC_SHIMS), None)
