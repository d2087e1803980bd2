"""The Kubernetes API, as a pod of the stand-in Operator reaches it. The lab has no service proxy."""

from __future__ import annotations

import json
import os
import ssl
import urllib.request
from pathlib import Path
from typing import Any


def owned_by(owner: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the owner references that a controller puts on what it makes."""
    identity = {key: owner[key] for key in ("apiVersion", "kind")} | {k: owner["metadata"][k] for k in ("name", "uid")}
    return [{**identity, "controller": True, "blockOwnerDeletion": True}]


class Api:
    def __init__(self) -> None:
        self._token = os.environ["TOKEN"]
        self._tls = ssl.create_default_context(cadata=os.environ["AUTHORITY"])
        self._server = Path("/etc/lab/api-server").read_text()

    def get(self, path: str) -> Any:
        return self._send("GET", path, None)

    def patch(self, path: str, change: dict[str, Any]) -> None:
        self._send("PATCH", path, json.dumps(change).encode())

    def create(self, path: str, resource: dict[str, Any]) -> Any:
        return self._send("POST", path, json.dumps(resource).encode())

    def delete(self, path: str) -> None:
        self._send("DELETE", path, None)

    def _send(self, method: str, path: str, body: bytes | None) -> Any:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        request = urllib.request.Request(self._server + path, body, headers, method=method)
        with urllib.request.urlopen(request, context=self._tls, timeout=10) as response:
            return json.load(response)
