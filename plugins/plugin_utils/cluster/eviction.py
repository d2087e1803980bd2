"""Making a pod leave. Each request names the pod's uid, so that its successor is never hit."""

from __future__ import annotations

from contextlib import suppress

from ...module_utils.basics.findings import quote
from . import nodes
from .api import ApiError, Cluster, Conflict
from .pods import Pod


def evict(cluster: Cluster, pod: Pod, dry_run: bool) -> str:
    """Return why the pod may not leave yet, or ""."""
    metadata = pod["metadata"]
    if "deletionTimestamp" in metadata:
        return ""
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": metadata["name"], "namespace": metadata["namespace"]},
        "deleteOptions": {"preconditions": {"uid": metadata["uid"]}, "dryRun": ["All"] if dry_run else []},
    }
    try:
        # Admission webhooks, such as Strimzi's, see only the request's own flag.
        cluster.create(f"{nodes.pod_path(pod)}/eviction{'?dryRun=All' if dry_run else ''}", eviction)
    except ApiError as error:
        # 429 is a budget or the API's rate limit; 500 is a pod under two budgets.
        if error.status in (429, 500):
            return f"the eviction of pod {nodes.pod_name(pod)}: {quote(error.said)}"
        if error.status not in (404, 409):
            raise
    return ""


def terminate(cluster: Cluster, pod: Pod, grace: int) -> None:
    """Have the kubelet send SIGTERM now, and SIGKILL no sooner than the reboot would."""
    with suppress(Conflict):
        cluster.delete(
            nodes.pod_path(pod), {"gracePeriodSeconds": grace, "preconditions": {"uid": pod["metadata"]["uid"]}}
        )
