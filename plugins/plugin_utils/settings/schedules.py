"""The times at which a node may be taken out of service."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ..basics import parsers

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAY = 24 * 60
WINDOW = re.compile(r"([a-z, -]*?) *(?:(\d\d?):([0-5]\d) *- *(\d\d?):([0-5]\d))?", re.ASCII)
ADVICE = 'Write days, times or both, as in "Sat,Sun", "22:00-04:00" or "Mon-Fri 01:00-05:00"; part windows with ";".'


def windows(name: str, value: Any) -> list[str]:
    entries = value if isinstance(value, (list, tuple)) else str(value).split(";")
    texts = [" ".join(str(each).lower().split()) for each in entries if str(each).strip()]
    for text in texts:
        try:
            _spans(text)
        except ValueError:
            raise parsers.invalid(name, text, ADVICE) from None
    return texts


def timezone(name: str, value: Any) -> str:
    try:
        return ZoneInfo(parsers.text(name, value)).key if value != "UTC" else "UTC"
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise parsers.invalid(name, value, "Write a time zone that the controller knows, as in Europe/Oslo.") from None


def is_open(texts: Sequence[str], zone: str, now: float | None = None) -> bool:
    if not texts:
        return True
    local = datetime.fromtimestamp(time.time() if now is None else now, ZoneInfo(zone))
    minute = local.weekday() * DAY + local.hour * 60 + local.minute
    return any((minute - start) % (7 * DAY) < length for text in texts for start, length in _spans(text))


def _spans(text: str) -> list[tuple[int, int]]:
    """Return each opening as its minute of the week and its length. One that passes midnight is its first day's."""
    found = WINDOW.fullmatch(text)
    if not found:
        raise ValueError(text)
    start, end = (int(found[at]) * 60 + int(found[at + 1]) for at in (2, 4)) if found[2] else (0, DAY)
    if start >= DAY or end > DAY or start == end:
        raise ValueError(text)
    return [(day * DAY + start, (end - start) % DAY or DAY) for day in _days(found[1] or "mon-sun")]


def _days(text: str) -> list[int]:
    days = []
    for part in text.split(","):
        first, dash, last = part.partition("-")
        start, end = _day(first), _day(last if dash else first)
        days += [(start + step) % 7 for step in range((end - start) % 7 + 1)]
    return days


def _day(word: str) -> int:
    (number,) = (at for at, day in enumerate(DAYS) if len(word.strip()) >= 2 and day.startswith(word.strip()))
    return number
