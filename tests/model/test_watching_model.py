"""What waiting costs, and what status.yml and the NodePool say meanwhile."""

import json
from itertools import pairwise

import pytest
from ansible_collections.baremetal.gpu.plugins.plugin_utils.pools import store

from model.world import fleet, pool

with_and_without_cluster = pytest.mark.parametrize("cluster", [True, False], ids=["cluster", "plain"])
DAY = 24 * 3600


def status(world, folder):
    before = [host.operation for host in world], len(world.effects)
    play = world.run("status", gpu_health_report_dir=str(folder))
    if all(each.is_over for each in world.plays):
        assert ([host.operation for host in world], len(world.effects)) == before
    (own,) = json.loads((folder / "gpu-status.json").read_text())["pools"]
    return own, [each["position"] for each in own["nodes"]], play.report


def test_an_hour_of_waiting_takes_few_rounds_and_a_host_is_taken_soon_after_its_job():
    with fleet(size=30, cluster=False) as world:
        world.forks = 20
        for host in world:
            host.start_job(2000 if host is world[17] else DAY)
        began, play = world.now, world.start("reboot", gpu_maintenance_wait=3600)
        world.sleep(200)
        turns = play.turns
        world.sleep(1700)
        assert play.turns - turns < 100
        world.until(lambda: world[17].operation.is_in_maintenance)
        assert 2000 < world.now - began < 2060
        assert play.wait().states == ["busy"] * 17 + ["rebooted"] + ["busy"] * 12


def test_a_glance_notices_a_cancellation():
    with fleet(size=12, cluster=False) as world:
        for host in world:
            host.start_job(DAY)
        began, play = world.now, world.start("reboot", gpu_maintenance_wait=3600)
        world.sleep(300)
        world.run("control", baremetal_gpu_action="cancel")
        assert (set(play.wait().states), world.now - began < 600) == ({"ready"}, True)


@with_and_without_cluster
def test_a_pool_larger_than_a_shift_is_rolled_out_whole(cluster):
    with pool(size=14, cluster=cluster, limit=3) as world:
        for host in list(world)[::3]:
            host.start_job(600)
        assert world.run("rollout").states == ["ready"] * 14
        world.referee.assert_at_rest()


@with_and_without_cluster
def test_the_same_counts_alone_are_printed_only_every_five_minutes(cluster):
    with pool(size=4, cluster=cluster, limit=2) as world:
        world[3].start_job(3600)
        reports = world.run("rollout").progress
        gaps = [now - then for (then, last), (now, text) in pairwise(reports) if text == last.partition("\n")[0]]
        assert 300 <= min(gaps) <= max(gaps) < 330


@with_and_without_cluster
def test_status_follows_a_rollout(cluster, tmp_path):
    with pool(size=3, cluster=cluster) as world:
        world[2].start_job(DAY)
        play = world.start("rollout", awx_job_id=77)
        world.until(lambda: world[1].operation and world[1].operation.phase == "changing")
        own, positions, _text = status(world, tmp_path)
        assert [each["state"] for each in positions] == ["serving", "maintenance", "waiting"]
        assert (own["up_to_date"], own["rollout"]["state"], own["desired"]["number"]) == (1, "running", 2)
        assert (own["driven_by"][0][:10], positions[2]["command"]) == ("AWX job 77", "")
        world.until(lambda: not world[1].operation)
        play.kill()
        world.sleep(600)
        own, positions, text = status(world, tmp_path)
        assert (own["driven_by"], positions[2]["command"]) == ([], "ansible-playbook baremetal.gpu.reconcile")
        assert (own["reconciled_at"], own["rollout_gpu_hours"] > 0, "2 of 3 nodes" in text) == (0, True, True)
        world.run("control", baremetal_gpu_action="pause")
        world.run("reconcile")
        own, positions, _text = status(world, tmp_path)
        assert (own["reconciled_at"] > 0, positions[2]["command"].endswith("=resume")) == (True, True)


@with_and_without_cluster
def test_status_names_what_is_out_and_fails_nothing(cluster, tmp_path):
    with fleet(size=4, cluster=cluster, gpu_maintenance_repair=True, gpu_maintenance_repair_max_sick="100%") as world:
        world[0].sickness.strike("nothing")
        world[1].sickness.strike("reset")
        world[1].start_job(DAY)
        world.run("reconcile")
        world[2].up = False
        _own, positions, text = status(world, tmp_path)
        assert [each["state"] for each in positions] == ["parked", "quarantined", "unreachable", "serving"]
        assert ("baremetal.gpu.support_bundle --limit gpu-000" in text, "GPU reset for" in text) == (True, True)
        assert world.plays[-1].red == []


def test_the_nodepool_tells_the_same_at_bounded_size():
    with pool(size=14) as world:

        def told():
            return world.api.folders[store.FOLDER]["default"]["status"]

        play = world.start("rollout", awx_job_id=77)
        world.until(lambda: told()["nodeConfiguration"]["revision"] == 2 and world[0].operation)
        assert told()["nodes"]["upToDate"] == 0
        world.until(lambda: world[1].operation and world[1].operation.phase == "validating")
        progress = told()["progress"]
        assert (told()["nodes"]["upToDate"], progress["unfinished"], len(progress["nodes"])) == (1, 13, 10)
        assert (progress["summary"].startswith("gpu-001"), progress["drivenBy"][:10]) == (True, "AWX job 77")
        assert "free slot" in progress["nodes"][1]["waitingFor"]
        play.wait()
        assert ("progress" in told(), told()["nodes"]["upToDate"]) == (False, 14)
