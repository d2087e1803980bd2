"""The headers or signed modules to ask for, at versions that fit the kernels which the host has."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..basics.codes.entry import WARNING
from ..basics.findings import Finding, Refusal, finding
from ..packages import kernels
from ..packages.model import Catalogue
from ..packages.pinned import Pinned

ANY_VERSION = ""


@dataclass
class KernelPackages:
    """Metapackages serve future kernels, but their newest versions depend on the newest kernel."""

    pinned: Pinned
    catalogue: Catalogue
    findings: list[Finding]

    def headers(self, running: str, kernel: str) -> dict[str, str]:
        """Return names with versions. Only the headers of `kernel`, which boots next, are a must."""
        manager, wanted = self.pinned.manager, {}
        fitting = manager.future_kernel_headers()
        needed = manager.kernel_headers(kernel)
        if not kernels.has_headers(kernel):
            if not self.catalogue.offers(needed):
                self.catalogue.refuse_if_incomplete()
                raise Refusal("kernel_headers_missing", f"No repository offers {needed}.")
            wanted[needed] = self._offered(needed, fitting.get(needed, ()))
        others: dict[str, Sequence[str]] = {} if kernels.has_headers(running) else {manager.kernel_headers(running): ()}
        for name, choices in sorted({**others, **fitting}.items()):
            if name == needed or name in self.pinned.installed:
                continue
            if version := self._offered(name, choices):
                wanted[name] = version
            elif self.catalogue.offers(name):
                wanted |= self._unless_it_brings_a_kernel(name)
        return wanted

    def signed_modules(self, prefix: str, kernel: str, family: Mapping[str, str]) -> dict[str, str]:
        """Return the metapackage of each kernel flavour, at the version whose module is that of `kernel`."""
        module, wanted = prefix + kernel, {}
        builds = self.catalogue.builds()
        for image in self.pinned.installed:
            if not re.match(r"linux-image-(?!\d|unsigned)", image):
                continue
            name = prefix + image.removeprefix("linux-image-")
            offered = [each for each in builds if each.name == name]
            if any(each.version == family.get(module) and module in re.split("[ ,]", each.depends) for each in offered):
                wanted[name] = family[module]
            elif offered:
                self._warn(name, "no version of it fits both this driver and the host's kernel")
        return wanted

    def _offered(self, name: str, choices: Sequence[str]) -> str:
        exact = self.pinned.manager.exact
        return next((each for each in choices if self.catalogue.offers(exact(name, each))), ANY_VERSION)

    def _unless_it_brings_a_kernel(self, name: str) -> dict[str, str]:
        with suppress(Refusal):
            images = kernels.changed_by(self.catalogue.simulate([name], {}, []), self.pinned.installed)
            if not images:
                return {name: ANY_VERSION}
            self._warn(name, f"it would install {images[0]}")
        return {}

    def _warn(self, name: str, reason: str) -> None:
        evidence = f"{name} is left out, since {reason}. Without it, a later kernel gets no nvidia module."
        remedy = f"Install {name} with the next kernel update."
        self.findings.append(finding("kernel_unasked", evidence, remedy=remedy, severity=WARNING))
