"""The promises, checked at the moment when each could be broken, from what happens to the hosts and the Nodes."""

import json
from collections import defaultdict

from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance import request_queue

from model.work import DAEMON, JOB

CORDON, QUARANTINED = "baremetal.gpu/cordon", "GpuQuarantined"


class Referee:
    def __init__(self, world):
        self.world, self.limit, self.drain_limit = world, 1, 1
        self.modes = defaultdict(set)
        """The modes in which each host has been asked to reboot."""
        self.taken, self.draining, self.most_taken = set(), set(), 0
        self.waived = set()
        self.changes = {}
        """When each host's packages were first changed, in that order."""
        self.returns = {}
        """When each host first came back into service after that."""

    def is_taken(self, host):
        return host.name in self.taken

    def disrupted(self, host, by):
        assert not host.gpus.is_running, f"{by} hits the probe on {host.name}"
        may_end_jobs = "immediate" in self.modes[host.name]
        assert may_end_jobs or not host.jobs, f"{by} hits a job on {host.name}"
        # Whoever lifts a cordon of their own at the last moment cannot be stopped.
        assert not host.node or host.node.cordoned or host.out_by_itself, f"{by} hits {host.name}, which is open"
        if not (host.operation and host.operation.quarantined and by == "the probe"):  # It takes no rung.
            self._take(host)

    def signalled(self, work):
        host = work.host
        assert work.kind != DAEMON, f"a daemon of {host.name} is told to end"
        assert work.kind != JOB or "immediate" in self.modes[host.name], f"a job on {host.name} is told to end"

    def node_written(self, host, was_cordoned, cordoned, annotations):
        if host.node.cordoned_by_admin:
            assert cordoned, f"someone else's cordon of {host.name} is lifted"
        elif cordoned:
            assert json.loads(annotations.get(CORDON, "{}")).get("reason"), f"{host.name} is cordoned with no reason"
        if QUARANTINED in host.node.conditions and cordoned:
            return  # A quarantine waits for no slot.
        if cordoned and not was_cordoned and "drain" in self.modes[host.name]:
            self.draining.add(host.name)
            assert self._count(self.draining) <= self.drain_limit, f"too many drain: {sorted(self.draining)}"
        elif cordoned and not was_cordoned:
            self._take(host)
        elif was_cordoned and not cordoned:
            assert not host.going_down, f"{host.name} is uncordoned while it shuts down"
            assert not host.gpus.is_running, f"{host.name} is uncordoned while it is probed"
            assert not host.up or host.is_fit or self.world.control_plane, f"{host.name} is uncordoned sick"
            assert host in self.waived or not host.sickness.faults, f"{host.name} leaves its quarantine sick"
            self._release(host)

    def recorded(self, host):
        if host.operation and host.operation.parked_because:
            self.draining.discard(host.name)
        if host.operation and host.operation.quarantined and not host.operation.is_in_maintenance:
            self.taken.discard(host.name)
        is_ours_to_uncordon = host.node and host.node.cordoned and not host.node.cordoned_by_admin
        if not is_ours_to_uncordon and not host.going_down and not (host.operation and host.operation.is_out):
            self._release(host)

    def assert_at_rest(self, parked=()):
        for host in self.world.hosts.values():
            if host in parked:
                assert host.operation.parked_because, f"{host.name} is not parked"
                assert not host.node or host.node.cordoned, f"{host.name} serves though it is parked"
                continue
            assert not host.operation, f"{host.name} is left with {host.operation}"
            assert not request_queue.current(host.record).quarantine, f"{host.name} is left in quarantine"
            if node := host.node:
                assert node.cordoned == node.cordoned_by_admin, f"{host.name} is left cordoned"
                assert [kind for kind, status in node.conditions.items() if status == "True"] == ["Ready"]
        assert not self.world.slots

    def _take(self, host):
        self.taken.add(host.name)
        self.most_taken = max(self.most_taken, self._count(self.taken))
        assert self.most_taken <= self.limit, f"too many are out: {sorted(self.taken)}"

    def _release(self, host):
        if host in self.changes:
            self.returns.setdefault(host, self.world.now)
        self.taken.discard(host.name)
        self.draining.discard(host.name)

    def _count(self, names):
        """A node that went out for a cause of its own needs no slot to be repaired."""
        return sum(not self.world.hosts[name].out_by_itself for name in names)
