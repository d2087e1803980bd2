"""Real Slurm, on a host of its own and on one that is a Kubernetes node too. The tests run in order."""

import pytest
from lab import cluster as kubernetes
from lab.jobs import Job
from lab.shell import wait_for
from lab.slurm import node_name

WHOLE = ["started", "finished"]
ALWAYS = {"slurm_devices_unconfined"}
OURS = {
    "RebootProgram": "/usr/local/sbin/baremetal-gpu-slurm-reboot",
    "HealthCheckProgram": "/usr/local/sbin/baremetal-gpu-slurm-health",
    "HealthCheckInterval": 25,
    "ResumeTimeout": 1800,
}


@pytest.fixture
def slurm(running):
    return running.slurm


@pytest.fixture
def one(running):
    return running.hosts["one"]


@pytest.fixture
def both(running):
    return running.hosts["both"]


def submit(slurm, name, host):
    job = Job(name, host)
    slurm.submit(host, job.script())
    wait_for(f"job {name} to start", job.record)
    return job


def await_state(slurm, host, state):
    wait_for(f"{host.name} to be {state}", lambda: slurm.node(host)[0] == state)


def test_site_installs_the_programs_and_says_what_slurm_conf_lacks(slurm, one, ansible):
    # Slurm is asked, and has no job there, so the first reboot may go ahead.
    run = ansible.playbook("site.yml")
    lacking = {"slurm_not_configured", "slurm_resume_timeout_short", "slurm_gres_mismatch"}
    assert (run.status, run.codes) == (0, {*lacking, *ALWAYS})
    assert (f"RebootProgram={OURS['RebootProgram']}" in run.output, "ResumeTimeout is 60 s" in run.output) == (
        True,
        True,
    )
    assert (one.boots(), run.row(one)[5]) == (2, "ready")
    slurm.configure(**OURS)
    run = ansible.playbook("site.yml")
    assert (run.changes, run.codes) == (0, {"slurm_gres_mismatch", *ALWAYS})


def test_scontrol_reboot_waits_for_the_job_and_a_sick_node_does_not_resume(slurm, one):
    job, boots = submit(slurm, "before-scontrol", one), one.boots()
    slurm.scontrol("reboot", "ASAP", node_name(one))
    assert (slurm.node(one)[0], one.boots()) == ("MIXED+DRAIN+REBOOT_REQUESTED", boots)
    job.let_end()
    await_state(slurm, one, "IDLE")
    assert (job.record(), one.boots()) == (WHOLE, boots + 1)

    slurm.scontrol("reboot", "ASAP", node_name(one))
    one.set_faults(inforom_corrupt="")
    wait_for("the reboot", lambda: one.boots() == boots + 2)
    await_state(slurm, one, "IDLE+DRAIN")
    assert "baremetal.gpu health: inforom_corrupt on GPU 0000:3b:00.0" in slurm.node(one)[1]
    one.set_faults()
    await_state(slurm, one, "IDLE")


def test_safe_and_drain_wait_for_the_job_and_immediate_signals_it(slurm, one, least):
    job, boots = submit(slurm, "before-safe", one), one.boots()
    run = least.playbook("reboot.yml", "--limit=one", gpu_maintenance_wait=0)
    assert (run.row(one)[5], "Slurm job" in run.output, slurm.node(one)[0]) == ("busy", True, "MIXED")
    with least.start("reboot.yml", "--limit=one", gpu_maintenance_mode="drain") as run:
        await_state(slurm, one, "MIXED+DRAIN")
        assert (slurm.node(one)[1], one.boots()) == ("baremetal.gpu maintenance: Requested with reboot.yml", boots)
        job.let_end()
        assert run.finish().status == 0
    await_state(slurm, one, "IDLE")
    assert (job.record(), one.boots()) == (WHOLE, boots + 1)

    job = submit(slurm, "cut-short", one)
    assert least.playbook("reboot.yml", "--limit=one", gpu_maintenance_mode="immediate").status == 0
    await_state(slurm, one, "IDLE")
    assert (job.record(), one.boots()) == (["started", "sigterm"], boots + 2)


def test_a_gpu_test_waits_for_the_job_and_drains_the_node_that_fails(slurm, one, least):
    job, boots = submit(slurm, "before-verify", one), one.boots()
    run = least.playbook("verify.yml", "--limit=one", gpu_verify_level="quick", gpu_maintenance_wait=0)
    assert (run.row(one)[5], slurm.node(one)[0]) == ("busy", "MIXED")
    job.let_end()
    await_state(slurm, one, "IDLE")
    one.set_faults(cuda_wrong="")
    assert least.playbook("reconcile.yml", "--limit=one").row(one)[5] == "parked"
    assert "DRAIN" in slurm.node(one)[0]
    one.set_faults()
    assert least.playbook("verify.yml", "--limit=one", gpu_verify_level="quick").status == 0
    await_state(slurm, one, "IDLE")
    assert (job.record(), one.boots()) == (WHOLE, boots)


def test_a_safe_reboot_waits_for_an_answer_and_keeps_someone_elses_drain(slurm, one, least):
    job, boots = submit(slurm, "before-theirs", one), one.boots()
    slurm.scontrol("update", f"nodename={node_name(one)}", "state=drain", "reason=Bad DIMM, ticket 42")
    job.let_end()
    await_state(slurm, one, "IDLE+DRAIN")
    slurm.controller.sh("systemctl stop slurmctld")
    with least.start("reboot.yml", "--limit=one") as run:
        run.wait_for("an answer from Slurm")
        assert one.boots() == boots
        slurm.controller.sh("systemctl start slurmctld")
        assert run.finish().row(one)[5] == "rebooted"
    state, reason = slurm.node(one)
    assert ("DRAIN" in state, reason.startswith("Bad DIMM, ticket 42"), one.boots()) == (True, True, boots + 1)
    assert job.record() == WHOLE
    slurm.scontrol("update", f"nodename={node_name(one)}", "state=resume")


def test_under_both_schedulers_scontrol_leaves_a_request_that_waits_for_the_pod(slurm, cluster, both, least):
    pod, boots = Job("pod", both).as_pod(cluster, gpus=1), both.boots()
    slurm.scontrol("reboot", node_name(both))
    wait_for("the request", lambda: both.succeeds("test -e /var/lib/baremetal-gpu/slurm-reboot.json"))
    assert (least.playbook("reconcile.yml").row(both)[5], both.boots()) == ("busy", boots)
    conditions = cluster.get("node", kubernetes.node_name(both))["status"]["conditions"]
    assert [each["reason"] for each in conditions if each["type"] == "AdminSafeReboot"] == ["scontrol reboot"]
    pod.let_end()
    cluster.wait_for_pod("pod", "Succeeded")
    assert least.playbook("reconcile.yml").row(both)[5] == "rebooted"
    await_state(slurm, both, "IDLE")
    assert (pod.record(), both.boots(), least.playbook("reconcile.yml").changes) == (WHOLE, boots + 1, 0)


def test_under_both_a_slurm_job_counts_too_and_the_opt_in_ends_pods(slurm, cluster, both, least):
    job, boots = submit(slurm, "on-both", both), both.boots()
    assert least.playbook("reboot.yml", "--limit=both", gpu_maintenance_wait=0).row(both)[5] == "busy"
    pod = Job("doomed", both).as_pod(cluster)
    slurm.scontrol("reboot", "ASAP", node_name(both))
    job.let_end()
    wait_for("the request", lambda: both.succeeds(f"grep {both.boot_id()} /var/lib/baremetal-gpu/slurm-reboot.json"))
    assert least.playbook("reconcile.yml", gpu_maintenance_slurm_mode="immediate").row(both)[5] == "rebooted"
    await_state(slurm, both, "IDLE")
    assert (job.record(), pod.record(), both.boots()) == (WHOLE, ["started", "sigterm"], boots + 1)
