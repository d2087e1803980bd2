"""The cluster's slots, in one ConfigMap, so that every change to them is one compare-and-swap."""

from __future__ import annotations

import base64
import gzip
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils.basics import serial
from ...module_utils.basics.findings import Refusal
from .api import Cluster

FOLDER = "/api/v1/namespaces/kube-system/configmaps"
NAME = "baremetal-gpu-slots"
KEY = "slots.json"
PACKED_KEY = f"{KEY}.gz"
FORMAT, PACKED_FORMAT = 1, 2
# A ConfigMap holds 1 MiB, or some 2,000 slots as text. More are packed, as format 2.
LONGEST_TEXT = 900_000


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
        if content["format"] not in (FORMAT, PACKED_FORMAT):
            raise ValueError(f"it has format {content['format']}, and this release knows up to {PACKED_FORMAT}")
        if content["format"] == PACKED_FORMAT:
            content = json.loads(gzip.decompress(base64.b64decode(found["binaryData"][PACKED_KEY])))
        return Ledger(dict(content["slots"]), found["metadata"]["resourceVersion"])
    except (ValueError, KeyError, TypeError, OSError, EOFError, zlib.error) as error:
        raise Refusal("record_unreadable", f"ConfigMap kube-system/{NAME} cannot be used: {error}.") from error


def write(cluster: Cluster, old: Ledger, slots: Mapping[str, Any]) -> None:
    """Raise Conflict if another run has written since `old` was read."""
    dumped = serial.dump(dict(slots))
    if dumped == old.slots:
        return
    text, packed = _text(dumped), None
    if len(text) > LONGEST_TEXT:
        packed = {PACKED_KEY: base64.b64encode(gzip.compress(text.encode())).decode()}
        text = json.dumps({"format": PACKED_FORMAT})
    content = {"data": {KEY: text}, "binaryData": packed}
    if old.version:
        cluster.patch(f"{FOLDER}/{NAME}", {"metadata": {"resourceVersion": old.version}, **content})
    else:
        cluster.create(FOLDER, {"metadata": {"name": NAME}, **content})


def _text(slots: Mapping[str, Any]) -> str:
    return json.dumps({"format": FORMAT, "slots": slots}, indent=1)
