"""The systemd units and the program that put the settings back with no controller."""

from __future__ import annotations

import base64
import hashlib
import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from ..basics import commands, files, systemd
from ..basics.outcome import Outcome
from ..host import boot_order
from ..host.boot_order import GPU_SETTINGS as SERVICE

PROGRAM = Path("/usr/local/lib/baremetal-gpu-settings.pyz")
TIMER = "baremetal-gpu-settings.timer"
# Nothing requires the service, so its failure stops no other unit, and the timeouts free them from a stuck driver.
SERVICE_TEXT = """\
[Unit]
Description=Apply the GPUs' declared settings

[Service]
Type=oneshot
ExecStart={python} -I {program}
SyslogIdentifier=baremetal-gpu-settings
TimeoutStartSec=180
TimeoutStopSec=5
"""
TIMER_TEXT = """\
[Unit]
Description=Look for GPUs that a reset has left without their settings

[Timer]
OnActiveSec=2min
OnUnitInactiveSec=2min
AccuracySec=10s
"""


def has_program(digest: str) -> bool:
    return PROGRAM.exists() and hashlib.sha256(PROGRAM.read_bytes()).hexdigest() == digest


def install(digest: str, archive: str, may_reload: bool, outcome: Outcome, apply: bool) -> None:
    """A reload can strip GPUs from running containers. Without one, the next boot reads the files."""
    is_current = has_program(digest)
    pending = files.differing(_files(boot_order.plan()[SERVICE]))
    links = [link for link in _links() if not link.is_symlink()]
    is_stopped = may_reload and systemd.show(TIMER, "ActiveState")["ActiveState"] != "active"
    outcome.changes += [] if is_current else [f"write {PROGRAM}"]
    outcome.show_files(pending)
    outcome.changes += [f"start {SERVICE} at boot"] * bool(links) + [f"start {TIMER}"] * is_stopped
    if not apply:
        return
    if not is_current:
        files.replace(PROGRAM, base64.b64decode(archive).decode(errors="surrogateescape"))
    files.replace_all(pending)
    for link in links:
        files.make_folder(link.parent)
        link.symlink_to(systemd.UNITS / link.name)
    if may_reload and (pending or links or is_stopped):
        systemd.reload()
        commands.must(["systemctl", "start", TIMER])


def remove(may_reload: bool, outcome: Outcome, apply: bool) -> None:
    present = list(filter(os.path.lexists, map(str, (*_links(), *_files({}), PROGRAM))))
    outcome.changes += [f"remove {path}" for path in present]
    if not (present and apply):
        return
    for name in (TIMER, SERVICE):
        systemd.stop(name)
    commands.run(["systemctl", "reset-failed", SERVICE])
    for path in present:
        os.unlink(path)
    for folder in (Path(systemd.drop_in(SERVICE)).parent, _links()[-1].parent):
        with suppress(OSError):  # Others may have files there.
            folder.rmdir()
    if may_reload:
        systemd.reload()


def _files(order: boot_order.Order) -> dict[str, str | None]:
    service = SERVICE_TEXT.format(python=shlex.quote(sys.executable).replace("%", "%%"), program=PROGRAM)
    return {
        str(systemd.UNITS / SERVICE): files.MANAGED + service,
        str(systemd.UNITS / TIMER): files.MANAGED + TIMER_TEXT,
        systemd.drop_in(SERVICE): boot_order.ordered(f"{files.MANAGED}[Unit]\n", order),
    }


def _links() -> list[Path]:
    """Whoever reloads the driver has to stop persistenced, and starts it again afterwards."""
    with_persistenced = systemd.UNITS / f"{boot_order.PERSISTENCED}.wants" / SERVICE
    return [systemd.WANTED_AT_BOOT / SERVICE, systemd.WANTED_AT_BOOT / TIMER, with_persistenced]
