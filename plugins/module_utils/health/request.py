"""The options of a health check."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..basics import versions
from ..basics.codes.entry import FATAL, WARNING
from ..basics.findings import Refusal
from . import waivers
from .smi import DEFAULT_TIMEOUT
from .waivers import Waiver

ARGUMENTS: dict[str, Any] = {
    "timeout": {"type": "float", "default": DEFAULT_TIMEOUT},
    "expected_version": {"type": "raw"},
    "expected_gpus": {"type": "int"},
    "waivers": {"type": "list", "elements": "dict", "default": []},
    "link_severity": {"type": "str", "choices": [WARNING, FATAL], "default": WARNING},
}


@dataclass(frozen=True)
class Request:
    timeout: float = DEFAULT_TIMEOUT
    expected_version: str = ""
    expected_gpus: int | None = None
    waivers: list[Waiver] = field(default_factory=list)
    link_severity: str = WARNING
    remember: bool = False
    """Whether to note the reading in the GPUs' history. It is no option of gpu_health_info, which only reads."""

    @classmethod
    def from_options(cls, given: dict[str, Any]) -> Request:
        if not given["timeout"] > 0:
            raise Refusal("invalid_setting", f"timeout is {given['timeout']}.", remedy="Give more than 0 seconds.")
        version = versions.driver_version("expected_version", given["expected_version"])
        waived = waivers.parse("waivers", given["waivers"])
        severity, remember = given.get("link_severity", WARNING), given.get("remember", False)
        return cls(given["timeout"], version, given["expected_gpus"], waived, severity, remember)
