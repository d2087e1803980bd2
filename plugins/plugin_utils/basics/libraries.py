"""The controller's Python requirements, imported when first needed so that their absence is a finding."""

from __future__ import annotations

import importlib
import sys
from contextlib import suppress
from typing import Any

from ...module_utils.basics.findings import Refusal


def require(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise Refusal("controller_incomplete", f"{sys.executable} cannot import {name}: {error}.") from error


def preload(name: str) -> None:
    """Import a library in Ansible's main process, so that the worker it forks for each task need not."""
    with suppress(Refusal):
        require(name)
