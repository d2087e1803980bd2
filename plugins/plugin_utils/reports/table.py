"""Plain-text tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence


def render(columns: Sequence[str], rows: Sequence[Mapping[str, str]]) -> str:
    lines = [[name.replace("_", " ").upper() for name in columns], *([row[name] for name in columns] for row in rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip() for line in lines
    )
