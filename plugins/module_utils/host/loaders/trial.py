"""What a trial boot is with any loader."""

from __future__ import annotations

from typing import Protocol

from ...basics import files
from ...basics.findings import Refusal
from . import disk

# The kernel and initramfs-tools obey panic=, and dracut the rd. options.
# They hold until the next boot, so not oops=panic: that would end the jobs which an oops leaves running.
TRIAL_OPTIONS = "panic=10 rd.shell=0 rd.emergency=reboot rd.timeout=300"
COMMAND_LINES = ("/etc/kernel/cmdline", "/usr/lib/kernel/cmdline")


class Trial(Protocol):
    def check(self, kernel: str) -> None:
        """Refuse, without changing anything, unless this kernel could be held and booted on trial."""

    def hold(self, kernel: str) -> None: ...

    def arm(self, kernel: str) -> None: ...

    def accept(self, kernel: str) -> None: ...


def impossible(evidence: str) -> Refusal:
    return Refusal("trial_boot_impossible", evidence)


def keep_command_line() -> None:
    """Without such a file kernel-install copies /proc/cmdline, and the trial's options would reach every new entry."""
    words = [word for word in disk.value("/proc/cmdline").split() if not word.startswith(("BOOT_IMAGE=", "initrd="))]
    if words and not any(disk.at(path).exists() for path in COMMAND_LINES):
        files.replace(disk.at(COMMAND_LINES[0]), " ".join(words) + "\n")
