"""How large a value from the user may be. YAML's aliases let a small file stand for an enormous one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils.basics.findings import Refusal

MOST_VALUES = 500_000
MOST_DEPTH = 64
MOST_TEXT = 16 * 1024 * 1024
"""Characters, in all the texts of one value together."""
LONGEST_TEXT = 64 * 1024
"""Characters, in a text that is not part of a list or mapping."""
MOST_BITS = 1024


def check(name: str, value: Any) -> None:
    """Refuse what is too large to print or to walk by recursion."""
    if excess := _excess(value):
        raise Refusal("invalid_setting", f"{name} {excess}.", remedy="Check what it is set to, and any YAML aliases.")


def _excess(value: Any) -> str:
    if isinstance(value, (str, bytes)) and len(value) > LONGEST_TEXT:
        return f"is longer than {LONGEST_TEXT} characters"
    level, values, text = [value], 0, 0
    for _depth in range(MOST_DEPTH + 1):
        below: list[Any] = []
        for each in level:
            if isinstance(each, (str, bytes)):
                text += len(each)
            elif isinstance(each, (list, tuple, set)):
                below += each
            elif isinstance(each, Mapping):
                below += (*each, *each.values())
            elif isinstance(each, int) and each.bit_length() > MOST_BITS:
                return "holds a number with hundreds of digits"
            if values + len(below) > MOST_VALUES or text > MOST_TEXT:
                return f"holds more than {MOST_VALUES} values or {MOST_TEXT} characters"
        if not below:
            return ""
        level, values = below, values + len(below)
    return f"is nested more than {MOST_DEPTH} deep"
