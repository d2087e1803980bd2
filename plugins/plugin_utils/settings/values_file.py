"""Reading gpu_operator_values, which is a mapping or names a values file."""

from __future__ import annotations

import os
from functools import reduce
from pathlib import Path
from typing import Any

from ...module_utils.basics.findings import Refusal
from ..basics import documents, parsers
from ..basics.mappings import merged


def parse(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, str):
        return parsers.mapping(name, value)
    path = os.path.expanduser(value.strip()) if value.strip().isprintable() else ""
    if not os.path.isfile(path):  # The text is not quoted: it may be values, with secrets in them.
        raise Refusal("invalid_setting", f"{name} is neither a mapping nor the path of a file on the controller.")
    found = documents.Reader(documents.typed).documents(Path(path))
    return reduce(merged, (parsers.mapping(path, each) for each in found if each is not None), {})
