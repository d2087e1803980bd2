"""An emulated UEFI machine with Secure Boot, its disk, and its firmware's keys."""

from __future__ import annotations

import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lab import tools
from lab.shell import LabError, run

from .tree import locked

PACKAGES = "ovmf mtools dosfstools gdisk e2fsprogs".split()
KEY_OWNER = "605dab50-e046-4300-abb6-3dd810dd8b23"  # shim's GUID
MEMORY = "1536M"


@cache
def unpacked() -> Path:
    with locked("tools"):
        return tools.debian_packages("qemu", *PACKAGES)


@cache
def _emulator() -> list[str]:
    """Debian 12's QEMU, whichever release the machine runs: in Debian 13's, the proxy device crashes without KVM."""
    with locked("tools"):
        root = tools.suite_package("bookworm", "qemu-system-x86")
    system, libraries = root / "lib/x86_64-linux-gnu", root / "usr/lib/x86_64-linux-gnu"
    loader = ["env", f"QEMU_MODULE_DIR={libraries}/qemu", f"{system}/ld-linux-x86-64.so.2"]
    program = [f"{root}/usr/bin/qemu-system-x86_64", "-L", f"{root}/usr/share/qemu", "-L", f"{root}/usr/share/seabios"]
    return [*loader, "--library-path", f"{system}:{libraries}", *program]


def tool(*argv: str | Path, stdin: str | None = None) -> str:
    """Run a program of PACKAGES, such as mcopy, sgdisk or debugfs."""
    return run(*tools.environment_for(unpacked()), *argv, stdin=stdin).stdout


def make_variables(
    target: Path,
    mok: Sequence[Path] = (),
    db: Sequence[Path] = (),
    secure_boot: bool = True,
    more: Sequence[str | Path] = (),
) -> Path:
    """Write the firmware's variables: Microsoft's keys, these certificates, and `more` options of virt-fw-vars."""
    source = unpacked() / "usr/share/OVMF" / ("OVMF_VARS_4M.ms.fd" if secure_boot else "OVMF_VARS_4M.fd")
    additions = [word for kind, keys in (("mok", mok), ("db", db)) for key in keys for word in _add(kind, key)]
    run(Path(sys.executable).with_name("virt-fw-vars"), "--input", source, "--output", target, *additions, *more)
    return target


def _add(kind: str, certificate: Path) -> tuple[str, str, Path]:
    return f"--add-{kind}", KEY_OWNER, certificate


@dataclass(frozen=True)
class Machine:
    process: subprocess.Popen[bytes]
    log: Path

    def serial(self) -> str:
        """Return all that the firmware, the boot loader and the kernel have printed, over all boots."""
        return re.sub(r"\x1b\[[0-9;=?]*[A-Za-z]|\r", "", self.log.read_text(errors="replace"))

    def wait_for(self, pattern: str, seconds: float = 300, start: int = 0) -> re.Match[str]:
        """Wait for a pattern in `serial()[start:]`."""
        deadline = time.monotonic() + seconds
        while True:
            is_over = self.process.poll() is not None or time.monotonic() > deadline
            if found := re.search(pattern, self.serial()[start:]):
                return found
            if is_over:
                raise LabError(f"The serial console never showed {pattern!r}. It ends with:\n{self.serial()[-3000:]}")
            time.sleep(0.2)


@contextmanager
def running(disk: Path, variables: Path, *options: str, sockets: Sequence[socket.socket] = ()) -> Iterator[Machine]:
    """Power on from a raw disk. The machine writes to both files, and starts again by itself after a reset."""
    share, log = unpacked() / "usr/share", disk.with_suffix(".serial")
    log.write_text("")
    argv = [
        *("setpriv", "--pdeathsig=KILL", *_emulator(), "-nodefaults", "-display", "none"),
        *("-accel", "tcg,thread=single", "-cpu", "qemu64", "-m", MEMORY),
        # The GPU's proxy device needs memory that can be shared.
        *("-machine", "q35,smm=on,sata=off,smbus=off,i8042=off,memory-backend=memory"),
        *("-object", f"memory-backend-memfd,id=memory,size={MEMORY},share=on"),
        *("-global", "driver=cfi.pflash01,property=secure,value=on"),
        *("-drive", f"if=pflash,format=raw,readonly=on,file={share}/OVMF/OVMF_CODE_4M.secboot.fd"),
        *("-drive", f"if=pflash,format=raw,cache=unsafe,file={variables}"),
        *("-drive", f"if=none,id=disk,format=raw,cache=unsafe,file={disk}"),
        *("-device", "virtio-blk-pci,drive=disk,bootindex=0", "-device", "virtio-rng-pci"),
        *("-serial", f"file:{log}", *options),
    ]
    descriptors = [each.fileno() for each in sockets]
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, pass_fds=descriptors) as process:
        try:
            yield Machine(process, log)
        finally:
            process.kill()
