"""k3s, RKE2 and k0s install charts from objects. The release looks like any other, but a change to it is undone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..cluster.api import ApiError, Cluster
from ..cluster.helm import Release

RANCHER, K0S = "helm.cattle.io", "helm.k0sproject.io"
RESOURCES = {RANCHER: ("HelmChart", "v1/helmcharts"), K0S: ("Chart", "v1beta1/charts")}


class Owner(NamedTuple):
    title: str
    release: str
    namespace: str
    chart: str


def owner(cluster: Cluster, existing: Release | None) -> Owner | None:
    """Return the object that has installed the Operator, or is about to."""
    for each in _objects(cluster):
        if (each.release, each.namespace) == (existing.name, existing.namespace) if existing else _is_operator(each):
            return each
    return None


def _is_operator(found: Owner) -> bool:
    """The chart may be a name, a repository's entry or an archive's address."""
    return (found.chart or found.release).rpartition("/")[2].startswith("gpu-operator")


def _objects(cluster: Cluster) -> Iterator[Owner]:
    # Every account may ask which groups there are, so other clusters need no further rights.
    served = {group["name"] for group in (cluster.get("/apis") or {}).get("groups", [])}
    for group in sorted(served & RESOURCES.keys()):
        kind, path = RESOURCES[group]
        try:
            yield from (_read(kind, each) for each in cluster.items(f"/apis/{group}/{path}"))
        except ApiError as error:
            if error.status != 403:  # Accounts that were set up without this right keep working.
                raise


def _read(kind: str, found: dict[str, Any]) -> Owner:
    name, namespace, spec = found["metadata"]["name"], found["metadata"]["namespace"], found.get("spec", {})
    return Owner(
        f"{kind} {namespace}/{name}",
        spec.get("releaseName") or name,
        spec.get("targetNamespace") or spec.get("namespace") or namespace,
        spec.get("chart") or spec.get("chartName") or "",
    )
