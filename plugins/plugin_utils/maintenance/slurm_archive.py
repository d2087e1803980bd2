"""The collection's host code as one archive that Python can run, for Slurm's programs."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parents[2] / "module_utils"
MAIN = """\
import json, sys
from baremetal_gpu.slurm.programs import main
sys.exit(main(sys.argv[1], *json.loads({options!r})))
"""


def build(health_options: dict[str, Any], excused: Sequence[str] = ()) -> bytes:
    """The same code and options give the same bytes: nothing is dated, and no compressor has a say."""
    buffer = io.BytesIO(sources())
    with zipfile.ZipFile(buffer, "a") as archive:
        options = json.dumps([health_options, list(excused)], sort_keys=True)
        archive.writestr(zipfile.ZipInfo("__main__.py"), MAIN.format(options=options))
    return buffer.getvalue()


@cache
def sources() -> bytes:
    """Return the part that all hosts share."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(SOURCE.rglob("*.py")):
            archive.writestr(zipfile.ZipInfo(f"baremetal_gpu/{path.relative_to(SOURCE)}"), path.read_bytes())
    return buffer.getvalue()
