"""Programs that tell systemd not to shut the host down, and a reboot that respects or overrides them."""

from __future__ import annotations

import codecs
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from .processes import entries, read

# logind keeps a file here for each inhibitor, so that it finds them again after a restart. Unlike a call on the
# bus, reading them starts no program and no logind, and works while either hangs.
FOLDER = "/run/systemd/inhibit"
BLOCKING, SHUTDOWN = '^MODE="?block', "^WHAT=.*shutdown"
# From systemd 257, logind refuses even root unless polkit agrees. The second command does not go through logind.
OVERRIDE = (
    "systemctl reboot --ignore-inhibitors || systemctl start --no-block --job-mode=replace-irreversibly reboot.target"
)


@dataclass(frozen=True)
class Inhibitor:
    id: str
    pid: int
    who: str
    why: str


def blocking(root: str = "") -> list[Inhibitor]:
    """List those that block a shutdown. One that only delays it, as the kubelet's does, is no work."""
    found = []
    for name in sorted(filter(str.isdigit, entries(root + FOLDER)), key=int):  # NAME.ref is a pipe.
        text = read(f"{root}{FOLDER}/{name}")
        if re.search(BLOCKING, text, re.MULTILINE) and re.search(SHUTDOWN, text, re.MULTILINE):
            pid = _value(text, "PID")
            found.append(Inhibitor(name, int(pid) if pid.isdigit() else 0, _value(text, "WHO"), _value(text, "WHY")))
    return found


def reboot_unless_blocked(excused: Sequence[str]) -> str:
    """Return a shell command that reboots unless an inhibitor blocks, other than those with these ids.

    Before systemd 257, root's `systemctl reboot` ignores inhibitors. Its --check-inhibitors=yes needs 248, and
    refuses for anyone who is logged in, too. The command has no "$", which systemd would expand.
    """
    others = shlex.join(["grep", "-rlsE", BLOCKING, *(f"--exclude={each}" for each in excused), FOLDER])
    blocked = f"{others} | xargs -r grep -ls {shlex.quote(SHUTDOWN)} | grep ."
    return f"{blocked} || {OVERRIDE if excused else 'systemctl reboot'}"


def _value(text: str, key: str) -> str:
    found = re.search(rf'^{key}=("?)(.*)\1$', text, re.MULTILINE)
    if not found:
        return ""
    # logind writes C's escapes, with an octal one for each byte of UTF-8.
    escapes = rb"""\\(?:[0-3][0-7]{2}|[abfnrtv\\"'])"""
    plain = re.sub(escapes, lambda each: codecs.decode(each[0], "unicode_escape").encode("latin-1"), found[2].encode())
    return plain.decode(errors="replace")
