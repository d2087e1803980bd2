"""Stand-in for CRI-O's handling of its configuration. It runs no container.

After pkg/config (config.go, reload.go), server/inspect.go and internal/criocli/config.go.
"""

from __future__ import annotations

import argparse
import http.server
import json
import os
import shutil
import signal
import socketserver
import sys
import tomllib
from pathlib import Path
from typing import Any

from . import common

SOCKET = Path("/var/run/crio/crio.sock")
HANDLER = {"runtime_config_path": "", "runtime_path": "", "runtime_type": "", "runtime_root": "", "no_sync_log": False}


def load(options: argparse.Namespace) -> dict[str, Any]:
    runtime: dict[str, Any] = {"default_runtime": "crun", "runtimes": {}}
    # Every file counts, whatever its name.
    for path in (Path(options.config), *sorted(Path(options.config_dir).rglob("*"))):
        try:
            data = tomllib.loads(path.read_text()) if path.is_file() else {}
        except tomllib.TOMLDecodeError as error:
            raise ValueError(f"unable to decode configuration {path}: {error}") from None
        table = data.get("crio", {}).get("runtime", {})
        runtime |= table | {"runtimes": runtime["runtimes"] | table.get("runtimes", {})}
    if runtime["default_runtime"] not in runtime["runtimes"]:
        raise ValueError(f"default_runtime set to {runtime['default_runtime']!r}, but no runtime entry table was found")
    return runtime


def validated(runtime: dict[str, Any]) -> dict[str, Any]:
    """A handler that is not the default is dropped with only a warning. `crio config` does not get this far."""
    for name, handler in list(runtime["runtimes"].items()):
        if not all(map(shutil.which, (handler.get("runtime_path", name), handler.get("monitor_path", "conmon")))):
            if name == runtime["default_runtime"]:
                raise ValueError(f"invalid runtime_path for runtime '{name}'")
            print(f'level=warning msg="Runtime handler \\"{name}\\" is being ignored"', flush=True)
            del runtime["runtimes"][name]
    return runtime


def encoded(runtime: dict[str, Any]) -> str:
    lines = ["[crio]", "  [crio.runtime]", f"    default_runtime = {json.dumps(runtime['default_runtime'])}"]
    lines.append("    [crio.runtime.runtimes]")
    for name, handler in sorted(runtime["runtimes"].items()):
        lines.append(f"      [crio.runtime.runtimes.{name}]")
        lines += [f"        {key} = {json.dumps(value)}" for key, value in (HANDLER | handler).items()]
    return "\n".join([*lines, ""])


def serve(options: argparse.Namespace) -> None:
    runtime = validated(load(options))

    class Inspect(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response_only(200 if self.path == "/config" else 404)
            self.end_headers()
            self.wfile.write(encoded(runtime).encode())

    def reload(*_arguments: object) -> None:
        try:
            runtime.update(validated(load(options)))
        except ValueError as error:  # `systemctl reload` has long since reported success.
            print(f'level=error msg="Unable to reload configuration: {error}"', flush=True)

    signal.signal(signal.SIGHUP, reload)
    SOCKET.parent.mkdir(exist_ok=True)
    SOCKET.unlink(missing_ok=True)
    Path("/proc/self/comm").write_text("crio")
    with socketserver.UnixStreamServer(str(SOCKET), Inspect) as server:
        common.notify()
        server.serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--config", "-c", default=os.environ.get("CONTAINER_CONFIG", "/etc/crio/crio.conf"))
    parser.add_argument("--config-dir", "-d", default=os.environ.get("CONTAINER_CONFIG_DIR", "/etc/crio/crio.conf.d"))
    parser.add_argument("--version", action="version", version="crio version 1.34.1")
    parser.add_argument("command", nargs="?", choices=["config"])
    options = parser.parse_args()
    try:
        print(encoded(load(options))) if options.command else serve(options)
    except ValueError as error:
        sys.exit(f'level=fatal msg="{error}"')


if __name__ == "__main__":
    main()
