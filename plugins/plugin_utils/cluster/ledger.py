"""The cluster's slots, in one ConfigMap, so that every change to them is one compare-and-swap."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Refusal
from .api import Cluster

FOLDER = "/api/v1/namespaces/kube-system/configmaps"
NAME = "baremetal-gpu-slots"
KEY = "slots.json"
FORMAT = 1


@dataclass(frozen=True)
class Ledger:
    slots: dict[str, Any]
    version: str
    """"" if there is no ConfigMap yet."""


def read(cluster: Cluster) -> Ledger:
    found = cluster.get(f"{FOLDER}/{NAME}")
    if not found:
        return Ledger({}, "")
    try:
        content = json.loads(found.get("data", {}).get(KEY) or _text({}))
        if content["format"] != FORMAT:
            raise ValueError(f"it has format {content['format']}, and this release knows format {FORMAT}")
        return Ledger(dict(content["slots"]), found["metadata"]["resourceVersion"])
    except (ValueError, KeyError, TypeError) as error:
        raise Refusal("record_unreadable", f"ConfigMap kube-system/{NAME} cannot be used: {error}.") from error


def write(cluster: Cluster, old: Ledger, slots: Mapping[str, Any]) -> None:
    """Raise Conflict if another run has written since `old` was read."""
    dumped = serial.dump(dict(slots))
    if dumped == old.slots:
        return
    if old.version:
        cluster.patch(f"{FOLDER}/{NAME}", {"metadata": {"resourceVersion": old.version}, "data": {KEY: _text(dumped)}})
    else:
        cluster.create(FOLDER, {"metadata": {"name": NAME}, "data": {KEY: _text(dumped)}})


def _text(slots: Mapping[str, Any]) -> str:
    return json.dumps({"format": FORMAT, "slots": slots}, indent=1)
