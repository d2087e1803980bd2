"""A host behind a Redfish BMC. Every URL but the root's is one that the BMC gave."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain

from ...module_utils.basics.findings import one_line, quote
from . import identity, redfish_logs
from .account import Account
from .identity import Identity
from .redfish_service import ROOT, Resource, Service, at, objects
from .server import Log

RESET = ("Actions", "#ComputerSystem.Reset")
HPE_UPDATING = ("Uploading", "Verifying", "Writing", "Updating", "Busy")
# A task that is only scheduled may be waiting for this very reset.
RUNNING = ("Starting", "Running", "Stopping", "Cancelling")
MOST_TASKS = 20


class System:
    def __init__(self, account: Account, host: Identity | None) -> None:
        self._service = service = Service(account)
        self._root = service.get(ROOT)
        listed = service.get(at(self._root, "Systems", "@odata.id") or f"{ROOT}Systems")
        systems = [service.get(each.get("@odata.id", "")) for each in service.links(listed)]
        # A GPU tray is listed as a system too, without a reset.
        hosts = [each for each in systems if at(each, *RESET, "target")]
        self._trays = [each for each in systems if each not in hosts]
        self._own = own = hosts[identity.position(host, list(map(_identity, hosts)), account.address)]
        self.identity, self._is_only_host = _identity(own), len(hosts) == 1
        self.power = one_line(str(own.get("PowerState") or "unknown"))
        progress = at(own, "BootProgress", "LastState") or at(own, "Oem", "Hpe", "PostState")
        self.boot_progress = one_line(str(progress or ""))

    def reset_types(self) -> list[str]:
        action = at(self._own, *RESET)
        if inline := action.get("ResetType@Redfish.AllowableValues"):
            return list(inline)
        parameters = objects(self._service.follow(action.get("@Redfish.ActionInfo")), "Parameters")
        named = (each for each in parameters if each.get("Name") == "ResetType")
        return [kind for each in named for kind in each.get("AllowableValues") or ()]

    def reset(self, kind: str) -> None:
        self._service.post(at(self._own, *RESET, "target"), {"ResetType": kind})

    def firmware_update(self) -> str:
        service = self._service
        updates = service.follow(self._root.get("UpdateService"))
        if updates.get("HttpPushUriTargetsBusy") or at(updates, "Oem", "Hpe", "State") in HPE_UPDATING:
            return "its update service is busy"
        for each in chain([self._own, updates], self._trays, service.members(self._root.get("Managers"))):
            if at(each, "Status", "State") == "Updating":
                return f"{quote(str(each.get('Id')))} is in the state Updating"
        tasks = service.follow(service.follow(self._root.get("Tasks")).get("Tasks"))
        links = list(service.links(tasks))
        # BMCs keep finished tasks, and list the latest at either end.
        ends = links if len(links) <= 2 * MOST_TASKS else [*links[-MOST_TASKS:], *links[:MOST_TASKS]]
        running = next(filter(_is_update, map(service.follow, ends)), None)
        return f"its task {quote(str(running.get('Name')))} is {running['TaskState']}" if running else ""

    def firmware(self) -> Iterator[tuple[str, str]]:
        if bios := self._own.get("BiosVersion"):
            yield "BIOS", str(bios)
        for manager in self._managers():
            if version := manager.get("FirmwareVersion"):
                yield f"Manager {manager.get('Id')}", str(version)
        inventory = self._service.follow(self._root.get("UpdateService")).get("FirmwareInventory")
        for link in self._service.links(self._service.follow(inventory)):
            if re.search(r"/(Previous|Current|Available)-[^/]*$", str(link.get("@odata.id"))):
                continue  # Dell lists what it could go back to, and the installed version twice.
            part = self._service.follow(link)
            name = str(part.get("Id", ""))
            if part.get("Version"):  # HPE's ids are bare numbers, and Dell's hold the version.
                yield f"{part.get('Name')} ({name})" if name.isdigit() else name.split("__")[-1], str(part["Version"])

    def logs(self, most: int, deadline: float) -> Iterator[Log]:
        yield from redfish_logs.of(self._service, [self._own, *self._managers()], most, deadline)
        if self._is_only_host:  # Else these may be another host's.
            for owner in chain(self._trays, self._service.members(self._root.get("Chassis"))):
                yield from redfish_logs.of(self._service, [owner], most, deadline)

    def _managers(self) -> list[Resource]:
        if self._is_only_host:
            return list(self._service.members(self._root.get("Managers")))
        return [self._service.follow(each) for each in objects(self._own, "Links", "ManagedBy")]


def _identity(system: Resource) -> Identity:
    # Dell's service tag, which is the host's serial, is in SKU. Elsewhere that is a model number.
    is_dell = str(system.get("Manufacturer")).startswith("Dell")
    return Identity(str(system.get("UUID") or ""), str(system.get("SKU" if is_dell else "SerialNumber") or ""))


def _is_update(task: Resource) -> bool:
    messages = (f"{each.get('MessageId')} {each.get('Message')}" for each in objects(task, "Messages"))
    # The registry Update is the standard's. A vendor's task says what it is only in its name.
    words = " ".join([str(task.get("Name")), str(at(task, "Payload", "TargetUri")), *messages])
    return task.get("TaskState") in RUNNING and bool(re.search(r"update|firmware|flash", words, re.IGNORECASE))
