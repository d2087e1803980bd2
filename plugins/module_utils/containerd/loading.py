"""Why CRI would not load with a configuration that containerd accepts.

`containerd config dump` skips CRI's own validation, and the daemon carries on without a plugin that fails it. These
rules follow ValidatePluginConfig of 1.6 and 1.7, the three Validate functions of 2.x, and loadBaseOCISpecs.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..basics.findings import quote
from . import dumps
from .handlers import TYPE

LINUX_V1 = "io.containerd.runtime.v1.linux"
SNAPSHOTTER = "io.containerd.snapshotter.v1."
SNAPSHOTTERS = {"aufs", "blockfile", "btrfs", "devmapper", "erofs", "native", "overlayfs", "zfs"}
GO_DURATION = re.compile("[-+]?(0|((\\d+\\.?\\d*|\\.\\d+)([nu\u00b5\u03bcm]?s|m|h))+)")
DURATIONS = {
    dumps.CRI_2: ("stream_idle_timeout",),
    dumps.CRI_IMAGES: ("image_pull_progress_timeout",),
    dumps.CRI_RUNTIME: ("drain_exec_sync_io_timeout", "stats_collect_period", "stats_retention_period"),
}
CGROUP_2_SIGN = "/sys/fs/cgroup/cgroup.controllers"


def obstacle(dump: Mapping[str, Any]) -> str:
    """Return the first reason, or "" if none is known or CRI is switched off."""
    if dumps.disables_cri(dump) or "containerd" not in dumps.plugin(dump):
        return ""
    return next((reason for check in (_runtimes, _images, _others) for reason in check(dump)), "")


def _runtimes(dump: Mapping[str, Any]) -> Iterator[str]:
    cri, (default, handlers) = dumps.plugin(dump), dumps.runtimes(dump)
    if default not in handlers:
        yield f"default_runtime_name is {quote(default)}, and no handler has that name"
    elif handlers[default].get(TYPE) != LINUX_V1:
        for name, table in (("systemd_cgroup", cri), ("no_pivot", cri["containerd"])):
            if table.get(name):
                yield f"{name} is set, which only {LINUX_V1} allows; other handlers take it in their options"
    if cri["containerd"].get("untrusted_workload_runtime", {}).get(TYPE) and "untrusted" in handlers:
        yield "both untrusted_workload_runtime and a handler named untrusted are defined"
    for name, settings in handlers.items():
        yield from (f"handler {name} has {reason}" for reason in _handler(settings))


def _handler(settings: Mapping[str, Any]) -> Iterator[str]:
    for name in ("runtime_engine", "runtime_root"):
        if name in settings and settings.get(TYPE) != LINUX_V1:
            yield f"{name}, which only {LINUX_V1} allows"
    without_devices = "privileged_without_host_devices"
    if f"{without_devices}_all_devices_allowed" in settings and without_devices not in settings:
        yield f"{without_devices}_all_devices_allowed without {without_devices}"
    if settings.get("io_type", "streaming") != "streaming":
        yield f"io_type {quote(settings['io_type'])}, which is neither fifo nor streaming"
    if "cgroup_writable" in settings and not os.path.exists(CGROUP_2_SIGN):
        yield "cgroup_writable, which needs cgroup v2"
    if (spec := settings.get("base_runtime_spec")) and (flaw := _flaw_of_spec(spec)):
        yield f"base_runtime_spec {quote(spec)}, which {flaw}"


def _flaw_of_spec(path: str) -> str:
    try:  # The service runs in /, and Go's decoder stops after the first value.
        spec = json.JSONDecoder().raw_decode(Path("/", path).read_text(encoding="utf-8", errors="replace").lstrip())[0]
    except PermissionError:
        return ""  # The daemon is root.
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    except ValueError as error:
        return f"is not JSON ({error})"
    return "" if spec is None or isinstance(spec, dict) else "is not a JSON object"


def _images(dump: Mapping[str, Any]) -> Iterator[str]:
    images = dumps.plugin(dump, dumps.CRI_IMAGES)
    registry = images.get("registry", {})
    if registry.get("config_path"):
        if registry.get("mirrors"):
            yield "registry.mirrors is set together with registry.config_path"
        if any("tls" in each for each in registry.get("configs", {}).values()):
            yield "registry.configs has a tls table, and registry.config_path is set"
    name = images.get("containerd", images).get("snapshotter", "")
    exists = name in SNAPSHOTTERS or name in dump.get("proxy_plugins", {}) or SNAPSHOTTER + name in dump["plugins"]
    if name and (not exists or SNAPSHOTTER + name in dump.get("disabled_plugins", [])):
        yield f"snapshotter {quote(name)} is {'in disabled_plugins' if exists else 'not built in or in proxy_plugins'}"


def _others(dump: Mapping[str, Any]) -> Iterator[str]:
    for plugin, names in DURATIONS.items():
        for name in names:
            value = dumps.plugin(dump, plugin).get(name)
            if value and isinstance(value, str) and not GO_DURATION.fullmatch(value):
                yield f'{name} is {quote(value)}, not a duration such as "90s"'
    cni = dumps.plugin(dump).get("cni", {})
    if cni.get("bin_dir") and cni.get("bin_dirs") not in (None, [], ["/opt/cni/bin"]):
        yield "cni.bin_dir is set together with cni.bin_dirs"
