"""The options of the module gpu_verify."""

from __future__ import annotations

from typing import Any

from ..basics.findings import Refusal
from . import tools
from .model import BURN_IN, LEVELS, QUICK, Request

ARGUMENTS: dict[str, Any] = {
    "level": {"type": "str", "choices": list(LEVELS), "default": QUICK},
    "duration": {"type": "int"},
    "tools": {"type": "list", "elements": "str", "choices": list(tools.NAMES), "default": []},
    "excused": {"type": "list", "elements": "str", "default": []},
    "slow_is_fatal": {"type": "bool", "default": False},
    "accept_figures": {"type": "bool", "default": False},
    "action": {"type": "str", "choices": ["run", "start", "result", "stop"], "default": "run"},
    "run_id": {"type": "str"},
}


def read(given: dict[str, Any]) -> Request:
    duration = given["duration"]
    if given["level"] == BURN_IN and not (duration or 0) > 0:
        raise Refusal("invalid_setting", "A burn-in has no duration.", remedy="Give a duration of more than 0 seconds.")
    if given["level"] != BURN_IN and duration:
        evidence = f"Level {given['level']} has a duration."
        raise Refusal("invalid_setting", evidence, remedy="Leave it out, or choose the level burn-in.")
    if given["action"] != "run" and not given["run_id"]:
        raise Refusal("invalid_setting", f"Action {given['action']} has no run_id.", remedy="Give the run a name.")
    return Request(
        given["level"],
        duration or 0,
        given["tools"],
        given["excused"],
        slow_is_fatal=given["slow_is_fatal"],
        accept_figures=given["accept_figures"],
    )
