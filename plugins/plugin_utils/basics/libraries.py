"""The controller's Python requirements, imported when first needed so that their absence is a finding."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from ...module_utils.basics.findings import Refusal


def require(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise Refusal("controller_incomplete", f"{sys.executable} cannot import {name}: {error}.") from error
