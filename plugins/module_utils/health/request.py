"""The options of a health check."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..basics import versions
from ..basics.findings import Refusal
from . import waivers
from .smi import DEFAULT_TIMEOUT
from .waivers import Waiver

ARGUMENTS: dict[str, Any] = {
    "timeout": {"type": "float", "default": DEFAULT_TIMEOUT},
    "expected_version": {"type": "raw"},
    "expected_gpus": {"type": "int"},
    "waivers": {"type": "list", "elements": "dict", "default": []},
}


@dataclass(frozen=True)
class Request:
    timeout: float = DEFAULT_TIMEOUT
    expected_version: str = ""
    expected_gpus: int | None = None
    waivers: list[Waiver] = field(default_factory=list)

    @classmethod
    def from_options(cls, given: dict[str, Any]) -> Request:
        if not given["timeout"] > 0:
            raise Refusal("invalid_setting", f"timeout is {given['timeout']}.", remedy="Give more than 0 seconds.")
        version = versions.driver_version("expected_version", given["expected_version"])
        return cls(given["timeout"], version, given["expected_gpus"], waivers.parse("waivers", given["waivers"]))
