"""Where containerd's config versions keep things, and what a dump says about GPUs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils.containerd import dumps
from ...module_utils.containerd.handlers import HANDLER, Runtimes
from .toml_edit import Key

CRI_TABLE_2 = ("plugins", dumps.CRI_2)
CRI_TABLE_3 = ("plugins", dumps.CRI_RUNTIME)
LIST_KEYS = ("disabled_plugins", "required_plugins")
# What 2.0 left in the old table.
STREAMING = (
    "disable_tcp_service stream_server_address stream_server_port stream_idle_timeout enable_tls_streaming "
    "x509_key_pair_streaming"
).split()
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


def handlers_table(version: int) -> Key:
    return (*cri_table(version), "containerd", "runtimes")


def default_key(version: int) -> Key:
    return (*cri_table(version), "containerd", "default_runtime_name")


def handler_key(version: int, setting: str, handler: str = HANDLER) -> Key:
    """Return the key of a setting that is named as in `handlers.settings`."""
    return (*handlers_table(version), handler, *setting.split(".", 1))


def in_version(key: Key, version: int) -> Key:
    """Return a key of the table that has the handlers, as a file of this config version has it."""
    key = ("plugins", *key[1:]) if key[0].lower() == "plugins" else key
    is_migrated = key[:2] == CRI_TABLE_3 or (key[:2] == CRI_TABLE_2 and len(key) > 2 and key[2] not in STREAMING)
    return (*cri_table(version), *key[2:]) if is_migrated else key


def full_names(plugins: list[str]) -> list[str]:
    return [FULL_NAMES.get(name, name) for name in plugins]


def runtimes(dump: Mapping[str, Any]) -> Runtimes:
    default, handlers = dumps.runtimes(dump)
    return Runtimes.of(default, dumps.plugin(dump).get("enable_cdi", False), handlers)


def is_ours(key: Key, version: int) -> bool:
    """Tell whether adding the handler is meant to change this setting."""
    meant = [
        (*handlers_table(version), HANDLER),
        (*cri_table(version), "enable_cdi"),
        default_key(version),
        ("plugins", dumps.CRI_IMAGES, "runtime_platforms", HANDLER),  # 2.x derives it from a handler's snapshotter.
        *((name,) for name in ("version", "imports", *LIST_KEYS)),
    ]
    folded = tuple(name if depth == 4 else name.lower() for depth, name in enumerate(key))  # Not a handler's name
    return any(folded[: len(prefix)] == prefix for prefix in meant)


def unrelated_differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """Name the settings that differ, leaving out those that adding the handler is meant to change."""
    old, new = dict(flatten(before)), dict(flatten(after))
    changed = [key for key in sorted(old.keys() | new.keys()) if old.get(key) != new.get(key)]
    return [".".join(key) for key in changed if not is_ours(key, after.get("version", 2))]


def flatten(table: Mapping[str, Any], prefix: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from flatten(value, (*prefix, name))
        else:
            yield (*prefix, name), value
