"""Choosing a driver from what a repository offers. Pure: no host is touched here."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..basics import versions
from ..basics.findings import Refusal
from ..basics.versions import VersionRequest
from ..host.pci import PciGpu
from ..packages.model import Build
from . import hardware
from .sources import COMPANIONS, FABRIC_PARTS, Source


@dataclass(frozen=True)
class Needs:
    flavour: str
    fabric: str = ""
    kernel: str = ""
    """The kernel that boots next."""
    libraries: Sequence[str] = ()


@dataclass(frozen=True)
class Offer:
    version: str
    roots: list[str]
    """The packages to ask for at this version."""
    family: dict[str, str]
    """Every package of this driver version."""
    companions: list[str] = field(default_factory=list)
    """Packages to ask for that have versions of their own."""
    flaw: str = ""
    """Why it cannot be installed, if it cannot."""


def offers(source: Source, builds: Sequence[Build], needs: Needs) -> list[Offer]:
    """Return each driver in the repository, oldest first."""
    ordered = sorted(builds, key=lambda each: versions.numbers(each.version))
    by_upstream: dict[str, list[Build]] = {}
    for build in ordered:
        by_upstream.setdefault(versions.upstream(build.version), []).append(build)
    return [
        _offer(source, build, by_upstream[versions.upstream(build.version)], ordered, needs)
        for build in ordered
        if build.name in _names(source.modules[needs.flavour], build)
    ]


def family(version: str, builds: Sequence[Build]) -> dict[str, str]:
    """Return every package of a driver's version: at its revision if there is one, and otherwise at the newest."""
    siblings = [each for each in builds if versions.upstream(each.version) == versions.upstream(version)]
    siblings.sort(key=lambda each: (each.version == version, versions.numbers(each.version)))
    return {each.name: each.version for each in siblings}


def usable(on_offer: Sequence[Offer], gpus: Sequence[PciGpu], flavour: str) -> list[Offer]:
    return [each for each in _suitable(on_offer, gpus, flavour) if not each.flaw]


def choose(on_offer: Sequence[Offer], requested: VersionRequest, gpus: Sequence[PciGpu], flavour: str) -> Offer:
    """Take the newest driver that the requested version admits and the GPUs can use."""
    suitable, sound = _suitable(on_offer, gpus, flavour), usable(on_offer, gpus, flavour)
    if chosen := [each for each in sound if requested.admits(each.version)]:
        return chosen[-1]
    branches = ", ".join(dict.fromkeys(str(versions.branch(each.version)) for each in sound)) or "none"
    choices = f"Branches on offer for these GPUs: {branches}."
    if requested.text in versions.CHANNELS:
        raise Refusal("version_unknown", f"{requested.text!r} is not a version: it would change by itself. {choices}")
    if flawed := [each for each in suitable if requested.admits(each.version)]:
        raise Refusal("version_unknown", f"Driver {flawed[-1].version} cannot be used: {flawed[-1].flaw}. {choices}")
    asked = requested.text or (on_offer[0].version if on_offer else "")
    if asked and (reason := hardware.objection(gpus, versions.branch(asked), flavour)):
        subject = (
            f"Driver {requested.text} was asked for" if requested.text else f"The oldest driver on offer is {asked}"
        )
        raise Refusal("driver_unsupported", f"{subject}, but {reason}. {choices}")
    siblings = [
        versions.upstream(each.version) for each in sound if versions.branch(each.version) == versions.branch(asked)
    ]
    nearest = f" Versions of that branch: {', '.join(dict.fromkeys(siblings))}." if siblings else ""
    raise Refusal("version_unknown", f"No driver {requested.text} with the {flavour} module.{nearest} {choices}")


def _suitable(on_offer: Sequence[Offer], gpus: Sequence[PciGpu], flavour: str) -> list[Offer]:
    return [each for each in on_offer if not hardware.objection(gpus, versions.branch(each.version), flavour)]


def _offer(source: Source, module: Build, siblings: list[Build], builds: list[Build], needs: Needs) -> Offer:
    members = family(module.version, siblings)
    roots, flaws = [module.name], [_redirection(module)]
    libraries = (part for library in needs.libraries for part in source.libraries[library])
    required = (*source.required, *FABRIC_PARTS.get(needs.fabric, ()), *libraries)
    for part in (*required, *source.optional):
        names = _names(part, module)
        roots += [name for name in names if name in members][:1]
        if part in required and not members.keys() & names:
            flaws.append(f"the repository has no matching {names[0]}")
    companions = [
        *source.unversioned,
        *(name for cause in (*roots, needs.fabric) for name in COMPANIONS.get(cause, ())),
    ]
    if source.prebuilt:
        # A signed module is versioned with its kernel, and names the one driver that it fits.
        (name,) = _names((source.prebuilt[needs.flavour] + needs.kernel,), module)
        fitting = [each for each in builds if each.name == name and versions.upstream(module.version) in each.depends]
        roots.append(name)
        members |= {each.name: each.version for each in fitting}
        flaws.append("" if fitting else f"it has no prebuilt module for kernel {needs.kernel}")
    return Offer(module.version, roots, members, companions, next(filter(None, flaws), ""))


def _redirection(module: Build) -> str:
    """A transitional package keeps its old version number, and installs something else."""
    branches = set(re.findall(r"nvidia-[a-z-]+-(\d{3})\b", module.depends)) - {str(versions.branch(module.version))}
    if branches:
        return f"{module.name} is a transitional package that installs branch {min(branches)}"
    if module.section.endswith("oldlibs") or ("open" not in module.name and re.search(r"-open-dkms\b", module.depends)):
        return f"{module.name} is a transitional package"
    return ""


def _names(part: Sequence[str], build: Build) -> list[str]:
    return [name.format(branch=versions.branch(build.version)) for name in part]
