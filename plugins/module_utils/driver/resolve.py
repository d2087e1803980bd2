"""Turning a request into an exact package set and its plan, by the package manager's dry run."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..basics import versions
from ..basics.codes.entry import WARNING
from ..basics.findings import Finding, Refusal, finding, some
from ..host import boot
from ..host.kernel_module import OPEN
from ..host.observation import Observation
from ..packages import kernels, plans
from ..packages.model import PREBUILT_MODULES, Build, Catalogue, PackageSet, Transaction, without_architecture
from ..packages.pinned import Pinned
from . import adoption, choice, hardware
from .choice import Needs, Offer
from .kernel_packages import KernelPackages
from .request import Request
from .sources import Source

# The rest of a driver is named by its source, or comes as a dependency.
CARRIED_OVER = re.compile(r"libnvidia-(?!compute|nscq|fmdrv|imex)|xserver-xorg-video-nvidia|.*:i386$")


def on_offer(
    request: Request, source: Source, host: Observation, builds: Sequence[Build], flavours: Sequence[str]
) -> dict[str, list[Offer]]:
    found = {flavour: choice.offers(source, builds, _needs(request, host, flavour)) for flavour in flavours}
    if not any(found.values()) and source.if_empty:
        evidence = f"The host's sources have no driver with the {flavours[0]} module."
        raise Refusal("version_unknown", evidence, remedy=source.if_empty)
    return found


@dataclass
class Resolver:
    request: Request
    source: Source
    host: Observation
    pinned: Pinned
    catalogue: Catalogue
    findings: list[Finding]

    def new_set(self) -> PackageSet:
        request, host = self.request, self.host
        flavour = hardware.module_flavour(host.gpus, request.flavour)
        offers = on_offer(request, self.source, host, self.catalogue.builds(), [flavour])[flavour]
        offer = choice.choose(offers, request.version, host.gpus, flavour)
        self._require(offer.companions)
        stream = f"{versions.branch(offer.version)}-{'open' if flavour == OPEN else 'dkms'}"
        stream = stream if stream in self.catalogue.streams() else ""
        outline = PackageSet(
            offer.version,
            {},
            offer.family,
            offer.companions,
            flavour,
            self.source.name,
            stream,
            request.fabric_of(host),
        )
        return self._switching_to(outline, [*offer.roots, *offer.companions], {})

    def replanned(self, known: PackageSet, parts: Sequence[Sequence[str]]) -> PackageSet:
        """Plan a recorded set for the host as it is now. Its files serve, since the repository may have dropped it."""
        cache, outline = self.pinned.cache, self._with_family(known)
        lacking = cache.lacks(known)
        files = {name: str(path) for name, path in cache.archives(known).items() if name not in lacking}
        helpers = [name for name in known.helpers if not name.startswith(kernels.TIED_TO_A_KERNEL)]
        roots = [*known.packages, *self._on_offer(parts, outline)]
        return self._switching_to(replace(outline, helpers=helpers), roots, files)

    def extended(self, active: PackageSet, parts: Sequence[Sequence[str]]) -> PackageSet | None:
        """Plan the installed driver with these parts too, or return None if the repository has none of them."""
        outline = self._with_family(active)
        if not (roots := self._on_offer(parts, outline)):
            return None
        trial = self.catalogue.simulate(roots, outline.pins, [])
        if trial.removals:
            raise Refusal("package_conflict", f"Installing {some(roots)} would remove {some(trial.removals)}.")
        return self._after(trial, outline, [*active.packages, *roots])

    def _switching_to(self, outline: PackageSet, roots: list[str], files: Mapping[str, str]) -> PackageSet:
        installed, family, ours = self.pinned.installed, outline.pins, self._ours
        roots = list(dict.fromkeys((*roots, *successors(ours, outline.version, roots, family))))
        for_kernels = self._kernel_packages(outline)
        helpers = [*self.pinned.manager.helpers, *outline.helpers]
        pins = {**family, **{name: version for name, version in for_kernels.items() if version}}
        # Built and prebuilt modules do not conflict, so the other kind is removed by name.
        other_kind = re.compile(r"nvidia-(dkms|headless-\d)" if self.source.prebuilt else PREBUILT_MODULES)
        obsolete = sorted(name for name in ours - set(roots) if name not in family or other_kind.match(name))
        wanted = [files.get(name, name) for name in (*roots, *for_kernels)]
        wanted += [name for name in helpers if name not in installed and name not in roots]
        trial = self.catalogue.simulate(wanted, pins, obsolete)
        # Dependencies are loose, so a package of the old driver can satisfy the new one and stay behind.
        staying = ours - {*trial.installs, *trial.removals}
        stragglers = sorted(name for name in staying if name in family and family[name] != installed[name].version)
        # A metapackage of signed modules that follows the driver would take the newest kernel along.
        followers = [
            name
            for name in trial.installs
            if name.startswith(PREBUILT_MODULES) and name in installed and name not in (*roots, *for_kernels)
        ]
        followers = followers if kernels.changed_by(trial, installed) else []
        if stragglers or followers:
            trial = self.catalogue.simulate([*wanted, *stragglers], pins, [*obsolete, *followers])
        trial.refuse_removals_beyond({*ours, *adoption.leftovers(installed, ours)})
        found = self._after(trial, outline, [*roots, *(ours & family.keys())])
        return replace(found, helpers=sorted({*helpers, *for_kernels} - found.packages.keys()))

    def _after(self, trial: Transaction, outline: PackageSet, members: Sequence[str]) -> PackageSet:
        """Return the set as the transaction would leave it, or refuse the transaction."""
        installed, family = self.pinned.installed, outline.pins
        kernels.refuse_change(trial, installed)
        strays = [
            f"{name} {version}"
            for name, version in trial.installs.items()
            if adoption.is_driver_package(name, version)
            and family.get(name, family.get(without_architecture(name))) != version
        ]
        if strays:
            raise Refusal("package_conflict", f"Driver {outline.version} would be mixed with {some(strays)}.")
        afterwards = {name: each.version for name, each in installed.items() if name not in trial.removals}
        afterwards |= trial.installs
        available = {(each.name, each.version) for each in self.catalogue.builds()} | outline.packages.items()
        packages = {
            name: afterwards[name]
            for name in sorted({*members, *(family.keys() & trial.installs.keys())})
            if (name, afterwards.get(name)) in available
        }
        plan = plans.of(trial, packages, installed)
        if held := sorted(plan.before.keys() & self.pinned.manager.holds() - self._ours):
            raise Refusal("package_conflict", f"The transaction would change {some(held)}, which the host holds.")
        return replace(outline, packages=packages, pins=family | packages, plan=plan)

    @property
    def _ours(self) -> set[str]:
        sets = self.pinned.sets
        names = {name for each in (sets.active, sets.installing) if each for name in each.packages}
        return names & self.pinned.installed.keys()

    def _kernel_packages(self, driver: PackageSet) -> dict[str, str]:
        running, finder = self.host.system.kernel, KernelPackages(self.pinned, self.catalogue, self.findings)
        if not self.source.prebuilt:
            return finder.headers(running, boot.next_kernel(running))
        prefix = self.source.prebuilt[driver.flavour].format(branch=versions.branch(driver.version))
        return finder.signed_modules(prefix, boot.next_kernel(running), driver.pins)

    def _with_family(self, driver: PackageSet) -> PackageSet:
        family = choice.family(driver.version, self.catalogue.builds())
        return replace(driver, pins=family | driver.pins | driver.packages)

    def _on_offer(self, parts: Sequence[Sequence[str]], driver: PackageSet) -> list[str]:
        offered = choice.family(driver.version, self.catalogue.builds()) if parts else {}
        if absent := [names[0] for names in parts if not offered.keys() & names]:
            evidence = f"The repository has no {some(absent)} for driver {driver.version}."
            remedy = "Roll out a driver that the repository still has, or offer these packages on a mirror."
            self.findings.append(finding("version_unknown", evidence, remedy=remedy, severity=WARNING))
        return [name for names in parts for name in [each for each in names if each in offered][:1]]

    def _require(self, companions: Sequence[str]) -> None:
        if absent := [
            name for name in companions if name not in self.pinned.installed and not self.catalogue.offers(name)
        ]:
            self.catalogue.refuse_if_incomplete()
            evidence = f"This host's driver needs {some(absent)}, which none of its repositories has."
            remedy = (
                "Install that, or add a repository that has it; NVIDIA's has the fabric's packages (source nvidia)."
            )
            raise Refusal("version_unknown", evidence, remedy=remedy)


def successors(ours: set[str], version: str, roots: Sequence[str], family: Mapping[str, str]) -> Iterator[str]:
    """Carry over libraries that the user added to the old driver, such as the video codecs, under their new names."""
    # Ubuntu's desktop and server series can have the same version.
    suffix = f"-{versions.branch(version)}{'-server' * any('-server' in name for name in roots)}"
    for name in filter(CARRIED_OVER.match, sorted(ours)):
        native = without_architecture(name)
        stem, architecture = re.sub(r"-\d{3}(-server)?$", "", native), name.removeprefix(native)
        yield from [each for each in (stem + suffix + architecture, stem + architecture) if each in family][:1]


def _needs(request: Request, host: Observation, flavour: str) -> Needs:
    return Needs(flavour, request.fabric_of(host), boot.next_kernel(host.system.kernel), request.libraries)
