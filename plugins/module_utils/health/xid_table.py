"""What each Xid calls for, after NVIDIA's Xid catalogue of October 2025. Later drivers add codes."""

from __future__ import annotations

from ..basics.codes.entry import INSPECTION, REBOOT


def _codes(text: str) -> frozenset[int]:
    spans = [[int(end) for end in word.split("-")] for word in text.split()]
    return frozenset(code for span in spans for code in range(span[0], span[-1] + 1))


# The catalogue wants a reset after 109. NVIDIA's device plugin blames the program, and Xid 154 says if more is needed.
APPLICATION = _codes("8 11 13 25 31 32 39-41 60 68-72 75-77 80 82-86 88 89 94 96-105 109 126-135 139")
HARMLESS = _codes("37 38 43 44 63 66 67 92 93 106 107 121 137 141 152 153 157 160 161")
CLEAN_UP = 45
RECOVERY_ACTION = 154
RESET_ACTIONS = ("1", "4")
"""The recovery actions that only a reset of the GPU ends."""
SAYS_IF_FATAL = _codes("144-150")
NEEDS_RESET = _codes("46 62 110 119 120 136 140 143 151 155 156 158")
REBOOT_ACTION = "to 0x2"
RECOVERY = {54: INSPECTION, 79: REBOOT, 151: REBOOT}
HARDWARE = {
    48: ("double-bit ECC error", "Drain the host and reboot it, and replace the GPU if that repeats."),
    54: ("no auxiliary power", "Check the GPU's power cables."),
    64: ("a memory remap failed", "Drain the host, reboot it and run NVIDIA's field diagnostics."),
    74: ("NVLink error", "Drain the host and reboot it, and have the link inspected if that repeats."),
    79: ("the GPU fell off the bus", "Drain the host and power-cycle it."),
    95: ("uncontained ECC error", "Drain the host and reboot it, and replace the GPU if that repeats."),
}
ALWAYS_FATAL_SXIDS = _codes("10003 12020 22003 22011 23001-23017")
