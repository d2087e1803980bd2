"""The image that lab pods run, as an archive for `ctr images import`."""

from __future__ import annotations

import hashlib
import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path

LAYER = Path("/srv/pod-layer.tar")


def write(name: str) -> None:
    config = {
        "os": "linux",
        "architecture": subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip(),
        "config": {"Cmd": ["sleep", "inf"], "Env": ["PATH=/usr/bin:/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(LAYER.read_bytes()).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
        archive.add(LAYER, "layer.tar")
        for path, content in (("config.json", json.dumps(config)), ("manifest.json", json.dumps(manifest))):
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content.encode()))


if __name__ == "__main__":
    write(sys.argv[1])
