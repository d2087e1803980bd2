"""systemd, without the reloads that `systemctl enable` makes behind one's back."""

from __future__ import annotations

import os
from pathlib import Path

from . import commands, files

UNITS = Path("/etc/systemd/system")
WANTED_AT_BOOT = UNITS / "multi-user.target.wants"
# Where units are, in falling priority. Without a merged /usr, packages use /lib.
FOLDERS = [
    str(UNITS),
    "/run/systemd/system",
    "/run/systemd/generator",
    "/usr/local/lib/systemd/system",
    *dict.fromkeys(map(os.path.realpath, ("/lib/systemd/system", "/usr/lib/systemd/system"))),
]


def show(unit: str, *properties: str) -> dict[str, str]:
    """Return a unit's properties; each is "" where systemd is not running."""
    lines = commands.run(["systemctl", "show", f"--property={','.join(properties)}", unit]).stdout.splitlines()
    return dict.fromkeys(properties, "") | dict(line.split("=", 1) for line in lines if "=" in line)


def unit_file(unit: str) -> str | None:
    return next((path for folder in FOLDERS if os.path.exists(path := f"{folder}/{unit}")), None)


def drop_in(unit: str) -> str:
    return str(UNITS / f"{unit}.d/baremetal-gpu.conf")


def starts_at_boot(unit: str) -> bool:
    return (WANTED_AT_BOOT / unit).is_symlink()


def start_at_boot(unit: str) -> None:
    files.make_folder(WANTED_AT_BOOT)
    os.symlink(unit_file(unit) or f"/lib/systemd/system/{unit}", WANTED_AT_BOOT / unit)


def stop_at_boot(unit: str) -> None:
    (WANTED_AT_BOOT / unit).unlink(missing_ok=True)


def stop(unit: str) -> None:
    commands.run(["systemctl", "stop", unit], timeout=180)


def is_booting() -> bool:
    return commands.run(["systemctl", "is-system-running"]).stdout.strip() in ("initializing", "starting")


def reload() -> None:
    commands.must(["systemctl", "daemon-reload"], timeout=120)


def restart(unit: str, timeout: float = 180) -> bool:
    commands.run(["systemctl", "reset-failed", unit])  # An earlier burst of failures would block the start.
    return commands.run(["systemctl", "restart", unit], timeout).ok


def log(unit: str) -> list[str]:
    """Return the last lines that the unit's own programs logged."""
    argv = ["journalctl", "--boot", "--output=cat", "--lines=300", "--no-pager", f"_SYSTEMD_UNIT={unit}"]
    return commands.run(argv).stdout.splitlines() or ["nothing was logged"]
