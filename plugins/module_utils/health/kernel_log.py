"""NVIDIA's lines in this boot's kernel log, read as a stream because a failing GPU can log gigabytes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from itertools import islice

from ..basics import commands
from ..basics.findings import Refusal
from ..basics.record import Record
from ..host import pci, system
from ..repair import state
from . import xid_table

# The journal outlasts the kernel's ring buffer, but may be absent or trimmed, so both are read.
SOURCES = (["journalctl", "--dmesg", "--boot", "--output=cat", "--no-pager", "--quiet"], ["dmesg"])
PATIENCE = 30
MOST_KINDS = 200
# Without the driver's prefix it is no event. The journal drops that from a line written to /dev/kmsg; dmesg does not.
XID_START = rb"Xid \((?:(?<=NVRM: Xid \()|(?<=[h\d]: SXid \())"
# The group is just what tells two events apart.
XID_REST = rb"([^)\n]{7,40}\): (?:(?:154,[^\n]{0,160}|(?:14[4-9]|150),[^\n]{0,80}?[Ff]atal)|\d{4,5}, [\w-]+|\d{1,3}))"
XID_KIND = re.compile(rb"([^) ]*)[^)]*\): (\d+)")
RECOVERY = re.compile(rb"\): 154,.* from 0x(\w+) .* to 0x0\b")
NOTICES = (
    b"GPU has fallen off the bus",
    b" is rejected",
    b"unsigned module loading is restricted",
)
LONGEST_EXCERPT = 400
LONGEST_TRACE_HEAD = 8192
MOST_EVENTS = 64
NOT_AN_XID = b"NVRM: (?!Xid)"
TRACE_HEADING = re.compile(
    rb"BUG: (?:kernel NULL|unable to handle|soft lockup)|general protection fault|Unable to handle kernel|kernel BUG at"
    rb"|INFO: task [^\n]{1,40} blocked for more than|Watchdog detected hard LOCKUP|self-detected stall on CPU"
)
TRACE_END = re.compile(rb"</TASK>|---\[ end trace|WARNING: |" + TRACE_HEADING.pattern)


class Sign(Enum):
    """A pattern that several share and that few pieces of a log match, and the pattern of the line."""

    OFF_THE_BUS = NOT_AN_XID, rb"fallen off the bus and is not responding"
    NO_POWER = NOT_AN_XID, rb"does not have the necessary power cables"
    NO_ADDRESS_WINDOW = NOT_AN_XID, rb"NVRM: BAR\d is \d+M @ 0x"
    BAR_NOT_RESIZED = NOT_AN_XID, rb"NVRM: Fatal Error while attempting to resize PCIe BARs"
    REGISTERS_TAKEN = NOT_AN_XID, rb"NVRM: request_mem_region failed for"
    NO_INTERRUPT = NOT_AN_XID, rb"NVRM: Can't find an IRQ"
    INTERRUPT_REFUSED = NOT_AN_XID, rb": (?:No interrupts of any type|Tried to get IRQ \d|request_irq\(\) failed)"
    CONFIDENTIAL_MODE = NOT_AN_XID, rb"CPU does not support confidential compute"
    NOT_CONFIDENTIAL = NOT_AN_XID, rb"GPU (?:does not support confidential|confidential compute capability is not)"
    UNSUPPORTED = NOT_AN_XID, rb"installed in this (?:vGPU host )?system (?:is not supported by|requires use of)"
    BAD_FIRMWARE = NOT_AN_XID, rb": (?:No firmware image found|[\w ]{0,30}version mismatch: got version)"
    NOT_RESET = NOT_AN_XID, rb"unexpected WPR2 already up"
    INIT_FAILED = NOT_AN_XID, rb"RmInitAdapter failed!"
    NVLINK_SETUP = (
        NOT_AN_XID,
        rb": (?:Getting peer\d+'s postRxDetLinkMask failed|Failed to update Rx Detect Link mask"
        rb"|Failed to enable Links post topology|Nvlink post topology links setup failed"
        rb"|Failed to execute Pre Link Training|FAILED TO TRAIN CPU/SYSMEM LINKS|GPU\d+ marked Degraded)",
    )
    PROBE_FAILED = b"nvidia", rb"nvidia(?:: probe of \S+| \S+ probe with driver nvidia) failed with error"
    NO_FIRMWARE = b"nvidia", rb"firmware(?: load for|: failed to load) nvidia/\S+/gsp(?!_log)"
    WRONG_KERNEL = b"nvidia", rb"nvidia: (?:version magic|disagrees about|no symbol version|Unknown symbol|\.gnu\.link)"
    PCIE_ERROR = b"nvidia", rb"nvidia \S+ AER: can't recover"
    FATAL_PCIE_ERROR = b"nvidia", rb"nvidia \S+ (?:AER: )?PCIe Bus Error: severity=Uncorrect\w+ \(Fatal\)"
    AMD_IOMMU_FAULT = b"AMD-Vi: ", rb"nvidia \S+ AMD-Vi: Event logged \[IO_PAGE_FAULT|IO_PAGE_FAULT device="
    INTEL_IOMMU_FAULT = b"DMAR: ", rb"DMAR: \[DMA [^\]\n]*\] Request device"
    IN_THE_DRIVER = b"nvidia", rb"(?m)^(?:\[[^\]\n]*\])? *(?:RIP: 0010:|pc : )?[\w.]+\+0x\w+/0x\w+ \[nvidia\w*\]"
    """A frame of a crash's or a hang's trace. Those with a question mark are only leftovers on the stack."""


@dataclass(frozen=True)
class Event:
    sign: Sign
    line: str
    before: str
    """The lines that lead up to it; for a frame, its trace's heading."""


@dataclass
class Log:
    xids: list[str] = field(default_factory=list)
    """The first line of each kind of Xid or SXid on each device, unless a recovery or a reset has ended it."""
    notices: list[str] = field(default_factory=list)
    problem: str = ""
    events: list[Event] = field(default_factory=list)

    def notice(self, *phrases: str) -> str | None:
        return next((line for line in self.notices if any(phrase in line for phrase in phrases)), None)

    def first(self, sign: Sign) -> str | None:
        return next((each.line for each in self.events if each.sign is sign), None)


def read() -> Log:
    reader = Reader()
    for argv in SOURCES:
        try:
            reader.feed(commands.stream(argv, PATIENCE))
        except TimeoutError as error:
            reader.log.problem = str(error)
        except OSError:
            continue  # The host lacks this program.
    for reset in _resets() if reader.log.xids else ():
        try:
            reader.start_afresh(reset.gpus, _after(reset))
        except TimeoutError as error:
            reader.log.problem = str(error)
    return reader.log


def position() -> tuple[str, str]:
    """Return where the log ends now: the journal's cursor, and dmesg's last line. Either is "" if there is none."""
    journal, ring = SOURCES
    commands.run(["journalctl", "--sync"])
    cursor = re.findall(
        r"^-- cursor: (\S+)", commands.run([*journal, "--lines=1", "--show-cursor"]).stdout, re.MULTILINE
    )
    stamped = re.findall(r"^\[.*", commands.run(ring).stdout, re.MULTILINE)
    return "".join(cursor[-1:]), "".join(stamped[-1:])


def _resets() -> list[state.Reset]:
    with suppress(Refusal):  # Other checks name a record that cannot be read.
        return state.resets(Record(), system.boot_id())
    return []


def _after(reset: state.Reset) -> Iterable[bytes]:
    journal, ring = SOURCES
    with suppress(FileNotFoundError):
        yield from commands.stream([*journal, *([f"--after-cursor={reset.cursor}"] if reset.cursor else [])], PATIENCE)
    # If the ring buffer has lost that line, it has lost all before it too.
    yield f"\n{commands.run(ring, PATIENCE).stdout}".split(f"\n{reset.last_line or chr(0)}\n", 1)[-1].encode()


class Reader:
    def __init__(self) -> None:
        self.log = Log()
        self._xids: dict[bytes, str] = {}
        self._new_xid = re.compile(XID_START + XID_REST)
        self._awaited = list(NOTICES)
        self._seen: Counter[Sign] = Counter()

    def feed(self, pieces: Iterable[bytes]) -> None:
        """Read one source. Each ends with the newest lines, so a later source may repeat part of an earlier one."""
        previous = b""
        for piece in pieces:
            self._find_xids(piece)
            self._find_events(piece, previous)
            for phrase in [each for each in self._awaited if each in piece]:
                self._awaited.remove(phrase)
                self.log.notices.append(_line(piece, piece.find(phrase)))
            previous = (previous + b"\n" + piece[-LONGEST_TRACE_HEAD:])[-LONGEST_TRACE_HEAD:]

    def start_afresh(self, gpus: Collection[str], later: Iterable[bytes]) -> None:
        """Of these GPUs' Xids, count only those in the later part of the log."""
        rest = Reader()
        for piece in later:
            rest._find_xids(piece)

        def is_reset(kind: bytes) -> bool:
            return pci.address_in(_kind(kind)[0].decode(errors="replace")) in gpus

        others = {kind: line for kind, line in self._xids.items() if not is_reset(kind)}
        self._xids = others | {kind: line for kind, line in rest._xids.items() if is_reset(kind)}
        self._publish()

    def _find_xids(self, piece: bytes) -> None:
        position = piece.find(b"Xid (")  # Much faster than the pattern, and most pieces have none.
        while position >= 0 and len(self._xids) < MOST_KINDS and (found := self._new_xid.search(piece, position)):
            if recovery := RECOVERY.search(found[1]):
                self._forget(_kind(found[1])[0], was_reset=recovery[1].decode() in xid_table.RESET_ACTIONS)
            else:
                self._xids[found[1]] = _line(piece, found.start())
            self._publish()
            position = found.end()

    def _publish(self) -> None:
        self.log.xids = list(self._xids.values())
        # Teaching the pattern to pass over repeats keeps a storm of them out of Python.
        repeats = rb"(?!(?:%b)(?!\d))" % b"|".join(map(re.escape, self._xids)) if self._xids else b""
        self._new_xid = re.compile(XID_START + repeats + XID_REST)

    def _forget(self, device: bytes, was_reset: bool) -> None:
        """The driver needs no more recovery for this GPU. If the same Xid comes again, it counts again."""
        ended = {(device, each) for each in (xid_table.RECOVERY_ACTION, *(xid_table.NEEDS_RESET if was_reset else ()))}
        self._xids = {kind: line for kind, line in self._xids.items() if _kind(kind) not in ended}

    def _find_events(self, piece: bytes, previous: bytes) -> None:
        present = {word for word in {sign.value[0] for sign in Sign} if re.search(word, piece)}
        for sign in (each for each in Sign if each.value[0] in present):
            if sign is Sign.IN_THE_DRIVER:
                if b" [nvidia" in piece:
                    self._find_traces(previous + b"\n" + piece, len(previous))
                continue
            for found in islice(re.finditer(sign.value[1], piece), MOST_EVENTS - self._seen[sign]):
                self._seen[sign] += 1
                before = previous + b"\n" + piece[max(0, found.start() - LONGEST_TRACE_HEAD) : found.start()]
                text = before[-LONGEST_TRACE_HEAD:].decode(errors="replace")
                self.log.events.append(Event(sign, _line(piece, found.start()), text))

    def _find_traces(self, text: bytes, new_from: int) -> None:
        """Note each trace's first frame in the driver. The kernel's own locks and lists are often above it."""
        sign = Sign.IN_THE_DRIVER
        for heading in TRACE_HEADING.finditer(text):
            if self._seen[sign] >= MOST_EVENTS:
                return
            limit = heading.end() + LONGEST_TRACE_HEAD
            end = TRACE_END.search(text, heading.end(), limit)
            frame = re.compile(sign.value[1]).search(text, heading.end(), end.start() if end else limit)
            if frame and frame.start() >= new_from:
                self._seen[sign] += 1
                self.log.events.append(Event(sign, _line(text, frame.start()), _line(text, heading.start())))


def _kind(text: bytes) -> tuple[bytes, int]:
    """Return the device, without its MIG instance, and the number."""
    found = XID_KIND.match(text)
    return (found[1], int(found[2])) if found else (b"", 0)


def _line(piece: bytes, position: int) -> str:
    line = piece[piece.rfind(b"\n", 0, position) + 1 : position + LONGEST_EXCERPT].partition(b"\n")[0]
    return re.sub(r"^\[[^\]]*\] ", "", line.decode(errors="replace"))
