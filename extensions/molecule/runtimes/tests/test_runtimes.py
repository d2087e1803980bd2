"""One inventory with Docker, Podman, a k3s-like node, a DRA node and a Slurm node. The tests run in order."""

import json
import re

import pytest
from lab import dra
from lab.cluster import node_name
from lab.engines import DAEMON_JSON, DOCKER_SETTINGS, Engine
from lab.shell import wait_for
from lab.watching import leftovers, rebooting

LIMITS = {"docker": ["300"] * 2, "podman": ["300"] * 2, "edge": ["65"], "claims": ["65"], "batch": ["65"]}


@pytest.fixture(scope="module")
def hosts(running):
    return running.hosts


@pytest.fixture(scope="module")
def docker(hosts):
    return Engine(hosts["docker"], "docker")


@pytest.fixture(scope="module", autouse=True)
def old_container(running, cluster, hosts, ansible, docker):
    dra.start_driver(cluster, [hosts["claims"]])
    ansible.variables |= {
        "gpu_settings_power_limit": {"H100": 300, "T4": 65},
        "gpu_maintenance_slurm_write_gres": True,
        "gpu_maintenance_max_unavailable": 5,
        "gpu_operator_timeout": 200,
        "gpu_operator_values": {"devicePlugin": {"enabled": True}},  # For the node that has no DRA driver.
    }
    ansible.host_variables["podman"] = {"gpu_settings_locked_clocks": "1200-1410"}
    return docker.start("web")


def limits(host):
    return re.findall(r"<requested_power_limit>(\d+)", host.sh("nvidia-smi -q -x"))


def test_the_fleet_converges_while_the_old_container_runs(hosts, ansible, docker, old_container):
    run = ansible.playbook("site.yml")
    assert (run.status, docker.pid("web")) == (0, old_container)
    assert {run.row(host)[5] for host in hosts.values()} == {"ready"}
    for runtime in ("Docker 26", "Podman 5", "k3s with containerd"):
        assert f"runtime {runtime.lower()}" in run.output.lower()
    assert {name: limits(host) for name, host in hosts.items()} == LIMITS
    assert json.loads(docker.host.sh(f"cat {DAEMON_JSON}"))["log-opts"] == {"max-size": "10m"}


def test_each_runtime_gives_a_container_its_gpus(running, cluster, hosts, docker):
    assert [docker.gpus_seen(way) for way in ("gpus", "runtime", "cdi")] == [2, 2, 2]
    assert Engine(hosts["podman"], "podman").gpus_seen() == 2
    cluster.start_pod("plugin", "nvidia-smi -L", gpus=1, runtimeClassName="nvidia", nodeName=node_name(hosts["edge"]))
    dra.start_pod(cluster, "claim", "nvidia-smi -L")
    for name in ("plugin", "claim"):
        cluster.wait_for_pod(name, "Succeeded")
        cluster.kubectl("delete", "pod", name)
    running.slurm.gres["batch"] = "gpu:tesla_t4:1"
    running.slurm.configure(GresTypes="gpu")
    job = running.slurm.submit(hosts["batch"], "echo gpu=$CUDA_VISIBLE_DEVICES", "--gres=gpu:1")
    wait_for("the job's output", lambda: hosts["batch"].succeeds(f"grep gpu=0 /var/log/slurm/job-{job}.out"))


def test_a_second_run_changes_nothing_and_calls_each_host_once(hosts, ansible):
    before = {name: host.log_count("Invoked with") for name, host in hosts.items()}
    run = ansible.playbook("site.yml")
    assert (run.status, run.changes) == (0, 0)
    assert {host.log_count("Invoked with") - before[name] for name, host in hosts.items()} == {1}


def test_the_settings_outlast_a_reboot_which_waits_for_a_container(cluster, hosts, ansible, docker):
    with rebooting(list(hosts.values()), podman=1, edge=1, claims=1, batch=1):
        run = ansible.playbook("reboot.yml", gpu_maintenance_wait=0)
    assert (run.status, run.row(docker.host)[5], leftovers(cluster)) == (0, "busy", [])
    assert {name: limits(host) for name, host in hosts.items()} == LIMITS
    assert "<graphics_clock>1200 MHz" in hosts["podman"].sh("nvidia-smi -q -x")
    docker.remove("web")
    with rebooting([docker.host], docker=1):
        assert ansible.playbook("reconcile.yml").status == 0
    assert (limits(docker.host), docker.gpus_seen("gpus")) == (LIMITS["docker"], 2)


def test_uninstalling_leaves_each_runtime_as_it_was(running, cluster, hosts, ansible, docker):
    cluster.kubectl("delete", "daemonset", f"{dra.NAME}-kubelet-plugin", "--cascade=foreground")
    running.slurm.scontrol("update", "nodename=node-batch", "state=drain", "reason=uninstall")
    assert ansible.playbook("uninstall.yml").status == 0
    assert docker.host.sh(f"cat {DAEMON_JSON}") == DOCKER_SETTINGS.strip()
    assert "nvidia" not in docker.host.sh("docker info --format '{{json .Runtimes}}'")
    for host in hosts.values():
        assert (host.packages(), host.sh("find /etc /usr/local /var/lib -maxdepth 4 -name '*baremetal-gpu*'")) == (
            {},
            "",
        )
