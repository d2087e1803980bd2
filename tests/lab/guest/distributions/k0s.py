"""Stand-in for `k0s worker`, after pkg/component/worker/containerd (component.go, configurer.go) of v1.35.7.

That is the last series with containerd 1.7. It polls the folder that the real one watches with inotify.
"""

from __future__ import annotations

import json
import signal
import time
import tomllib
from pathlib import Path
from typing import Any

from . import common

SOCKET = "/run/k0s/containerd.sock"
CONFIG, DROP_INS, MERGED = map(
    Path, ("/etc/k0s/containerd.toml", "/etc/k0s/containerd.d", "/run/k0s/containerd-cri.toml")
)
MARK = "# k0s_managed=true\n"
CRI = "io.containerd.grpc.v1.cri"
DEBOUNCE, RESPAWN = 3, 5
DEFAULTS = {
    "sandbox_image": common.POD_IMAGE,
    "restrict_oom_score_adj": True,
    "enable_cdi": False,
    "containerd": {
        "default_runtime_name": "runc",
        "runtimes": {"runc": {"runtime_type": "io.containerd.runc.v2", "options": {"SystemdCgroup": False}}},
    },
}


def merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {name: merged(old.get(name), value) for name, value in new.items()}


def toml(table: dict[str, Any], path: tuple[str, ...] = ()) -> str:
    text = f"[{'.'.join(map(json.dumps, path))}]\n" if path else ""
    text += "".join(f"{name} = {json.dumps(value)}\n" for name, value in table.items() if not isinstance(value, dict))
    return text + "".join(toml(value, (*path, name)) for name, value in table.items() if isinstance(value, dict))


def generate() -> None:
    if CONFIG.exists() and not CONFIG.read_text().startswith(MARK):
        return
    whole, imports = {"version": 2, "plugins": {CRI: DEFAULTS}}, []
    for path in sorted(DROP_INS.glob("*.toml")):
        data = tomllib.loads(path.read_text())
        if CRI in data.get("plugins", {}):
            whole = merged(whole, data)
        else:
            imports.append(str(path))
    MERGED.parent.mkdir(exist_ok=True)
    MERGED.write_text(toml(whole))
    CONFIG.write_text(MARK + toml({"imports": [*imports, str(MERGED)], "version": 2}))


def last_event() -> int:
    return max(each.lstat().st_mtime_ns for each in (DROP_INS, *DROP_INS.glob("*.toml")))


def main() -> None:
    DROP_INS.mkdir(parents=True, exist_ok=True)
    generate()
    folder = Path("/var/lib/k0s/bin")
    root = common.image_store("k0s", Path("/var/lib/k0s/containerd"))
    argv = [str(common.unpack(folder)), f"--root={root}", "--state=/run/k0s/containerd", f"--address={SOCKET}"]
    argv.append(f"--config={CONFIG}")
    containerd, seen = common.start(argv), last_event()
    common.await_containerd(containerd, SOCKET)
    settings = Path("/run/k0s/kubelet/config.yaml")
    settings.parent.mkdir(exist_ok=True)
    settings.write_text(f"containerRuntimeEndpoint: unix://{SOCKET}\nkind: KubeletConfiguration\n")
    common.start([str(folder / "kubelet"), *common.kubelet(folder / "kubelet"), f"--config={settings}"])
    while True:
        time.sleep(0.2)
        if containerd.poll() is not None:
            time.sleep(RESPAWN)
            containerd = common.start(argv)
        if (latest := last_event()) != seen and time.time() - latest / 1e9 > DEBOUNCE:
            seen = latest
            try:
                generate()
                containerd.send_signal(signal.SIGHUP)  # containerd has no handler for it, and ends.
            except tomllib.TOMLDecodeError as error:
                print(f'level=warning msg="failed to resolve config" error="{error}"', flush=True)


if __name__ == "__main__":
    main()
