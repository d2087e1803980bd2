"""The one remote call that reads a host and tries the whole request on it, changing nothing."""

from __future__ import annotations

from functools import partial
from typing import Any

from .basics import record, serial
from .basics.entry import attempt
from .containerd import inspection
from .driver import ensure as driver
from .driver.request import Request as DriverRequest
from .health.assess import assess
from .health.request import Request as HealthRequest
from .host import observation
from .maintenance import operation
from .packages.moves import Sets
from .toolkit import ensure as toolkit


def survey(options: dict[str, Any]) -> dict[str, Any]:
    """Return the observation, and a result for each subject that has options."""
    record.require_root()
    host, stored = observation.observe(), record.Record()
    parts = {
        "driver": lambda given: driver.ensure(DriverRequest.from_options(given), host, stored, apply=False),
        "toolkit": lambda given: toolkit.ensure(toolkit.Request.from_options(given), host, stored, apply=False),
        "containerd": lambda given: inspection.answer(given["executable"], given["config"], host.workload),
        "health": lambda given: serial.dump(assess(host, HealthRequest.from_options(given))),
    }
    result = {"changed": False, "host": serial.dump(host), "operation": serial.dump(operation.current(stored))}
    active = (stored.get("driver", Sets) or Sets()).active
    result["driver_package"] = active.version if active else ""
    for name, part in parts.items():
        if options[name] is not None:
            result[name] = attempt(partial(part, options[name] | (options["secrets"] or {}).get(name, {})))
            result[name].pop("diff", None)
    return result
