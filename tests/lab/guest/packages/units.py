"""The systemd units of the driver's services."""

from __future__ import annotations

PERSISTENCED = """\
[Unit]
StopWhenUnneeded=true

[Service]
Type=forking
ExecStart=/usr/bin/nvidia-persistenced --user nvidia-persistenced --no-persistence-mode --verbose
"""
IMEX = "[Service]\nExecStart=/usr/bin/sleep infinity\n"


def fabric_manager(version: str) -> str:
    return "[Service]\nType=forking\nExecStart=/usr/bin/nv-fabricmanager\n"
