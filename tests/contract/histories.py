"""Maintenance in the model: taking snapshots of all that is stored, and starting a new fleet from one.

A snapshot is a flat table. A golden file has only the entries that differ from the snapshot before.
"""

import itertools
import json
from contextlib import contextmanager
from dataclasses import dataclass, field

from ansible_collections.baremetal.gpu.plugins.module_utils.basics import serial
from model.api import NODES, merged
from model.host import NEW, OLD
from model.world import fleet

from contract import goldens
from contract.records import SECTIONS

POOL = "/apis/baremetal.gpu/v1alpha1/nodepools/default"
SLOTS = "/api/v1/namespaces/kube-system/configmaps/baremetal-gpu-slots"
HARDWARE = ("up", "going_down", "locked", "boot", "loaded", "faults")


@dataclass
class History:
    playbook: str
    cluster: bool = True
    mode: str = "safe"
    size: int = 1
    job_seconds: int = 0
    trouble: dict = field(default_factory=dict)
    """Attributes of the first host."""


HISTORIES = {
    "rollout": History("rollout", size=2),
    "rollout-without-cluster": History("rollout", cluster=False, size=2),
    "rollout-undone": History("rollout", trouble={"bad_drivers": {NEW}}),
    "rollout-parked": History("rollout", trouble={"bad_drivers": {NEW, OLD}}),
    "rollout-unbuildable": History("rollout", trouble={"unbuildable": {NEW}}),
    "reboot-drain": History("reboot", mode="drain", job_seconds=100),
    "reboot-immediate": History("reboot", mode="immediate", job_seconds=5000),
    "reboot-parked": History("reboot", cluster=False, trouble={"faults_after_boot": ["inforom_corrupt"]}),
}


@contextmanager
def _fleet_of(history):
    with fleet(0, history.size, history.cluster, gpu_maintenance_mode=history.mode) as world:
        for name, value in history.trouble.items():
            setattr(world[0], name, value)
        for host in world:
            world.referee.modes[host.name].add(history.mode)
        if history.playbook == "rollout":
            world.variables["nvidia_driver_version"] = "580"
        yield world


def play(history):
    """Run it undisturbed. Return a snapshot of each stage, taken between two calls, and the outcome."""
    with _fleet_of(history) as world:
        if history.playbook == "rollout":
            world.run("rollout", nvidia_driver_version="570")
        if history.job_seconds:
            world[0].start_job(history.job_seconds, ignores_sigterm=True)
        stages, in_transit = {}, world.in_transit

        def watch(seconds):
            if (stages or all(host.operation for host in world)) and (stage := _stage(world)) not in stages:
                stages[stage] = _snapshot(world)
            in_transit(seconds)

        world.in_transit = watch
        world.run(history.playbook)
        watch(0)
        return stages, outcome(world)


def outcome(world):
    pool = world.pool if "nvidia_driver_version" in world.variables else None
    return {
        "hosts": [
            {
                "driver": host.loaded,
                "reboots": len(host.reboots),
                "phase": host.operation and host.operation.phase,
                "cordoned": host.node and host.node.cordoned,
            }
            for host in world
        ],
        "slots": sorted(world.slots),
        "pool": pool and {"driver": pool.configuration.driver, "bad": [bool(each.bad) for each in pool.revisions]},
    }


def _stage(world):
    """The first host is followed closely, and the others only to their reboots."""
    host, *others = world
    marks = {
        "restoring": host.operation and host.operation.failure,
        "slot": host.name in world.slots,
        "cordoned": host.node and host.node.cordoned,
        "down": not host.up,
        "rebooted": host.operation and host.operation.phase == "rebooting" and host.boot_id != host.operation.boot_id,
        "next": any(each.reboots for each in others),
    }
    return "+".join([host.operation.phase if host.operation else "done", *filter(marks.get, marks)])


def _snapshot(world):
    state = {"time": world.now}
    for host in world:
        state[f"{host.name} hardware"] = {name: getattr(host, name) for name in HARDWARE}
        state[f"{host.name} reboots"], state[f"{host.name} jobs"] = len(host.reboots), len(host.jobs)
        state |= {f"{host.name} record {name}": serial.dump(host.record.get(name)) for name in SECTIONS}
    for folder, objects in (world.api.folders if world.api else {}).items():
        state |= {f"{folder}/{name}": each for name, each in objects.items()}
    return json.loads(json.dumps({key: value for key, value in state.items() if value is not None}))


def packed(stages, end):
    table, before = {"outcome": end}, {}
    for stage, state in stages.items():
        table[stage] = {key: state.get(key) for key in before | state if state.get(key) != before.get(key)}
        before = state
    return table


def unpacked(release, name):
    table, stages, state = goldens.read(release, name), {}, {}
    end = table.pop("outcome")
    for stage, changes in table.items():
        stages[stage] = state = {key: value for key, value in (state | changes).items() if value is not None}
    return stages, end


def records_in(state):
    records = {}
    for key, section in state.items():
        host, _word, name = key.partition(" record ")
        if name:
            records.setdefault(host, {"format": 1})[name] = section
    return records


@contextmanager
def resumed(history, state):
    """The fleet as it was at a snapshot, with the run that drove it gone."""
    with _fleet_of(history) as world:
        world.now, world.numbers = state["time"], itertools.count(1000)
        if world.api:
            _restore_cluster(world, state)
        for host in world:
            _restore_host(host, state)
        yield world


def _restore_cluster(world, state):
    world.api.folders, world.nodes = {}, {host.name: host.node for host in world}
    for host in world:
        if f"{NODES}/{host.node.name}" not in state:
            host.node.name = host.name
        world.nodes[host.node.name] = host.node
        for pod in host.pods:
            pod.raw = merged(pod.raw, {"spec": {"nodeName": host.node.name}})
    for path, stored in state.items():
        if path.startswith("/"):
            world.api.write(path.rpartition("/")[0], stored)


def _restore_host(host, state):
    stored, world = records_in(state)[host.name], host.world
    host.record.sections = {name: serial.load(cls, stored[name]) for name, cls in SECTIONS.items() if name in stored}
    vars(host).update(state[f"{host.name} hardware"])
    host.reboots = [world.now] * state[f"{host.name} reboots"]
    for _job in range(state[f"{host.name} jobs"]):
        host.start_job(100)
    if host.locked:
        host.change_packages(host.operation)
    elif host.going_down:
        host.reboot()
    elif not host.up:
        host._restart()
    elif host.reboots:
        host.booted, host.boot_time = [world.now], int(world.now)
        for part in filter(None, (host.node, host.validator)):
            part.on_boot()
