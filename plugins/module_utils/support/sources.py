"""What is collected on a host. Each source is a program with a deadline, since even reading a file can hang."""

from __future__ import annotations

import glob
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..basics import commands
from ..basics.findings import Finding, quote
from ..health import smi
from ..host.observation import Observation
from ..packages.transaction_log import LOG
from . import bug_report
from .excerpt import Excerpt
from .model import BUG_REPORT, GPU_REPORT, Item, Limits

PATIENCE = 45
OUT_OF_TIME = "The time limit was reached first."
JOURNAL = ["journalctl", "--no-pager", "--quiet", "--utc", "--output=short-iso-precise"]
UNITS = "nvidia* nv-* dcgm* containerd* docker* crio* kubelet* k3s* rke2* k0s* snap.microk8s* slurmd*".split()
NO_JOURNAL = "The journal has nothing of this boot."
NO_PREVIOUS_BOOT = "The journal has no earlier boot. It keeps one only if /var/log/journal exists."
PCI_FILES = "device subsystem_vendor subsystem_device *_link_speed *_link_width aer_dev_*".split()
DMI = "/sys/class/dmi/id"
DMI_FILES = "sys_vendor product_name product_serial product_uuid board_name board_serial bios_version bios_date".split()


@dataclass(frozen=True)
class Program:
    name: str
    argv: list[str]
    if_silent: str = ""
    """Set for a log, which is read as a stream."""

    def read(self, size: int, patience: float) -> Item:
        if not commands.which(self.argv[0]):
            return Item(self.name, problem=f"The host has no {self.argv[0]}.")
        excerpt, problem = Excerpt(size), ""
        if self.if_silent:
            try:
                excerpt.feed(piece + b"\n" for piece in commands.stream(self.argv, patience) if piece)
            except TimeoutError:
                problem = f"{self.argv[0]} did not finish in {patience:.0f} s."
        else:
            result = commands.run(self.argv, patience, bug_report.NOT_A_JOB)
            excerpt.feed([result.stdout.encode()])
            said = f": {quote(result.stderr)}" if result.stderr.strip() else ""
            problem = "" if result.ok else f"{self.argv[0]} {result.ending}{said}."
        text = excerpt.text()
        cut = "Its middle is left out, for its size." if excerpt.is_cut else ""
        return Item(self.name, text, problem or cut or ("" if text else self.if_silent))


def read(limits: Limits, gpus: list[str], busy: bool, hang: str) -> Iterator[Item]:
    """Yield the most valuable first, and what may hang last. `hang` says how the driver is already known to hang."""
    began = time.monotonic()

    def left(share: float) -> float:
        return began + limits.seconds * share - time.monotonic()

    def of(program: Program, share: float) -> Item:
        patience = min(PATIENCE, left(share))
        return program.read(limits.longest_log, patience) if patience > 0 else Item(program.name, problem=OUT_OF_TIME)

    yield from (of(each, 0.4) for each in _of_the_system(gpus))
    calls = smi.Calls(hang=hang) if hang else smi.call(min(PATIENCE, limits.seconds / 10))
    if calls.query:
        yield Item(GPU_REPORT, calls.query.output)
    if calls.plain:
        yield Item("nvidia-smi/plain.txt", calls.plain.output)
    hang = calls.hang
    for program in _of_the_driver():
        yield Item(program.name, problem=f"The driver was not asked: {hang}") if hang else of(program, 0.6)
    safe_because = "the driver hangs" if hang else "jobs may be running" if busy else ""
    if left(1) <= 0:
        yield Item(BUG_REPORT, problem=OUT_OF_TIME)
        return
    try:
        yield bug_report.run(replace(limits, seconds=left(1)), safe_because)
    except OSError as error:
        yield Item(BUG_REPORT, problem=f"{error}.")


def hang_among(findings: list[Finding]) -> str:
    seen = (each for root in findings for each in (root, *root.consequences))
    return next((each.evidence for each in seen if each.code == "nvidia_smi_hung"), "")


def is_busy(host: Observation) -> bool:
    return bool(host.workload.gpu_jobs or host.workload.other_jobs)


def _of_the_system(gpus: list[str]) -> Iterator[Program]:
    yield Program("logs/dmesg.log", ["dmesg"], "dmesg printed nothing.")
    boots = (("this-boot", "--boot=0", NO_JOURNAL), ("previous-boot", "--boot=-1", NO_PREVIOUS_BOOT))
    for folder, boot, silent in boots:
        yield Program(f"logs/{folder}/kernel.log", [*JOURNAL, boot, "_TRANSPORT=kernel"], silent)
    yield from _files("system/dmi.txt", [f"{DMI}/{name}" for name in DMI_FILES])
    yield from _files("system/pci.txt", [f"/sys/bus/pci/devices/{gpu}/{name}" for gpu in gpus for name in PCI_FILES])
    yield from _files("system/kernel.txt", ["/proc/version", "/proc/cmdline", "/proc/modules", "/etc/os-release"])
    # Without their arguments, which may hold secrets.
    yield Program("system/processes.txt", ["ps", "-eo", "pid,ppid,user,stat,etime,wchan:32,comm"])
    yield Program("system/boots.txt", [*JOURNAL, "--list-boots"])
    for folder, boot, silent in boots:
        yield Program(f"logs/{folder}/journal.log", [*JOURNAL, boot, "--lines=20000"], silent)
        units = [f"--unit={each}" for each in UNITS]
        yield Program(f"logs/{folder}/services.log", [*JOURNAL, boot, "--lines=20000", *units], "They logged nothing.")
    # Where the journal is lost at each boot, syslog may still have the one before.
    yield from _files("logs/syslog.log", ["/var/log/kern.log", "/var/log/messages"])
    yield from _files("logs/pstore.log", ["/sys/fs/pstore/dmesg-*", "/var/lib/systemd/pstore/**/dmesg.txt"])
    yield from _files("logs/fabricmanager.log", ["/var/log/fabricmanager.log", "/var/log/nvlsm.log"])
    yield from _files("logs/packages.log", [LOG])


def _of_the_driver() -> Iterator[Program]:
    yield Program("nvidia-smi/query.txt", ["nvidia-smi", "-q"])
    yield from _files("system/driver.txt", ["/proc/driver/nvidia/version", "/proc/driver/nvidia/gpus/*/information"])


def _files(name: str, patterns: list[str]) -> Iterator[Program]:
    """A host that has none of the files lacks nothing."""
    if paths := [path for pattern in patterns for path in sorted(glob.glob(pattern, recursive=True))]:
        yield Program(name, ["tail", "--verbose", "--lines=20000", *paths], "The files cannot be read.")
