"""The latest entries of a Redfish BMC's logs."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence

from ...module_utils.basics.findings import Refusal, one_line
from .redfish_service import MOST_PAGES, Resource, Service, at, objects
from .server import Entry, Log

# The others are mostly about the BMC itself, such as this run's own logins.
HARDWARE_LOGS = ("sel", "iml", "log1", "eventlog", "platformlog", "xid")
LONGEST_FIELD = 1000


def of(service: Service, owners: Sequence[Resource], most: int, deadline: float) -> Iterator[Log]:
    found = [each for owner in owners for each in service.members(owner.get("LogServices"))]
    for log in sorted(found, key=lambda each: str(each.get("Id")).lower() not in HARDWARE_LOGS):
        name = one_line(str(log.get("@odata.id") or log.get("Id"))).removeprefix("/redfish/v1/").strip("/")
        try:
            yield Log(name, *_latest(service, service.follow(log.get("Entries")), most, deadline))
        except Refusal as refusal:
            yield Log(name, [], refusal.finding.evidence)


def _latest(service: Service, page: Resource, most: int, deadline: float) -> tuple[list[Entry], str]:
    """Some BMCs list the newest first and some the oldest. Their ids tell, since their clocks cannot be trusted."""
    listed, problem = objects(page, "Members"), ""
    newest_first = len(listed) > 1 and _number(listed[0]) > _number(listed[1])
    for number in range(MOST_PAGES + 1):
        following = page.get("Members@odata.nextLink")
        if not following or (newest_first and len(listed) >= most):
            break
        if number == MOST_PAGES or time.time() > deadline:
            problem = "Not all of its pages were read."
            break
        total = page.get("Members@odata.count")
        if not number and not newest_first and isinstance(total, int) and total - most > len(listed):
            following = re.sub(r"(?<=skip=)\d+", str(total - most), following)
        page = service.get(following)
        listed += objects(page, "Members")
    entries = []
    for each in (listed if newest_first else listed[::-1])[:most]:
        if "Id" not in each and time.time() > deadline:
            problem = "Not all of its entries were read."
            break
        entries.append(_entry(service, each if "Id" in each else service.follow(each)))
    return entries[::-1], problem


def _number(entry: Resource) -> list[int]:
    name = entry.get("Id") or str(entry.get("@odata.id")).rstrip("/").rpartition("/")[2]
    return [int(each) for each in re.findall(r"[0-9]{1,20}", str(name))]


def _entry(service: Service, entry: Resource) -> Entry:
    message = entry.get("Message") or f"{entry.get('MessageId') or ''} {entry.get('MessageArgs') or ''}"
    if resolution := entry.get("Resolution"):
        message = f"{message} Resolution: {resolution}"
    fields = (at(entry, "Id"), entry.get("Created"), entry.get("Severity"), service.account.hidden(message))
    return Entry(*(one_line(str(each or "")[:LONGEST_FIELD]) for each in fields))
