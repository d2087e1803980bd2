"""Choosing a driver from what a repository offers. Pure: no host is touched here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..basics import versions
from ..basics.findings import Refusal
from ..basics.versions import Wish
from ..host.pci import PciGpu
from ..packages.model import Build
from . import hardware
from .sources import Source


@dataclass(frozen=True)
class Offer:
    version: str
    roots: list[str]
    """The packages to ask for."""
    family: dict[str, str]
    """Every package of this driver version."""


def offers(source: Source, builds: Sequence[Build], flavour: str) -> list[Offer]:
    """Return each complete driver in the repository, oldest first."""
    families: dict[str, dict[str, str]] = {}
    for build in sorted(builds, key=lambda each: versions.numbers(each.version)):
        families.setdefault(versions.upstream(build.version), {})[build.name] = build.version
    found = []
    for build in builds:
        branch = versions.branch(build.version)
        if build.name not in (name.format(branch=branch) for name in source.modules[flavour]):
            continue
        same_revision = {each.name: each.version for each in builds if each.version == build.version}
        family = families[versions.upstream(build.version)] | same_revision
        required = [_first_present(names, branch, family) for names in source.required]
        optional = [_first_present(names, branch, family) for names in source.optional]
        if all(required):
            found.append(Offer(build.version, [build.name, *filter(None, required + optional)], family))
    return sorted(found, key=lambda offer: versions.numbers(offer.version))


def choose(on_offer: Sequence[Offer], wish: Wish, gpus: Sequence[PciGpu], flavour: str) -> Offer:
    """Take the newest driver that the wish admits and the GPUs can use."""
    usable = [each for each in on_offer if not hardware.objection(gpus, versions.branch(each.version), flavour)]
    chosen = [each for each in usable if wish.admits(each.version)]
    if chosen:
        return chosen[-1]
    branches = ", ".join(dict.fromkeys(str(versions.branch(each.version)) for each in usable)) or "none"
    choices = f"Branches on offer for these GPUs: {branches}."
    if wish.text in versions.CHANNELS:
        raise Refusal("version_unknown", f"{wish.text!r} is not a version: it would change by itself. {choices}")
    asked = wish.text or (on_offer[0].version if on_offer else "")
    if asked and (reason := hardware.objection(gpus, versions.branch(asked), flavour)):
        subject = f"Driver {wish.text} was asked for" if wish.text else f"The oldest driver on offer is {asked}"
        raise Refusal("driver_unsupported", f"{subject}, but {reason}. {choices}")
    siblings = [
        versions.upstream(each.version) for each in usable if versions.branch(each.version) == versions.branch(asked)
    ]
    nearest = f" Versions of that branch: {', '.join(dict.fromkeys(siblings))}." if siblings else ""
    raise Refusal("version_unknown", f"No driver {wish.text} with the {flavour} module.{nearest} {choices}")


def _first_present(names: Sequence[str], branch: int, family: dict[str, str]) -> str | None:
    return next((name for name in (each.format(branch=branch) for each in names) if name in family), None)
