"""Choosing one exact configuration that all of a pool's hosts can use. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping

from ...module_utils.basics import versions
from ...module_utils.basics.findings import Refusal, some
from ...module_utils.basics.versions import VersionRequest
from ...module_utils.host.kernel_module import OPEN, PROPRIETARY
from ...module_utils.pools.offers import Offers
from ...module_utils.pools.status import Configuration, Spec
from ...module_utils.toolkit.ensure import DEFAULT_VERSION


def meets(configuration: Configuration, spec: Spec) -> bool:
    return (
        VersionRequest(spec.version).admits(configuration.driver)
        and spec.flavour in ("auto", configuration.flavour)
        and VersionRequest(spec.toolkit).admits(configuration.toolkit)
    )


def first(spec: Spec, offers: Mapping[str, Offers]) -> Configuration:
    """A new pool keeps what most of its hosts run already, if that meets its spec. Otherwise it takes the latest."""
    installed = Counter((each.driver, each.flavour) for each in offers.values() if each.driver)
    toolkit = _toolkit(spec, _installed_toolkit(offers))
    for (package, flavour), _count in installed.most_common():
        driver = _spelt(VersionRequest(spec.version), package)
        if spec.flavour in ("auto", flavour) and driver in common(VersionRequest(spec.version), flavour, offers):
            return Configuration(driver, flavour, toolkit)
    return Configuration(*_newest(spec, VersionRequest(spec.version), offers, OPEN, ()), toolkit)


def edited(spec: Spec, current: Configuration, offers: Mapping[str, Offers], bad: Collection[str]) -> Configuration:
    driver, flavour = _newest(spec, version_request(spec, current), offers, current.flavour, bad)
    return Configuration(driver, flavour, _toolkit(spec, current.toolkit))


def version_request(spec: Spec, current: Configuration) -> VersionRequest:
    """A pool with no version stays on the branch that it was created with."""
    return VersionRequest(spec.version or str(versions.branch(current.driver)))


def common(requested: VersionRequest, flavour: str, offers: Mapping[str, Offers]) -> list[str]:
    """Return the drivers that the requested version admits and every host can have, oldest first."""
    lists = {tuple(each.drivers.get(flavour, ())) for each in offers.values()}
    sets = [{_spelt(requested, package) for package in listed if requested.admits(package)} for listed in lists]
    return sorted(set.intersection(*sets) if sets else (), key=versions.numbers)


def _newest(
    spec: Spec, requested: VersionRequest, offers: Mapping[str, Offers], preferred: str, bad: Collection[str]
) -> tuple[str, str]:
    flavours = dict.fromkeys((preferred, OPEN, PROPRIETARY) if spec.flavour == "auto" else (spec.flavour,))
    for flavour in flavours:
        if found := common(requested, flavour, offers):
            return ([each for each in found if each not in bad] or found)[-1], flavour
    kinds = {_summary(each, requested): host for host, each in reversed(list(offers.items()))}
    raise Refusal(
        "driver_unsupported",
        f"No driver suits every host: {some(f'{host} can have {text}' for text, host in kinds.items())}.",
        remedy="Give hosts that need different drivers a gpu_node_pool_name each.",
    )


def _toolkit(spec: Spec, current: str) -> str:
    # Whether each host can have it shows in the configuration's dry run.
    return spec.toolkit or current or DEFAULT_VERSION


def _spelt(requested: VersionRequest, package_version: str) -> str:
    """Systems number their packages differently, so a pool names NVIDIA's version unless the user gave more."""
    return versions.without_epoch(package_version) if "-" in requested.text else versions.upstream(package_version)


def _installed_toolkit(offers: Mapping[str, Offers]) -> str:
    """Return the most common toolkit that leaves out no host. One with a newer toolkit keeps that."""

    def suits(host: Offers, version: str) -> bool:
        return versions.numbers(host.toolkit) >= versions.numbers(version) or any(
            map(VersionRequest(version).admits, host.toolkits)
        )

    installed = Counter(each.toolkit for each in offers.values() if each.toolkit).most_common()
    return next((version for version, _count in installed if all(suits(each, version) for each in offers.values())), "")


def _summary(offers: Offers, requested: VersionRequest) -> str:
    parts = {flavour: common(requested, flavour, {"": offers}) for flavour in offers.drivers}
    return " or ".join(f"{'/'.join(listed[-4:])} ({flavour})" for flavour, listed in parts.items() if listed) or "none"
