"""The state machine against a model of a host and its node, with the controller killed at random."""

import random
from contextlib import suppress

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance import reboot
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.operation import (
    FIRST_INSTALL,
    PARKED,
    RETURNED,
    Operation,
)
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.reboot import Permission
from ansible_collections.baremetal.gpu.plugins.plugin_utils.maintenance.machine import Step
from ansible_collections.baremetal.gpu.plugins.plugin_utils.steps.maintenance_round import pause_after
from builders import LOADED, M60, boot_id, gpus, observation


class KilledError(Exception):
    pass


class World:
    def __init__(self, seed, driver_loads):
        self.random, self.driver_loads = random.Random(seed), driver_loads
        self.operation = Operation("id", FIRST_INSTALL, "test", boot_id(1))
        self.boots, self.job, self.cordoned, self.going_down = 1, False, False, False

    def time_passes(self):
        self.job = self.random.random() < (0.5 if self.job else 0 if self.cordoned else 0.3)
        if self.random.random() < 0.1:
            raise KilledError

    def seen(self):
        return observation(gpus(M60), LOADED if self.boots > 1 and self.driver_loads else None, self.boots)

    def objections(self, seen):
        return []

    def store(self, operation):
        self.time_passes()
        self.operation = operation

    def reboot(self, operation):
        self.store(operation)
        assert (self.cordoned, self.job) == (True, False)
        self.going_down = True

    def jobs(self, seen):
        self.time_passes()
        return ["a job"] if self.job else []

    def close(self, seen, operation):
        self.time_passes()
        self.cordoned = True

    def reopen(self, seen, operation):
        self.time_passes()
        self.cordoned = False

    def is_back(self, seen):
        return self.random.random() < 0.5


@pytest.mark.parametrize("driver_loads", [True, False])
def test_no_job_dies_and_the_host_reboots_once_wherever_runs_are_killed(driver_loads):
    for seed in range(300):
        world = World(seed, driver_loads)
        for _run in range(500):
            with suppress(KilledError):
                progress = Step(world, world, world.seen()).take(world.operation)
                assert not world.cordoned or progress.waiting_for or progress.finding.code == "node_parked"
            if world.going_down and world.random.random() < 0.5:
                world.boots, world.going_down = world.boots + 1, False
            if world.operation.phase in (RETURNED, PARKED):
                break
        end = (RETURNED, False) if driver_loads else (PARKED, True)
        assert (world.operation.phase, world.cordoned, world.boots) == (*end, 2)


@pytest.mark.parametrize(
    ("workload", "permission", "refused"),
    [
        ({}, Permission(boot_id(9)), False),
        ({}, Permission(boot_id(1), force=True), True),
        ({"control_plane": ["etcd"]}, Permission(boot_id(9), scheduler_asked=True), True),
        ({"schedulers": ["kubernetes"], "pod_sandboxes": 2}, Permission(boot_id(9)), True),
        ({"schedulers": ["kubernetes"], "pod_sandboxes": 2}, Permission(boot_id(9), scheduler_asked=True), False),
        ({"schedulers": ["kubernetes", "slurm"]}, Permission(boot_id(9), scheduler_asked=True), True),
        ({"pod_sandboxes": 1}, Permission(boot_id(9), scheduler_asked=True), True),
    ],
)
def test_who_may_be_rebooted(workload, permission, refused):
    assert bool(reboot.objections(observation(**workload), permission)) == refused


@pytest.mark.parametrize("timeout", [1, 1800, 86400])
def test_any_deadline_takes_fewer_than_a_hundred_rounds(timeout):
    waited = 0
    for _round in range(99):
        waited += pause_after(waited, timeout)
    assert waited > timeout
