"""No state needs a hand edit: lost Nodes, records and runs, against the model in tests/model."""

import json
import os
from functools import partial

import pytest
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster import ledger

from model.chaos import Chaos
from model.host import NEW, OLD
from model.world import fleet, pool

SEEDS = range(int(os.environ.get("MODEL_SEEDS", "2")))
with_and_without_cluster = pytest.mark.parametrize("cluster", [True, False], ids=["cluster", "plain"])
ONLY_THE_DRIVER = {"nvidia_driver_version": "570", "nvidia_containerd_enabled": False, "gpu_operator_enabled": False}


def reboots(world):
    return [len(host.reboots) for host in world]


def leak_slot(world, key, host):
    """As the first release left it."""
    slot = {"host": host, "pool": "default", "operation": "0" * 32, "turn": 1, "holder": "", "rebooting": True}
    data = {ledger.KEY: json.dumps({"format": 1, "slots": {key: slot}})}
    world.api.write(ledger.FOLDER, {"metadata": {"name": ledger.NAME}, "data": data})


@pytest.mark.parametrize("pause", [3, 200], ids=["quick", "kubelet first"])
def test_a_first_install_keeps_its_node_though_the_kubelet_reports_the_new_boot_first(pause):
    with fleet(size=1, validator=False, **ONLY_THE_DRIVER) as world:
        (host,) = world
        host.loaded, world.round_seconds = None, pause
        host.node.forget_marks()
        assert (world.run("site").states, reboots(world)) == (["ready"], [1])
        world.referee.assert_at_rest()


@pytest.mark.parametrize("is_killed", [False, True], ids=["live", "killed"])
@pytest.mark.parametrize("is_sick", [False, True], ids=["well", "sick"])
def test_a_node_that_is_deleted_during_its_reboot_keeps_its_one_slot(is_sick, is_killed):
    with fleet(size=2) as world:
        first = world[0]
        first.bad_drivers = {OLD} if is_sick else set()
        play = world.start("reboot")
        world.until(lambda: not first.up)
        first.node.delete()
        if is_killed:
            play.kill()
        world.reconcile_on_schedule(runs=4)
        assert (reboots(world), first.node.cordoned, world.slots) == ([1, int(not is_sick)], is_sick, {})
        assert first.node.raw["metadata"]["labels"]["baremetal.gpu/managed"] == "true"


def test_a_node_that_is_deleted_while_it_drains_gives_its_place_back():
    with fleet(size=2, gpu_maintenance_mode="drain", gpu_maintenance_wait=0) as world:
        job = world[0].start_job(9000)
        world.run("reboot", hosts=[world[0].name])
        world[0].node.delete()
        assert "node_not_found" in world.run("reconcile").findings[world[0].name]
        assert (world.slots, job.signalled, reboots(world)) == ({}, None, [0, 0])


@with_and_without_cluster
@pytest.mark.parametrize("seed", SEEDS)
def test_a_host_with_two_inventory_names_is_one_node(seed, cluster):
    with fleet(seed, 2, cluster) as world:
        world.aliases = {"gpu-000-mgmt": world[0]}
        play = world.run("reboot")
        assert (play.findings, reboots(world)) == ({"gpu-000-mgmt": ["host_duplicate"]}, [1, 1])
        world.referee.assert_at_rest()


def test_a_run_under_one_name_finishes_what_a_run_under_the_other_began():
    with fleet(size=1) as world:
        world.aliases = {"mgmt": world[0]}
        play = world.start("reboot", hosts=["mgmt"])
        world.until(lambda: not world[0].up)
        play.kill()
        world.reconcile_on_schedule()
        assert reboots(world) == [1]
        world.referee.assert_at_rest()


@pytest.mark.parametrize("key", ["gpu-000", "gpu-000.example", "renamed.example"])
def test_a_leaked_slot_goes_once_its_host_answers_and_is_well(key):
    with fleet(size=2) as world:
        leak_slot(world, key, "gpu-000")
        world[0].up = False
        world.run("reconcile", gpu_maintenance_boot_timeout=60)
        assert [each["host"] for each in world.slots.values()] == ["gpu-000"]
        world[0].up = True
        assert (world.run("reconcile").findings, reboots(world)) == ({}, [0, 0])
        world.referee.assert_at_rest()


def test_a_leaked_slot_of_a_sick_host_frees_no_capacity():
    with fleet(size=2) as world:
        leak_slot(world, "gpu-000", "gpu-000")
        world[0].loaded, world[0].out_by_itself = None, True
        world.request(world[1])
        assert (world.run("reconcile").states, reboots(world)) == (["parked", "waiting"], [0, 0])


@pytest.mark.parametrize(("key", "stays"), [("gone.example", False), ("outside-the-inventory", True)])
def test_a_slot_goes_with_the_last_of_its_host_and_its_node(key, stays):
    with fleet(size=1) as world:
        leak_slot(world, key, "gone")
        world.run("reconcile")
        assert bool(world.slots) == stays


def test_a_slot_of_a_host_outside_the_limit_stays():
    with fleet(size=2) as world:
        world[1].node.delete()
        leak_slot(world, world[1].node.name, world[1].name)
        world.run("reconcile", hosts=[world[0].name])
        assert world.slots
        world.run("control", hosts=[world[1].name], ansible_limit="x", baremetal_gpu_action="retire")
        assert not world.slots


@pytest.mark.parametrize(("cluster", "is_killed"), [(True, True), (True, False), (False, False)])
@pytest.mark.parametrize("phase", ["rebooting", "down", "validating"])
def test_a_canary_that_loses_its_record_stops_the_rollout(phase, cluster, is_killed):
    with pool(size=2, cluster=cluster, limit=2) as world:
        canary, other = world
        canary.bad_drivers = other.bad_drivers = {NEW}
        play = world.start("rollout")
        world.until(lambda: canary.operation.phase == phase if canary.operation and canary.up else not canary.up, 0.05)
        if is_killed:
            play.kill()
        canary.lose_record()
        assert world.reconcile_on_schedule(runs=3).states == ["parked", "waiting"]
        assert (other.loaded, len(other.reboots), world.slots) == (OLD, 0, {})


@with_and_without_cluster
def test_a_host_that_loses_its_record_and_is_well_returns(cluster):
    with fleet(size=2, cluster=cluster) as world:
        play = world.start("reboot")
        world.until(lambda: not world[0].up)
        world[0].lose_record()
        assert (play.wait().states, reboots(world)) == (["rebooted"] * 2, [1, 1])
        world.referee.assert_at_rest()


@pytest.mark.parametrize("name", ["patch", "check"])
def test_a_live_run_is_never_taken_over_however_long_its_hook_runs(name, tmp_path):
    with pool(size=1) as world:
        ran = []
        world.hook(name, tmp_path, lambda _host: ran.append(world.now) or world.sleep(5000))
        first = world.start("rollout")
        world.until(lambda: ran)
        (slot,) = world.slots.values()
        while world.now < ran[0] + 4500:
            world.run("reconcile")
            assert [each["holder"] for each in world.slots.values()] == [slot["holder"]]
            world.sleep(400)
        assert (first.wait().findings, len(ran), reboots(world)) == ({}, 1, [1])


def test_a_run_that_dies_in_its_patch_tasks_is_taken_over_in_time(tmp_path):
    with pool(size=1) as world:
        ran = []
        world.hook("patch", tmp_path, lambda _host: ran.append(world.now) or world.sleep(500))
        first = world.start("rollout")
        world.until(lambda: ran)
        world.sleep(300)
        first.kill()
        died = world.now
        assert world.run("reconcile").findings == {}
        assert (ran[1] - died < 120 + 30, reboots(world)) == (True, [1])


def test_a_takeover_can_be_forced():
    with fleet(size=1, gpu_maintenance_takeover_after=9000) as world:
        first = world.start("reboot")
        world.until(lambda: not world[0].up)
        first.kill()
        died = world.now
        assert world.run("control", baremetal_gpu_action="take_over", ansible_limit="all").states == ["ready"]
        assert world.now - died < 300
        world.referee.assert_at_rest()


def test_a_node_that_is_parked_during_its_reboot_stays_cordoned_until_it_is_released():
    with fleet(size=1, ansible_limit="all", gpu_maintenance_reason="Fan 3") as world:
        play = world.start("reboot")
        world.until(lambda: world[0].booted)
        world.run("control", baremetal_gpu_action="park")
        assert (play.wait().states, world[0].node.cordoned, world.slots) == (["parked"], True, {})
        world.run("control", baremetal_gpu_action="release")
        world.referee.assert_at_rest()


@pytest.mark.parametrize("seed", range(3 * len(SEEDS)))
def test_every_history_ends_with_only_unfit_nodes_out(seed):
    with pool(seed, 4, limit=2) as world:
        world.variables["gpu_maintenance_mode"] = world.random.choice(["safe", "drain"])
        world.variables["gpu_maintenance_max_cordoned"] = world.referee.drain_limit = 2
        world.variables["gpu_node_pool_tolerated_failures"] = "100%"
        world.aliases = {"mgmt": world.random.choice(list(world))}
        for host in world.random.sample(list(world), seed % 3):
            host.cuda_fails = {NEW}
        chaos = Chaos(world, 1500)
        chaos.jobs()
        chaos.outages(600)
        chaos.stalls(0.005)
        chaos.while_down(40, lambda host: host.node.delete())
        chaos.while_down(150, lambda host: host.lose_record())
        chaos.runs(90, partial(world.start, "rollout"), overlapping=True)
        chaos.wait()
        world.reconcile_on_schedule(runs=4)
        world.referee.assert_at_rest(parked=[host for host in world if not host.is_fit])
