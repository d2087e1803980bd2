"""The API server's audit log, kept only for the users that the collection runs as."""

from __future__ import annotations

import json

from .shell import LabError

LOG = "/var/log/kube-audit.log"
USERS = {"ansible": "ansible", "baremetal-gpu": "system:serviceaccount:kube-system:baremetal-gpu"}
POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "users": list(USERS.values())}],
}


def requests(log: str, user: str) -> list[tuple[str, str]]:
    username = USERS.get(user, user)
    if username not in USERS.values():
        raise LabError(f"The audit log covers only {' and '.join(USERS)}.")
    events = [json.loads(line) for line in log.splitlines() if line.endswith("}")]
    # A watch is logged when it starts, and again when it ends.
    once = {event["auditID"]: event for event in events if event["user"].get("username") == username}
    return [(event["verb"], event["requestURI"]) for event in once.values()]
