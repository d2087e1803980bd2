"""Real Slurm, installed and configured as sites do it."""

import pytest
from lab.shell import wait_for
from lab.slurm import Slurm, node_name

pytestmark = pytest.mark.slow
# `wait` lets the trap run at once, and the job stays so that the others can be looked at.
JOB = "trap 'touch /tmp/signalled-$SLURM_JOB_ID' TERM; touch /tmp/runs-$SLURM_JOB_ID; while :; do sleep 1 & wait; done"


@pytest.fixture(scope="module")
def slurm(lab):
    return Slurm(lab, [lab.add_host(name, "none", with_containerd=False) for name in ("one", "two")])


def count(host, marker):
    return int(host.sh(f"ls /tmp | grep -c ^{marker}- || true"))


def ask(controller, host, **options):
    result = controller(host).module(host, "host_operation", **options)
    assert not result["failed"]
    return result["host_status"]["slurm"]


def clear(slurm):
    slurm.controller.sh("scancel --full --signal=KILL --user=root")
    wait_for("the jobs to end", lambda: not slurm.controller.sh("squeue --noheader"))
    for host in slurm.hosts:
        host.sh("rm -f /tmp/runs-* /tmp/signalled-*")


def test_a_signal_reaches_only_the_tasks_of_an_array_that_are_on_the_node(slurm, controller):
    slurm.controller.write({"/job": f"#!/bin/sh\n{JOB}\n"})
    array = slurm.controller.sh("sbatch --parsable --array=0-7 --chdir=/ --output=/dev/null /job")
    wait_for("the tasks", lambda: [count(host, "runs") for host in slurm.hosts] == [4, 4])
    here, there = sorted(slurm.hosts, key=lambda host: not host.succeeds(f"test -e /tmp/runs-{array}"))
    ask(controller, here, task="slurm", arguments={"action": "terminate"})
    wait_for("the signals", lambda: count(here, "signalled") == 4)
    assert count(there, "signalled") == 0
    clear(slurm)


def test_a_signal_reaches_only_the_component_of_a_heterogeneous_job_that_is_on_the_node(slurm, controller):
    leader, other = slurm.hosts
    for host in (slurm.controller, *slurm.hosts):
        host.write({"/job": f"#!/bin/sh\n{JOB}\n"})
    script = "srun --het-group=0 sh /job & srun --het-group=1 sh /job & wait"
    places = f"--nodelist={node_name(leader)} : --nodelist={node_name(other)}"
    slurm.controller.write({"/parts": f"#!/bin/sh\n{script}\n"})
    slurm.controller.sh(f"sbatch --chdir=/ --output=/dev/null {places} /parts")
    wait_for("the components", lambda: [count(host, "runs") for host in slurm.hosts] == [1, 1], 180)
    ask(controller, other, task="slurm", arguments={"action": "terminate"})
    wait_for("the signal", lambda: count(other, "signalled"), 60)
    assert count(leader, "signalled") == 0
    clear(slurm)


def test_slurm_is_found_outside_the_path_with_its_own_configuration_and_a_full_host_name(slurm, controller):
    host = slurm.hosts[0]
    for each in (slurm.controller, *slurm.hosts):
        each.sh(f"sed -i 's/NodeHostname={host.name} /NodeHostname={host.name}.example.com /' /etc/slurm/slurm.conf")
    slurm.controller.sh("systemctl restart slurmctld")
    unit = "[Service]\nExecStart=\nExecStart=/opt/slurm/sbin/slurmd --systemd -f /opt/slurm/etc/slurm.conf\n"
    host.write({"/etc/systemd/system/slurmd.service.d/site.conf": unit})
    host.sh(
        f"systemctl stop slurmd; hostname {host.name}.example.com; mkdir -p /opt/slurm/bin /opt/slurm/sbin; "
        "mv /usr/bin/scontrol /usr/bin/squeue /usr/bin/scancel /opt/slurm/bin; cp /usr/sbin/slurmd /opt/slurm/sbin; "
        "cp -r /etc/slurm /opt/slurm/etc; : >/etc/slurm/slurm.conf; systemctl daemon-reload; systemctl start slurmd"
    )
    node = ask(controller, host, task="slurm", arguments={"action": "cordon", "reason": "BIOS"})
    assert (node["problem"], node["name"]) == ("", node_name(host))
    assert slurm.node(host)[1] == "baremetal.gpu maintenance: BIOS"
