"""Two nodes, of which one is the canary and the other runs a job nearly throughout. The tests run in order."""

import json

import pytest
from lab.cluster import node_name
from lab.jobs import Job
from lab.watching import cordoned, leftovers, rebooting

OLD, NEW = "570.172.08", "580.173.02"
SECOND_GPU = "0000:ca:00.0"


@pytest.fixture(scope="module")
def hosts(running):
    return list(running.hosts.values())


@pytest.fixture(scope="module", autouse=True)
def job(cluster, hosts, ansible, least):
    assert ansible.playbook("site.yml", nvidia_driver_version="570").status == 0
    least.variables |= {
        "nvidia_driver_version": "580",
        "gpu_node_pool_tolerated_loss": "10%",
        "gpu_maintenance_max_unavailable": 2,
        "gpu_maintenance_wait": 0,
    }
    return Job("training", hosts[1]).as_pod(cluster, gpus=1)


def states(run, hosts):
    return [run.row(host)[5] for host in hosts]


def history(host):
    return json.loads(host.sh("cat /var/lib/baremetal-gpu/record.json")).get("verification")


@pytest.mark.parametrize(
    ("faults", "code", "shown"),
    [
        ({"cuda_wrong": "580"}, "cuda_wrong_answer", "wrong"),
        ({"cuda_slow": "580 30%"}, "gpu_slower_after_change", "-30.0%"),
    ],
    ids=["wrong", "slow"],
)
def test_a_bad_driver_stops_at_the_canary_which_is_restored(cluster, hosts, least, faults, code, shown):
    hosts[0].set_faults(**faults)
    with rebooting(hosts, one=2):
        run = least.playbook("rollout.yml")
    assert (run.status, states(run, hosts)) == (2, ["restored", "waiting"])
    assert ([host.loaded_driver() for host in hosts], cordoned(cluster)) == ([OLD, OLD], set())
    assert shown in run.output.partition("The canary one, before")[2].partition("\n\n")[0]
    assert code in cluster.get("nodepool", "default")["status"]["nodeConfigurationRevisions"][-1]["bad"]
    assert least.playbook("control.yml", baremetal_gpu_action="resume").status == 0


def test_a_good_driver_goes_through(hosts, least):
    hosts[0].set_faults()
    with rebooting(hosts, one=1):
        run = least.playbook("rollout.yml")
    assert (run.status, states(run, hosts), hosts[0].loaded_driver()) == (0, ["ready", "busy"], NEW)
    assert "GPU test passed (quick): one." in run.output
    assert "+0.0%" in run.output


def test_a_single_slow_gpu_is_named_and_its_node_is_parked(cluster, hosts, least, tmp_path):
    hosts[0].set_faults(cuda_slow_link=SECOND_GPU)
    with rebooting(hosts):
        run = least.playbook("verify.yml", gpu_health_report_dir=str(tmp_path))
    assert (run.status, states(run, hosts), cordoned(cluster)) == (2, ["parked", "busy"], {node_name(hosts[0])})
    assert "GPU 1 copies from the host at 12.8 GB/s; its sibling did 51" in run.output
    verdict = json.loads((tmp_path / "gpu-verify.json").read_text())["hosts"][0]["verdict"]
    assert {(each["code"], each["gpu"]) for each in verdict["findings"]} == {("gpu_slow", SECOND_GPU)}


def test_the_role_returns_the_mended_node(lab, cluster, hosts, least):
    hosts[0].set_faults()
    play = lab.folder / "own.yml"
    play.write_text(json.dumps([{"hosts": "one", "gather_facts": False, "roles": ["baremetal.gpu.gpu_verify"]}]))
    with rebooting(hosts):
        run = least.playbook(str(play), gpu_verify_level="quick")
    assert (run.status, run.row(hosts[0])[5], cordoned(cluster)) == (0, "passed", set())


def test_the_job_was_never_disturbed_and_its_node_follows_once_it_has_ended(cluster, hosts, least, job):
    assert (job.record(), history(hosts[1])) == (["started"], None)
    job.let_end()
    cluster.wait_for_pod("training", "Succeeded")
    with rebooting(hosts, two=1):
        run = least.playbook("reconcile.yml")
    assert (run.status, job.record(), hosts[1].loaded_driver()) == (0, ["started", "finished"], NEW)
    assert [[track["level"] for track in each] for each in history(hosts[1])["gpus"].values()] == [
        ["quick", "standard"]
    ] * 2
    assert leftovers(cluster) == []
