"""The one remote call that reads a host and makes a dry run of the whole request on it.

It changes nothing, but for noting the host's health in its GPUs' history if it is told to.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from .basics import record, serial
from .basics.entry import attempt
from .containerd import inspection
from .dcgm import ensure as dcgm
from .driver import ensure as driver
from .driver.request import Request as DriverRequest
from .gpu_settings import kept
from .health.assess import assess
from .health.request import Request as HealthRequest
from .host import observation
from .maintenance import host_status, visits
from .packages.options import Mirror
from .pools import offers
from .pools.status import Configuration, PoolStatus, Spec
from .repair import history
from .runtimes import ensure as runtimes
from .runtimes.interface import Request as RuntimesRequest
from .slurm import install as slurm
from .toolkit import ensure as toolkit

COMPONENTS = ("driver", "toolkit", "gpu_settings", "containerd", "runtimes", "slurm", "dcgm", "health")


def survey(options: dict[str, Any]) -> dict[str, Any]:
    """Return the observation, and a result for each component that has options."""
    record.require_root()
    visits.note(options["visit"])
    host, stored = observation.observe(), record.Record()
    status = host_status.read(host, ask_slurm=options["ask_slurm"])
    result = {"changed": False, "host": serial.dump(host), "host_status": serial.dump(status)}
    given = {name: options[name] | options["secrets"].get(name, {}) for name in COMPONENTS if options[name] is not None}
    if pool := options["pool"]:
        known = _known_configuration(status.pool, pool)
        checks_releases = pool["leads"] or (status.pool and pool["host"] in status.pool.scouts.values())
        if not known or (checks_releases and "." not in pool["spec"]["version"]):
            requests = DriverRequest.from_options(given["driver"]), toolkit.Request.from_options(given["toolkit"])
            result["offers"] = attempt(lambda: dict(serial.dump(offers.gather(*requests, host, stored))))
        # Until the controller has chosen the pool's configuration, there is nothing exact to plan for.
        packages = {name: given.pop(name) for name in ("driver", "toolkit")}
        if known:
            given |= {name: packages[name] | exact for name, exact in options_for(known).items()}
            result["planned_for"] = serial.dump(known)

    def excusing(asked: dict[str, Any]) -> observation.Observation:
        return replace(host, workload=host.workload.excusing(asked.get("excused", [])))

    work = excusing(given.get("containerd", {})).workload
    inspect = inspection.inspector(work)

    def wired() -> set[str]:
        return set(result.get("runtimes", {}).get("runtimes", ())) & set(given.get("runtimes", {}).get("runtimes", ()))

    parts = {
        "driver": lambda each: driver.ensure(DriverRequest.from_options(each), excusing(each), stored, apply=False),
        "toolkit": lambda each: toolkit.ensure(toolkit.Request.from_options(each), excusing(each), stored, apply=False),
        "gpu_settings": lambda each: _gpu_settings(each, excusing(each), stored),
        "containerd": lambda each: inspection.answer(each["executable"], each["config"], work, inspect, wired()),
        "runtimes": lambda each: runtimes.ensure(serial.load(RuntimesRequest, each), host, stored, apply=False),
        "slurm": lambda each: slurm.inspect(each["digest"], each["write_gres"], host),
        "dcgm": lambda each: dcgm.ensure(Mirror.from_options(each), excusing(each), stored, apply=False),
        "health": lambda each: serial.dump(assess(host, HealthRequest.from_options(each), inspect, True)),
    }
    for name in sorted(given, key=lambda name: name != "runtimes"):  # containerd's advice depends on what is found.
        result[name] = attempt(partial(parts[name], given[name]))
        result[name].pop("diff", None)
    if given.get("health", {}).get("remember"):
        result["host_status"] = serial.dump(replace(status, gpu_history=history.recorded(record.Record())))
    return result


def options_for(configuration: Configuration) -> dict[str, dict[str, str]]:
    """Return the options of the driver and the toolkit that a pool's configuration decides."""
    return {
        "driver": {"version": configuration.driver, "module_flavour": configuration.flavour},
        "toolkit": {"version": configuration.toolkit},
    }


def _gpu_settings(options: dict[str, Any], host: observation.Observation, stored: record.Record) -> dict[str, Any]:
    if not options["rules"] and not kept.recorded(stored):
        return {"changed": False}
    from .gpu_settings import ensure  # Hosts compile each import afresh, and most have no settings.

    return ensure.ensure(ensure.Request.from_options(options), host, stored, apply=False)


def _known_configuration(status: PoolStatus | None, pool: dict[str, Any]) -> Configuration | None:
    unchanged = status and (status.name, status.spec) == (pool["name"], serial.load(Spec, pool["spec"]))
    return status.configuration if status and unchanged else None
