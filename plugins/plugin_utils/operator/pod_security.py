"""Pod Security admission, which has to let privileged pods into the Operator's namespace."""

from __future__ import annotations

from ...module_utils.basics.findings import Refusal, quote
from ..cluster.api import ApiError, Cluster

NAMESPACES = "/api/v1/namespaces"
ENFORCE = "pod-security.kubernetes.io/enforce"
PRIVILEGED = "privileged"
PROBE = {
    "metadata": {"generateName": "baremetal-gpu-dry-run-"},
    "spec": {"containers": [{"name": "operand", "image": "none", "securityContext": {"privileged": True}}]},
}


def plan(cluster: Cluster, namespace: str, first_install: bool, labelled_by_operator: bool = False) -> bool:
    """Tell whether to label the namespace. One that has a level or pods of its own is not ours to loosen."""
    path = f"{NAMESPACES}/{namespace}"
    found = cluster.get(path)
    if not found:
        return first_install
    level = found["metadata"].get("labels", {}).get(ENFORCE)
    if level == PRIVILEGED:
        return False
    if first_install and not level and not next(cluster.items(f"{path}/pods"), None):
        return True
    if labelled_by_operator:
        return False
    try:  # The cluster's default level and its exemptions cannot be read, only tried.
        cluster.create(f"{path}/pods?dryRun=All", PROBE)
    except ApiError as error:
        if "violates PodSecurity" in error.said:
            remedy = f"Run `kubectl label --overwrite namespace {namespace} {ENFORCE}={PRIVILEGED}`"
            remedy += ", or name a namespace of its own in gpu_operator_namespace." if first_install else "."
            evidence = f"A dry run of a privileged pod in namespace {namespace} gets {quote(error.said)}."
            raise Refusal("operator_pods_forbidden", evidence, remedy=remedy) from None
    return False


def open_namespace(cluster: Cluster, namespace: str) -> None:
    metadata = {"name": namespace, "labels": {ENFORCE: PRIVILEGED}}
    if cluster.get(f"{NAMESPACES}/{namespace}"):
        cluster.patch(f"{NAMESPACES}/{namespace}", {"metadata": metadata})
    else:
        cluster.create(NAMESPACES, {"metadata": metadata})
