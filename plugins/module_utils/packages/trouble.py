"""Reading a package manager's failure for causes that lie with the host or the mirror, not with the packages."""

from __future__ import annotations

import re
import time

from ..basics import disks
from ..basics.findings import Finding, Refusal, finding, quote

# apt, its verifier sqv, rpm's Sequoia, and the TLS libraries.
TOO_EARLY = re.compile(r"is not valid yet|Not live until|not yet valid|created \d+ \w+ in the future")
EXPIRED = re.compile(r"Release file for \S+ is expired|certificate has expired|uses expired certificate")
# apt, then librepo.
MISMATCH = re.compile(r"Hash Sum mismatch|File has unexpected size|[Cc]hecksum doesn't match|but expected size is")
UNREACHABLE = re.compile(r"^E: Failed to fetch|Failed to download metadata|Error downloading packages", re.MULTILINE)
LOCKED = re.compile(r"Could not get lock|(?:was|is) locked by|can't create transaction lock")
OUT_OF_MEMORY = re.compile(r"Cannot allocate memory|Killed signal terminated program|virtual memory exhausted")


def of_host(output: str, speaker: str) -> Finding | None:
    """Look for what can stop any program, a compiler too."""
    if line := _line(OUT_OF_MEMORY, output):
        return finding("command_failed", f"{speaker} says {line}.", remedy="Free some memory, then run again.")
    return disks.named_in(output, speaker)


def of_repository(output: str, speaker: str) -> Finding | None:
    now = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
    if line := _line(TOO_EARLY, output):
        return finding("clock_wrong", f"The host's clock reads {now}, and {speaker} says {line}.")
    if line := _line(EXPIRED, output):
        remedy = "If that time is wrong, set the host's clock. If it is right, have the repository renewed."
        evidence = f"The host's clock reads {now}, and {speaker} says {line}."
        return finding("repository_unreachable", evidence, remedy=remedy)
    if line := _line(MISMATCH, output):
        return finding("repository_damaged", f"{speaker} says {line}.")
    return None


def refusal(output: str, speaker: str, otherwise: str, summary: str) -> Refusal:
    """Name the cause in the output or, if it shows none, quote the summary under the code `otherwise`."""
    if cause := of_host(output, speaker) or of_repository(output, speaker):
        return Refusal.of(cause)
    if line := _line(LOCKED, output):
        return Refusal("command_failed", f"{speaker} says {line}.", remedy="Let that program finish, then run again.")
    is_unreachable = otherwise in ("install_failed", "package_conflict") and UNREACHABLE.search(output)
    return Refusal("repository_unreachable" if is_unreachable else otherwise, f"{speaker} says {quote(summary)}.")


def _line(words: re.Pattern[str], output: str) -> str:
    # The last one, since apt first reports in pieces what it then repeats whole, with the address.
    return next((quote(line) for line in reversed(output.splitlines()) if words.search(line)), "")
