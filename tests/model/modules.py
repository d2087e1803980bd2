"""The collection's modules on a model host. `host_operation` is the real one, with the model as its system."""

from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from unittest import mock

from ansible_collections.baremetal.gpu.plugins.module_utils.basics import serial
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.entry import failure
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal, finding
from ansible_collections.baremetal.gpu.plugins.module_utils.health import waivers
from ansible_collections.baremetal.gpu.plugins.module_utils.health.assess import Health
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance import (
    kept_slots,
    probing,
    reboot,
    request_queue,
    serve,
)
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.host_status import HostStatus, Versions
from ansible_collections.baremetal.gpu.plugins.module_utils.pools.offers import Offers
from ansible_collections.baremetal.gpu.plugins.module_utils.repair import history, rungs, state
from ansible_collections.baremetal.gpu.plugins.module_utils.updates import model as updates
from ansible_collections.baremetal.gpu.plugins.module_utils.updates import trial
from ansible_collections.baremetal.gpu.plugins.modules.host_operation import ARGUMENTS
from ansible_collections.baremetal.gpu.plugins.plugin_utils.maintenance.tasks import coordinate
from ansible_collections.baremetal.gpu.plugins.plugin_utils.power import access

from model import bmc
from model.host import NEW, OLD, PowerCut, packages
from model.kernels import os_updates

TOOLKIT = "1.18.0"
DEFAULTS = {name: each.get("default") for name, each in ARGUMENTS.items()}


@contextmanager
def system_of(world):
    """Put the host that is being called behind all that the host's half of maintenance asks of its system."""

    class Tasks(serve.Tasks):
        def terminate(self, permission):
            for job in world.called.jobs:
                if job.pid in reboot.to_signal(self.host, serial.load(reboot.Permission, permission)):
                    job.terminate()

        def _evidence(self):
            return world.called.sickness

        def _package_work(self):
            def start(operation, *_):
                request_queue.store(self.record, operation)
                world.called.change_packages(operation)

            return SimpleNamespace(start=start, check=lambda *_: None, check_rollback_packages=lambda *_: None)

    def of_the_loader(*names):
        return {name: lambda *given, name=name: getattr(world.called.kernels, name)(*given) for name in names}

    def of_the_gpus(*names):
        return {name: lambda *given, name=name: getattr(world.called.gpus, name)(*given) for name in names}

    def nap(_seconds):
        """Other hosts are called meanwhile."""
        host, epoch = world.called, world.called.epoch
        world.in_transit(0)
        world.sleep(3)
        world.called = host
        if host.epoch != epoch:
            raise PowerCut

    stand_ins = {
        (probing, "verification"): of_the_gpus("start", "result", "stop"),
        (probing, "records"): {"opened": lambda **_: nullcontext(world.called.record)},
        (probing, "time"): {"time": lambda: world.now, "sleep": nap},
        (trial, "trial_boot"): of_the_loader("obstacle", "hold", "arm", "disarm", "accept"),
        (rungs, "reset"): {"run": lambda *_: world.called.sickness.run("reset"), "restore": lambda _work: None},
        (rungs, "restart"): {"run": lambda *_: world.called.sickness.run("restart")},
        (trial, "boot"): of_the_loader("next_kernel"),
        (serve, "records"): {"require_root": lambda: None, "opened": lambda **_: nullcontext(world.called.record)},
        (serve, "observation"): {"observe": lambda: world.called.observe()},
        (serve, "host_status"): {"read": lambda *_: host_status(world.called)},
        (serve, "visits"): {"note": lambda visit: world.called.visit(visit), "latest": lambda: world.called.visits},
        (serve, "reboot_request"): {"withdraw": lambda: None},
        (reboot, "boot_check"): {"check": lambda *_: check_boot(world.called)},
        (reboot, "boot_order"): {"mend": lambda: None},
        (reboot, "commands"): {"must": lambda _argv: world.called.reboot(), "run": lambda *_, **__: None},
        (coordinate, "background"): {
            "start": world.in_background,
            "stop": lambda number: setattr(world.background[number], "killed", True),
        },
    }
    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(coordinate, "Cluster", return_value=world.api))
        stack.enter_context(mock.patch.multiple(serve, Tasks=Tasks, Record=lambda: world.called.record))
        stack.enter_context(mock.patch.object(serve, "_assess", lambda _host, options: health(world.called, options)))
        stack.enter_context(mock.patch.object(access, "_connect", partial(bmc.Server, world)))
        stack.enter_context(mock.patch.object(rungs, "detach", lambda work: world.called.sickness.detach(work)))
        for (module, name), functions in stand_ins.items():
            stack.enter_context(mock.patch.object(module, name, SimpleNamespace(**functions)))
        yield


class Remote:
    def __init__(self, host):
        self.host, self.world = host, host.world

    def call(self, module, arguments):
        host, world = self.host, self.world
        host.calls.append(arguments.get("task") or module)
        world.in_transit(0.3)
        if arguments.get("task") or module == "nvidia_driver":
            self._await_lock(arguments.get("patience", DEFAULTS["patience"]))
        epoch, world.called = host.epoch, host
        try:
            answer = MODULES[module](host, arguments) if host.up else None
        except PowerCut:
            answer = None
        world.in_transit(0.3)
        if answer is None or epoch != host.epoch:
            world.sleep(10)
            raise Refusal("host_unreachable", "Connection timed out.")
        return answer

    def call_within(self, _seconds, module, arguments):
        return self.call(module, arguments)

    def disconnect(self):
        pass

    def _await_lock(self, patience):
        deadline = self.world.now + patience
        while self.host.locked:
            if self.world.now > deadline:
                raise Refusal("host_locked", "The package manager holds the lock.")
            self.world.sleep(1)


def check_boot(host):
    if not host.has_module_on_disk:
        raise Refusal("module_missing", "Seen in the model.")
    return []


def host_status(host):
    sets, updating = host.record.get("driver"), updates.recorded(host.record)
    return HostStatus(
        host.operation,
        request_queue.current(host.record),
        Versions(sets.active.version, sets.staged.version if sets.staged else "", "open", "open" * bool(sets.staged)),
        Versions(TOOLKIT),
        host.record.get("pool"),
        host.booting,
        host.locked,
        half_changed=bool(sets.installing),
        updates=(updating.staged or updates.Update()).summary,
        half_updated=updating.partial,
        failed_kernels=updating.failed,
        gpu_history=history.recorded(host.record),
        repair_work=state.work(host.record),
        kept_slots=kept_slots.current(host.record),
    )


def health(host, options):
    if host.faults is None:
        return failure(finding("command_failed", "Seen in the model."))
    found = waivers.apply(host.findings(), waivers.parse("waivers", options.get("waivers", [])))
    return serial.dump(Health(not found, findings=found))


def driver(host, options, apply=True):
    """A driver other than the installed one is only ever staged."""
    sets, wanted = host.record.get("driver"), packages(options["version"])
    staged = None if wanted == sets.active else wanted
    if apply:
        host.record.put("driver", replace(sets, staged=staged))
    versions = {"version": sets.active.version, "staged": staged and staged.version}
    found = {"findings": [serial.dump(finding("change_staged", f"{staged.version} is staged."))] if staged else []}
    unloaded = not host.loaded and not host.booted
    return {
        "changed": staged != sets.staged,
        **versions,
        **found,
        "module_flavour": "open",
        "reboot_required": unloaded,
    }


def toolkit(host, options):
    if host.lacks_toolkit and host.observe().workload.excusing(options["excused"]).gpu_jobs:
        held_back = [serial.dump(finding("change_staged", "Seen in the model."))]
        return {"changed": False, "version": None, "staged": TOOLKIT, "findings": held_back}
    return {"changed": False, "version": TOOLKIT, "staged": None}


def survey(host, options):
    host.visit(options["visit"])
    answer = serial.dump({"host": host.observe(), "host_status": host_status(host)})
    if options["pool"]:
        drivers = {"open": [packages(each).version for each in (OLD, NEW)]}
        offers = Offers(drivers, [TOOLKIT], packages(host.installed).version, "open", TOOLKIT)
        answer, options = answer | {"offers": serial.dump(offers)}, {"health": options.get("health")}
    plans = {"health": health, "driver": lambda *given: driver(*given, apply=False), "toolkit": toolkit}
    return answer | {name: plan(host, options[name]) for name, plan in plans.items() if options.get(name)}


MODULES = {
    "host_operation": lambda _host, options: serve.work(DEFAULTS | options, apply=True),
    "host_survey": survey,
    "gpu_health_info": health,
    "nvidia_driver": driver,
    "nvidia_toolkit": toolkit,
    "os_updates": os_updates,
}
