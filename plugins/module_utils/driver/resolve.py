"""Turning a chosen driver into an exact package set, by letting the package manager try it."""

from __future__ import annotations

import re

from ..basics.findings import Refusal, some
from ..packages.model import Catalogue, PackageSet
from ..packages.pinned import Pinned
from .choice import Offer

DRIVER_PACKAGE = re.compile(
    r"nvidia-(dkms|driver(?!-pinning|-local|-assistant)|headless|kernel|utils|open|compute-utils|smi)"
    r"|libnvidia-(compute|ml(?!-dev))|cuda-drivers|linux-modules-nvidia|kmod-nvidia"
)


def package_set(offer: Offer, flavour: str, kernel: str, pinned: Pinned, catalogue: Catalogue) -> PackageSet:
    running, others = pinned.manager.kernel_headers(kernel)
    if running not in pinned.installed and not catalogue.offers(running):
        raise Refusal("kernel_headers_missing", f"No repository offers {running}.")
    helpers = sorted({running, *filter(catalogue.offers, others)})
    ours = {name for each in (pinned.sets.active, pinned.sets.installing) if each for name in each.packages}
    obsolete = sorted(ours & pinned.installed.keys() - offer.family.keys())
    wanted = [*offer.roots, *(name for name in helpers if name not in pinned.installed)]
    trial = catalogue.simulate(wanted, offer.family, obsolete)
    if unrelated := [name for name in trial.removals if name not in ours]:
        raise Refusal("package_conflict", f"Installing driver {offer.version} would remove {some(unrelated)}.")
    strays = [
        f"{name} {version}"
        for name, version in trial.installs.items()
        if DRIVER_PACKAGE.match(name) and offer.family.get(name) != version
    ]
    if strays:
        raise Refusal("package_conflict", f"Driver {offer.version} would be mixed with {some(strays)}.")
    names = ({*offer.roots, *trial.installs} | ours - set(trial.removals)) & offer.family.keys()
    return PackageSet(
        offer.version, {name: offer.family[name] for name in sorted(names)}, offer.family, helpers, flavour
    )
