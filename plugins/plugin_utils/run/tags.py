"""Which of the collection's roles --tags and --skip-tags select."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from .context import Context

ROLES = sorted(each.name for each in (Path(__file__).resolve().parents[3] / "roles").iterdir())


def selects(context: Context, *tags: str) -> bool:
    """Tell whether Ansible runs a task of this play that has these tags."""
    return is_selected({*tags, *context.play.tags}, wanted(context), unwanted(context))


def wanted(context: Context) -> list[str]:
    return list(context.variables["ansible_run_tags"])


def unwanted(context: Context) -> list[str]:
    return list(context.variables["ansible_skip_tags"])


def is_selected(tags: set[str], only: Collection[str], skip: Collection[str]) -> bool:
    own = tags or {"untagged"}
    tagged = set() if own == {"untagged"} else {"tagged"}
    selecting = own if "never" in own else own | tagged | {"all"}
    runs = not only or "always" in own or not selecting.isdisjoint(only)
    if "all" in skip:
        return runs and "always" in own and "always" not in skip
    return runs and (own | tagged).isdisjoint(skip)
