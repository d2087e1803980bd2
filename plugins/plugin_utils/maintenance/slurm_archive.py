"""The collection's host code as one archive that Python can run, for Slurm's programs."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Sequence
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
    entries = {f"baremetal_gpu/{path.relative_to(SOURCE)}": path.read_bytes() for path in sorted(SOURCE.rglob("*.py"))}
    entries["__main__.py"] = MAIN.format(options=json.dumps([health_options, list(excused)], sort_keys=True)).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in entries.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()
