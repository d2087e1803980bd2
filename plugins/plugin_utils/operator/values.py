"""The chart values for a cluster whose hosts bring their own driver and toolkit."""

from __future__ import annotations

import copy
from typing import Any

from ...module_utils.basics.findings import Refusal

REQUIRED = {("driver", "enabled"): False, ("toolkit", "enabled"): False, ("cdi", "enabled"): True}


def complete(user_values: dict[str, Any]) -> dict[str, Any]:
    values = copy.deepcopy(user_values)
    for (section, key), required in REQUIRED.items():
        table = values.setdefault(section, {})
        if not isinstance(table, dict) or table.setdefault(key, required) is not required:
            raise Refusal(
                "invalid_setting",
                f"gpu_operator_values overrides {section}.{key}, which must be {str(required).lower()}.",
                remedy="Remove it: the hosts provide the driver and the toolkit, and pods get GPUs through CDI.",
            )
    return values
