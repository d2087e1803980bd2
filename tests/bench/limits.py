"""How long a manifest beyond the size limits takes to be refused."""

import time

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.plugin_utils.pools import manifests
from builders import OVERSIZED

from .common import RUNS, median


def measure(lab):
    path = lab.folder / "pool.yml"
    return {
        "slowest_refusal_ms": max(median(refuse(path, text) for _run in range(RUNS)) for text in OVERSIZED.values())
    }


def refuse(path, text):
    path.write_text(text)
    began = time.monotonic()
    with pytest.raises(Refusal):
        manifests.load([str(path)])
    return 1000 * (time.monotonic() - began)
