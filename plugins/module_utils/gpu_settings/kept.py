"""The GPU settings that a host keeps, as its record stores them."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..basics.record import Record

SECTION = "gpu_settings"
Rules = dict[str, dict[str, str]]
"""For each setting, its value by selector: `all`, words of a model's name, a PCI address or a UUID."""


@dataclass(frozen=True)
class Kept:
    active: Rules = field(default_factory=dict)
    """What each boot applies."""
    staged: Rules | None = None
    goes_back: bool = False
    """Whether the staged settings are an earlier revision's, so that what they leave out is put back."""
    previous: Rules | None = None
    """What a maintenance has replaced, until the next change."""
    found: Rules = field(default_factory=dict)
    """What each GPU had before a setting was declared for it, by UUID."""


def recorded(record: Record) -> Kept | None:
    return record.get(SECTION, Kept)
