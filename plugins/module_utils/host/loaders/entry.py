"""What a boot loader will start."""

from __future__ import annotations

from dataclasses import dataclass

GRUB, SYSTEMD_BOOT = "GRUB", "systemd-boot"


@dataclass(frozen=True)
class NextBoot:
    kernel: str
    """Its release. Where a loader leaves it empty, `boot.next_boot` puts its best guess."""
    initrds: list[str] | None = None
    """The host's paths of the images that the entry names, whether or not they exist. None if unknown."""
    image: str = ""
    """The host's path of the kernel's file, if known, whether or not it exists."""
    options: str = ""
    """The kernel's command line."""
    loader: str = ""
    """GRUB or systemd-boot; empty if unknown."""
    doubt: str = ""
    """Why this is a guess, as a sentence."""
    not_linux: str = ""
    """The title of the default entry, if that boots no Linux of this host."""

    def starts(self, kernel: str) -> bool:
        return self.kernel == kernel and not self.doubt and not self.not_linux

    @property
    def is_recovery(self) -> bool:
        return bool({"single", "recovery", "systemd.unit=rescue.target"} & set(self.options.split())) or (
            "-rescue-" in self.image
        )
