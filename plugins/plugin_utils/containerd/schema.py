"""Where containerd's config versions keep things, and what a dump says about GPUs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...module_utils.containerd import cri
from ...module_utils.containerd.cri import HANDLER, Runtimes
from .toml_edit import Key, lookup

CRI_TABLE_2 = ("plugins", "io.containerd.grpc.v1.cri")
CRI_TABLE_3 = ("plugins", "io.containerd.cri.v1.runtime")
CRI_PLUGINS = {CRI_TABLE_2[1], CRI_TABLE_3[1], "io.containerd.cri.v1.images"}
LIST_KEYS = ("disabled_plugins", "required_plugins")
# Config version 1 names plugins by id alone.
PLUGIN_TYPES = {
    "grpc.v1": "cri",
    "monitor.v1": "cgroups",
    "runtime.v1": "linux",
    "runtime.v2": "task",
    "gc.v1": "scheduler",
    "metadata.v1": "bolt",
    "internal.v1": "opt restart tracing",
    "tracing.processor.v1": "otlp",
    "nri.v1": "nri",
    "service.v1": "diff-service tasks-service",
    "snapshotter.v1": "aufs btrfs devmapper native overlayfs zfs",
}
FULL_NAMES = {name: f"io.containerd.{kind}.{name}" for kind, names in PLUGIN_TYPES.items() for name in names.split()}


def cri_table(version: int) -> Key:
    return CRI_TABLE_2 if version <= 2 else CRI_TABLE_3


def full_names(plugins: list[str]) -> list[str]:
    return [FULL_NAMES.get(name, name) for name in plugins]


def cri_settings(dump: dict[str, Any]) -> dict[str, Any]:
    """A dump is always in the release's newest layout, whatever version the files have."""
    settings: dict[str, Any] = lookup(dump, cri_table(dump.get("version", 2))) or {}
    return settings


def runtimes(dump: dict[str, Any]) -> Runtimes:
    settings = cri_settings(dump)
    nvidia = cri.handler(lookup(settings, ("containerd", "runtimes", HANDLER)))
    return Runtimes(
        lookup(settings, ("containerd", "default_runtime_name")) or "", settings.get("enable_cdi", False), nvidia
    )


def systemd_cgroup(dump: dict[str, Any]) -> bool:
    """Return the default handler's cgroup driver, which is the one that the kubelet is told of."""
    handlers = lookup(cri_settings(dump), ("containerd", "runtimes")) or {}
    default = runtimes(dump).default
    return bool(
        lookup(handlers, ("runc" if default == HANDLER and "runc" in handlers else default, "options", "SystemdCgroup"))
    )


def unrelated_differences(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """Name the settings that differ, leaving out those that adding the handler is meant to change."""
    table = cri_table(after.get("version", 2))
    meant = [
        (*table, "containerd", "runtimes", HANDLER),
        (*table, "enable_cdi"),
        (*table, "containerd", "default_runtime_name"),
    ]
    meant += [("imports",), *((key,) for key in LIST_KEYS)]
    old, new = dict(flatten(before)), dict(flatten(after))
    changed = [key for key in sorted(old.keys() | new.keys()) if old.get(key) != new.get(key)]
    return [".".join(key) for key in changed if not any(key[: len(prefix)] == prefix for prefix in meant)]


def flatten(table: dict[str, Any], prefix: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from flatten(value, (*prefix, name))
        else:
            yield (*prefix, name), value
