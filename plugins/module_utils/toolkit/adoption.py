"""Taking over a toolkit that someone else installed, without touching it. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..basics import versions
from ..packages.model import Installed, PackageSet
from ..packages.moves import Sets
from ..packages.pinned import EARLIER_SETS_KEPT

FIRST_WITH_CDI_REFRESH = (1, 18)
BASE = "nvidia-container-toolkit-base"
PACKAGES = ("libnvidia-container1", "libnvidia-container-tools", BASE, "nvidia-container-toolkit")
FOUND = "host"
"""The source of a set that the collection did not choose."""


def take_over(sets: Sets, installed: Mapping[str, Installed], helpers: Sequence[str]) -> Sets:
    """Adopt a working toolkit if none is recorded, or if someone has upgraded the recorded one."""
    present = {name: installed[name] for name in PACKAGES if name in installed}
    # The base package alone serves CDI.
    if sets.installing or BASE not in present or not all(each.complete for each in present.values()):
        return sets
    version, packages = present[BASE].version, {name: each.version for name, each in present.items()}
    if {release(each) for each in packages.values()} != {release(version)} or release(version) < FIRST_WITH_CDI_REFRESH:
        return sets
    found = PackageSet(version, packages, dict.fromkeys(PACKAGES, version) | packages, list(helpers), source=FOUND)
    if not sets.active:
        return replace(sets, active=found, adopted=True)
    if release(version) <= release(sets.active.version):
        return sets
    earlier = [each for each in (sets.previous, *sets.earlier) if each][:EARLIER_SETS_KEPT]
    return replace(sets, active=found, previous=sets.active, earlier=earlier, restored=False)


def newest_part(installed: Mapping[str, Installed]) -> str:
    """Return the newest release that any of the toolkit's installed packages is of."""
    found = (versions.upstream(installed[name].version) for name in PACKAGES if name in installed)
    return max(found, key=versions.numbers, default="")


def release(version: str) -> tuple[int, ...]:
    return versions.numbers(versions.upstream(version))[:3]
