"""When a link's error counter has grown too fast. Pure."""

from __future__ import annotations

from typing import NamedTuple

DAY = 86_400
# Without this bound, a long quiet time would hide a link that has only now begun to fail.
LONGEST_ALLOWANCE = 30


class Limit(NamedTuple):
    at_least: int
    each_day: int

    def is_reached(self, growth: int, seconds: float) -> bool:
        return growth >= max(self.at_least, self.each_day * min(seconds / DAY, LONGEST_ALLOWANCE))


# A switch's restart takes a link down once or twice, and a sound link has a damaged packet now and then.
OUTAGES = Limit(3, 1)
RECOVERIES = Limit(10, 5)
ERRORS = Limit(1000, 1000)


def span(seconds: float) -> str:
    for unit, length in (("days", DAY), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} seconds"
