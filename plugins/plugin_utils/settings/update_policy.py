"""The variables that ask for kernel and OS updates."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils.updates.model import GROUPS, NONE, SCOPES, UpdatePolicy
from ..basics import agreement, parsers

FIELDS = {"scope": "os_updates", "kernel": "kernel", "also": "update_also", "require_trial_boot": "require_trial_boot"}

kernel = parsers.matching(
    r"[0-9]{1,3}\.[0-9]{1,3}\.[0-9]+[-+][A-Za-z0-9_.+~-]{1,60}",
    "Write the release as `uname -r` prints it, such as 6.8.0-60-generic.",
)


def scope(name: str, value: Any) -> str:
    # YAML reads `off` and `no` as false.
    return NONE if str(value).strip().lower() in ("false", "off", "no") else parsers.one_of(*SCOPES)(name, value)


def groups(name: str, value: Any) -> list[str]:
    return sorted({parsers.one_of(*GROUPS)(name, each) for each in parsers.names(name, value)})


def of(pool_settings: Mapping[str, Any]) -> UpdatePolicy:
    return UpdatePolicy(**{field: pool_settings[variable] for field, variable in FIELDS.items()})


def agreed(pool: str, policies: Mapping[str, UpdatePolicy]) -> UpdatePolicy:
    # Whether a host can boot a kernel once is its own affair.
    variables = {field: f"gpu_node_pool_{FIELDS[field]}" for field in ("scope", "kernel", "also")}
    return agreement.shared(pool, policies, variables)
