"""A fleet, with or without a cluster, and what its owner does to it."""

import itertools
import json
from contextlib import contextmanager

from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster import ledger
from ansible_collections.baremetal.gpu.plugins.plugin_utils.pools import nodepool, store

from model import bmc, modules
from model.api import NODES, Api
from model.host import Host
from model.play import Play
from model.referee import Referee
from model.simulation import START, Simulation

LONGEST_HISTORY = 2 * 24 * 3600


class World(Simulation):
    def __init__(self, seed, cluster, variables):
        super().__init__(seed)
        self.numbers, self.referee = itertools.count(1), Referee(self)
        self.variables = variables | ({"baremetal_gpu_kubeconfig": "/model/kubeconfig"} if cluster else {})
        self.forks, self.round_seconds, self.latency, self.hooks, self.plays = 5, 3, 1, {}, []
        self.moments, self.at_moment, self.stall_chance, self.next_delay = 0, {}, 0, 0
        self.playing, self.background = {}, {}
        self.api, self.control_plane, self.called = Api(self) if cluster else None, [], None
        self.hosts, self.nodes, self.aliases, self.effects = {}, {}, {}, []
        """`effects` has the moments just after which something was written."""

    def __iter__(self):
        return iter(self.hosts.values())

    def __getitem__(self, number):
        return list(self)[number]

    @property
    def inventory(self):
        return self.hosts | self.aliases

    @property
    def slots(self):
        stored = self.api and self.api.folders.get(ledger.FOLDER, {}).get(ledger.NAME)
        return json.loads(stored["data"][ledger.KEY])["slots"] if stored else {}

    @property
    def pool(self):
        if self.api:
            return nodepool.from_json(self.api.folders[store.FOLDER]["default"])
        return max((host.record.get("pool") for host in self), key=lambda each: each.rank)

    def moment(self):
        """Count a point at which a fault can strike: each way of each call, and each write to a host's record."""
        self.moments += 1
        assert self.now < START + LONGEST_HISTORY, "it never ends"
        if fault := self.at_moment.pop(self.moments, None):
            fault()

    def in_transit(self, seconds):
        self.moment()
        stalls = self.random.random() < self.stall_chance
        delay, self.next_delay = self.next_delay, 0
        self.sleep(delay + self.random.uniform(0, 400 if stalls else 2 * seconds * self.latency))

    def start(self, playbook, **variables):
        if playbook in ("reboot", "rollout", "rollback", "verify"):
            for name in self.hosts:
                self.referee.modes[name].add((self.variables | variables).get("gpu_maintenance_mode", "safe"))
        self.plays.append(Play(self, playbook, self.variables | variables))
        return self.plays[-1]

    def run(self, playbook, **variables):
        return self.start(playbook, **variables).wait()

    def leave_a_worker_behind(self, play):
        """It acts long after another run has taken over."""
        play.kill(workers_too=False)
        self.next_delay = 700

    def in_background(self, work, after):
        """A process that lives as long as the main one of its run."""
        play, number = self.playing[self.current], next(self.numbers)

        def repeat():
            self.sleep(after)
            while not play.process.killed and not play.process.ended:
                self.sleep(work())

        self.background[number] = self.spawn(repeat)
        return number

    def request(self, host, mode="safe", reason="firmware"):
        self.referee.modes[host.name].add(mode)
        host.node.request(mode, reason)

    def until(self, condition, every=0.25):
        while not condition():
            assert self.now < START + LONGEST_HISTORY, "it never happens"
            self.sleep(every)

    def hook(self, name, folder, action):
        """The action stands for the user's tasks, and fails them by returning False."""
        (folder / f"{name}.yml").touch()
        self.variables[f"gpu_maintenance_{name}_tasks"], self.hooks[name] = str(folder / f"{name}.yml"), action

    def add_bmc(self):
        """Give each host a BMC, as `host.bmc`."""
        self.variables |= bmc.VARIABLES
        for host in self:
            host.bmc = bmc.Bmc(host)

    def reconcile_on_schedule(self, runs=12):
        """Stop after the first run that finds and leaves nothing to do."""
        for play in self.plays:
            play.wait()
        for _run in range(runs):
            were_up = all(host.up for host in self)
            play = self.run("reconcile", gpu_maintenance_wait=600)
            if not play.failure and not play.rounds and were_up and all(host.up for host in self):
                break
            self.sleep(150)
        return play


@contextmanager
def fleet(seed=0, size=3, cluster=True, alone=False, validator=True, **variables):
    world = World(seed, cluster, variables)
    with world.running(), modules.system_of(world):
        world.hosts = {name: Host(world, name, validator) for name in (f"gpu-{number:03}" for number in range(size))}
        if cluster and alone:
            world.control_plane = list(world)
        elif cluster:
            status = {"conditions": [{"type": "Ready", "status": "True"}]}
            world.api.write(NODES, {"metadata": {"name": "outside-the-inventory"}, "spec": {}, "status": status})
        yield world


@contextmanager
def pool(seed=0, size=4, cluster=True, limit=1, **variables):
    """A pool that was created on the old driver, and whose inventory now names the new one."""
    with fleet(seed, size, cluster, gpu_maintenance_max_unavailable=limit, **variables) as world:
        assert world.run("rollout", nvidia_driver_version="570").findings == {}
        world.variables["nvidia_driver_version"], world.referee.limit, world.moments = "580", limit, 0
        yield world
