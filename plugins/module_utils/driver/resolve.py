"""Turning a request into an exact package set, by letting the package manager try it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ..basics import versions
from ..basics.findings import Refusal, some
from ..host import boot
from ..host.kernel_module import OPEN
from ..host.observation import Observation
from ..packages.model import PREBUILT_MODULES, Build, Catalogue, PackageSet
from ..packages.pinned import Pinned
from . import choice, hardware
from .adoption import is_driver_package
from .choice import Needs, Offer
from .request import Request
from .sources import Source


def package_set(
    request: Request, source: Source, host: Observation, pinned: Pinned, catalogue: Catalogue
) -> PackageSet:
    flavour = hardware.module_flavour(host.gpus, request.flavour)
    needs, builds = _needs(request, host, flavour), catalogue.builds()
    offer = choice.choose(
        on_offer(request, source, host, builds, [flavour])[flavour], request.version, host.gpus, flavour
    )
    helpers = [*pinned.manager.helpers, *_kernel_helpers(source, offer, needs, host.system.kernel, pinned, catalogue)]
    members = _try_transaction(source, offer, helpers, pinned, catalogue)
    available = {(each.name, each.version) for each in builds}
    packages = {name: version for name, version in sorted(members.items()) if (name, version) in available}
    helpers += [name for name in offer.companions if name not in packages]
    stream = f"{versions.branch(offer.version)}-{'open' if flavour == OPEN else 'dkms'}"
    stream = stream if stream in catalogue.streams() else ""
    return PackageSet(
        offer.version,
        packages,
        offer.family | packages,
        sorted(set(helpers)),
        flavour,
        source.name,
        stream,
        needs.fabric,
    )


def on_offer(
    request: Request, source: Source, host: Observation, builds: Sequence[Build], flavours: Sequence[str]
) -> dict[str, list[Offer]]:
    found = {flavour: choice.offers(source, builds, _needs(request, host, flavour)) for flavour in flavours}
    if not any(found.values()) and source.if_empty:
        evidence = f"The host's sources have no driver with the {flavours[0]} module."
        raise Refusal("version_unknown", evidence, remedy=source.if_empty)
    return found


def _needs(request: Request, host: Observation, flavour: str) -> Needs:
    return Needs(flavour, request.fabric_of(host), boot.next_kernel(host.system.kernel))


def _try_transaction(
    source: Source, offer: Offer, helpers: list[str], pinned: Pinned, catalogue: Catalogue
) -> dict[str, str]:
    """Return the driver's packages as the transaction would leave them, or refuse it."""
    installed = {name: each.version for name, each in pinned.installed.items()}
    ours = {
        name
        for each in (pinned.sets.active, pinned.sets.installing)
        if each
        for name in each.packages
        if name in installed
    }
    roots = [*offer.roots, *_successors(ours, offer, pinned.sets.active), *offer.companions]
    # Built and prebuilt modules do not conflict, so the other kind is removed by name.
    other_kind = re.compile(r"nvidia-(dkms|headless-\d)" if source.prebuilt else PREBUILT_MODULES)
    obsolete = sorted(name for name in ours - set(roots) if name not in offer.family or other_kind.match(name))
    wanted = [*roots, *(name for name in helpers if name not in installed)]
    trial = catalogue.simulate(wanted, offer.family, obsolete)
    # Dependencies are loose, so a package of the old driver can satisfy the new one and stay behind.
    staying = ours - {*trial.installs, *trial.removals}
    if stragglers := sorted(name for name in staying if offer.family.get(name, installed[name]) != installed[name]):
        trial = catalogue.simulate([*wanted, *stragglers], offer.family, obsolete)
    trial.refuse_removals_beyond(ours)
    strays = [
        f"{name} {version}"
        for name, version in trial.installs.items()
        if is_driver_package(name, version) and offer.family.get(name) != version
    ]
    if strays:
        raise Refusal("package_conflict", f"Driver {offer.version} would be mixed with {some(strays)}.")
    afterwards = {name: version for name, version in installed.items() if name not in trial.removals} | trial.installs
    return {
        name: afterwards[name]
        for name in {*roots, *(offer.family.keys() & {*trial.installs, *ours})}
        if name in afterwards
    }


def _successors(ours: set[str], offer: Offer, active: PackageSet | None) -> Iterator[str]:
    """Carry over libraries that the user added to the old driver, such as the video codecs, under their new names."""
    old, new = (f"-{versions.branch(each.version)}" for each in (active or offer, offer))
    for name in sorted(ours):
        if name.startswith("libnvidia-") and not re.match(r"libnvidia-(compute|nscq|fmdrv|imex)", name):
            renamed = (name, name.replace(old, new), name.replace(old, ""), name + new)
            yield from [each for each in renamed if each in offer.family][:1]


def _kernel_helpers(
    source: Source, offer: Offer, needs: Needs, running: str, pinned: Pinned, catalogue: Catalogue
) -> list[str]:
    if source.prebuilt:
        # The flavour's metapackage brings modules for future kernels, as long as it still fits this driver.
        prefix = source.prebuilt[needs.flavour].format(branch=versions.branch(offer.version))
        images = [
            name.removeprefix("linux-image-")
            for name in pinned.installed
            if re.match(r"linux-image-(?!\d|unsigned)", name)
        ]
        for name in filter(catalogue.offers, (prefix + image for image in images)):
            with suppress(Refusal):
                catalogue.simulate([*offer.roots, name], offer.family, [])
                return [name]
        return []
    headers = pinned.manager.kernel_headers(needs.kernel)
    if headers not in pinned.installed and not catalogue.offers(headers):
        catalogue.refuse_if_incomplete()
        raise Refusal("kernel_headers_missing", f"No repository offers {headers}.")
    others = {pinned.manager.kernel_headers(running), *pinned.manager.future_kernel_headers()} - {headers}
    return [headers, *filter(catalogue.offers, sorted(others))]
