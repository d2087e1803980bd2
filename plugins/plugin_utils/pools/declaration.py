"""What the user declares for a host's pool, in variables or in a manifest."""

from __future__ import annotations

import difflib
from collections.abc import Mapping

from ...module_utils.basics.findings import Finding, Refusal, finding, some
from ...module_utils.pools.status import Spec
from ..basics import agreement
from ..settings.variables import VARIABLES, Settings
from .manifests import Manifest

SOURCES = {
    "version": "nvidia_driver_version",
    "flavour": "nvidia_driver_module_flavour",
    "toolkit": "nvidia_toolkit_version",
    "strategy": "gpu_node_pool_update_strategy",
}


def spec_of(settings: Settings, manifests: Mapping[str, Manifest]) -> Spec:
    name = settings["gpu_node_pool_name"]
    given = {key: settings[each] for key, each in SOURCES.items() if settings[each] != VARIABLES[each].default}
    if manifest := manifests.get(name):
        for key, variable in SOURCES.items():
            if (written := getattr(manifest, key)) and given.setdefault(key, written) != written:
                evidence = f"{manifest.source} says {written!r} for pool {name}, and {variable} is {given[key]!r}."
                raise Refusal("pool_conflict", evidence)
    elif manifests and "version" not in given:  # A slip in the name must not make a pool on the newest driver.
        close = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name, manifests, 1))
        raise Refusal(
            "pool_conflict",
            f"The host is in pool {name}, and the manifests declare {some(manifests)}.{close}",
            remedy="Set gpu_node_pool_name to one of them, or give the host's pool an nvidia_driver_version.",
        )
    return Spec(**given)


def notes(manifest: Manifest | None) -> list[Finding]:
    if not manifest or not manifest.cloud_only:
        return []
    return [finding("pool_field_ignored", f"{manifest.source} sets {some(manifest.cloud_only, 12)}.")]


def agreed(pool: str, specs: Mapping[str, Spec]) -> Spec:
    """Return the spec that all of a pool's hosts declare."""
    return agreement.shared(pool, specs, SOURCES)
