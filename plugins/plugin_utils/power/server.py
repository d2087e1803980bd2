"""A host as its BMC shows it, whichever the protocol."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Protocol

from .identity import Identity

# Redfish's names for the power states and the reset types.
ON, OFF = "On", "Off"
FORCE_ON, FORCE_OFF, GRACEFUL_SHUTDOWN = "ForceOn", "ForceOff", "GracefulShutdown"
POWER_CYCLE, FORCE_RESTART = "PowerCycle", "ForceRestart"


@dataclass(frozen=True)
class Entry:
    id: str
    created: str
    """By the BMC's clock, which can be years off."""
    severity: str
    message: str


@dataclass(frozen=True)
class Log:
    name: str
    entries: list[Entry]
    """The latest, oldest first."""
    problem: str = ""
    """Why they are missing, or may not be the latest."""


class Server(Protocol):
    identity: Identity
    power: str
    """As it was when the system was found."""
    boot_progress: str

    def reset_types(self) -> Collection[str]: ...

    def reset(self, kind: str) -> None:
        """Send it once. A refusal as unreachable leaves open whether it arrived."""

    def firmware_update(self) -> str:
        """Say what shows that one is under way, or nothing."""

    def firmware(self) -> Iterator[tuple[str, str]]:
        """Yield each part's name and version."""

    def logs(self, most: int, deadline: float) -> Iterator[Log]:
        """Yield the hardware's logs first."""
