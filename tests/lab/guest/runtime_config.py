"""The stand-in runtime's settings: a few of the real ones."""

from __future__ import annotations

import json
import tomllib
from pathlib import Path
from typing import Any

PATH = Path("/etc/nvidia-container-runtime/config.toml")
TRUST_VARIABLE = "accept-nvidia-visible-devices-envvar-when-unprivileged"
DEFAULTS = {TRUST_VARIABLE: True, "nvidia-container-runtime.log-level": "info"}


def read() -> dict[str, Any]:
    written = tomllib.loads(PATH.read_text()) if PATH.exists() else {}
    nested = {
        f"{table}.{key}": value
        for table, item in written.items()
        if isinstance(item, dict)
        for key, value in item.items()
    }
    return {key: (written | nested).get(key, default) for key, default in DEFAULTS.items()}


def render(assignments: list[str]) -> str:
    settings = read()
    for key, _equals, text in (each.partition("=") for each in assignments):
        if key not in DEFAULTS:
            raise SystemExit(f"invalid --set option {key}={text}: invalid config option: undefined field")
        settings[key] = text == "true" if isinstance(DEFAULTS[key], bool) else text
    return "\n".join(f"{key} = {json.dumps(value)}" for key, value in settings.items())
