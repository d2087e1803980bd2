"""A pool of two Nodes with a Redfish BMC, and a Slurm node. The tests run in order."""

import json
import tarfile
from dataclasses import replace

import pytest
from lab import bmc
from lab.cluster import node_name
from lab.controller import Controller
from lab.jobs import Job
from lab.shell import wait_for
from lab.watching import cordoned, leftovers, rebooting

FIRST, SECOND = "0000:1a:00.0", "0000:ca:00.0"


@pytest.fixture(scope="module")
def nodes(running):
    return [running.hosts["one"], running.hosts["two"]]


@pytest.fixture(scope="module")
def redfish(nodes):
    with bmc.redfish(nodes) as served:
        yield served


@pytest.fixture(scope="module")
def repairing(nodes, ansible, least, redfish):
    settings = {"gpu_settings_power_limit": 300}
    assert replace(ansible, hosts=nodes).playbook("site.yml", **settings).status == 0
    variables = {"gpu_maintenance_repair": True, "gpu_maintenance_takeover_after": 5, "gpu_maintenance_wait": 300}
    return replace(least, hosts=nodes, variables=least.variables | redfish.variables | variables | settings)


def attempts(host, address):
    cards = json.loads(host.sh("cat /var/lib/baremetal-gpu/record.json"))["gpu_history"]["cards"]
    (card,) = (each for each in cards if each["address"] == address and not each["removed"])
    return [(each["rung"], each["outcome"]) for each in card["attempts"]]


def condition(cluster, host):
    conditions = cluster.get("node", node_name(host))["status"]["conditions"]
    return next((each for each in conditions if each["type"] == "GpuQuarantined"), None)


def events(cluster, host):
    listed = cluster.get("events", f"--field-selector=involvedObject.name={node_name(host)}")
    return {each["reason"] for each in listed["items"]}


def test_a_sick_node_is_left_alone_without_the_opt_in_and_in_a_dry_run(cluster, nodes, repairing):
    nodes[0].break_gpu(SECOND, cured_by="reset")
    assert repairing.playbook("reconcile.yml", gpu_maintenance_repair=False).row(nodes[0])[5] == "sick"
    before = nodes[0].snapshot()
    for run in (repairing.playbook("reconcile.yml", "--check"), repairing.playbook("plan.yml")):
        assert f"and reset GPU {SECOND}" in run.output
    assert (nodes[0].snapshot(), cordoned(cluster)) == (before, set())


def test_a_job_on_the_other_gpu_finishes_before_the_reset(cluster, nodes, repairing):
    host = nodes[0]
    job = Job("training", host).as_pod(cluster, gpus=1)
    with rebooting(nodes), repairing.start("reconcile.yml") as running:
        running.wait_for("training")
        assert (cordoned(cluster), condition(cluster, host)["reason"]) == ({node_name(host)}, "Quarantined")
        assert host.succeeds("ls /var/lib/baremetal-gpu/evidence/*/logs/dmesg.log.gz")
        assert (host.resets(), job.record()) == ([], ["started"])
        job.let_end()
        run = running.finish()
    assert (run.status, run.row(host)[5], job.record()) == (0, "repaired", ["started", "finished"])
    assert (host.resets(), attempts(host, SECOND)) == ([SECOND], [("reset", "cured")])
    assert (condition(cluster, host), leftovers(cluster)) == (None, [])
    assert {"Quarantined", "Repairing", "QuarantineLifted"} <= events(cluster, host)
    assert host.sh("nvidia-smi -q -x").count("<requested_power_limit>300.00 W") == 2
    assert repairing.playbook("doctor.yml").status == 0


def test_a_gpu_that_has_fallen_off_the_bus_gets_a_reboot_and_no_reset(cluster, nodes, repairing):
    host = nodes[1]
    host.break_gpu(FIRST, cured_by="reboot", fault="gpu_lost", xid=79)
    with rebooting(nodes, two=1):
        run = repairing.playbook("reconcile.yml")
    assert (run.status, run.row(host)[5], leftovers(cluster)) == (0, "repaired", [])
    assert (host.resets(), host.cold_starts(), attempts(host, FIRST)) == ([], 0, [("reboot", "cured")])


def test_another_hosts_bmc_is_refused(cluster, nodes, repairing):
    nodes[1].break_gpu(SECOND, cured_by="power_cycle", fault="gpu_lost", xid=79)
    with bmc.redfish(nodes[:1]) as others, rebooting(nodes, two=1):
        run = repairing.playbook("reconcile.yml", **others.variables)
    assert (run.status, others.events, cordoned(cluster)) == (2, [], {node_name(nodes[1])})
    assert "bmc_mismatch" in run.codes


def test_a_run_that_is_killed_while_the_host_is_off_is_finished_by_the_next(cluster, nodes, repairing, redfish):
    host = nodes[1]
    with repairing.start("reconcile.yml", "-vvv") as running:
        running.wait_until("the host to be off", lambda: not host.is_on())
    run = repairing.playbook("reconcile.yml")
    assert (run.status, run.row(host)[5], leftovers(cluster)) == (0, "repaired", [])
    assert (redfish.events, host.cold_starts()) == ([("two", "off"), ("two", "on")], 1)
    assert attempts(host, SECOND) == [("reboot", "not_cured"), ("power_cycle", "cured")]
    assert redfish.password not in running.output + run.output + host.sh("cat /var/lib/baremetal-gpu/record.json")


def test_a_pool_wide_fault_trips_the_breaker(cluster, nodes, repairing):
    for host in nodes:
        host.set_faults(reset_required=FIRST)
    with rebooting(nodes):
        run = repairing.playbook("reconcile.yml")
    for host in nodes:
        host.set_faults()
    assert (run.status, cordoned(cluster), nodes[1].resets()) == (2, set(), [])
    assert "repair_halted" in run.codes


def test_a_fault_that_nothing_cures_ends_parked_with_its_bundle(cluster, nodes, repairing, redfish, tmp_path):
    host = nodes[0]
    host.break_gpu(FIRST, cured_by="nothing")
    with rebooting(nodes, one=2):
        run = repairing.playbook("reconcile.yml")
    assert (run.status, run.row(host)[5], condition(cluster, host)["reason"]) == (2, "parked", "NeedsReplacement")
    assert [rung for rung, _outcome in attempts(host, FIRST)] == ["reset", "reboot", "power_cycle", "replace"]

    assert repairing.playbook("support_bundle.yml", "--limit=one", gpu_health_report_dir=str(tmp_path)).status == 0
    with tarfile.open(*tmp_path.glob("*.tar.gz")) as archive:
        files = {each.name.partition("/")[2]: archive.extractfile(each).read() for each in archive}
    print(files["summary.txt"].decode(), files["not-collected.txt"].decode(), *files, sep="\n")
    for wanted in (host.serial, host.machine.gpus[0].serial, "Power cycle for", "Xid"):
        assert wanted in files["summary.txt"].decode()
    assert {"nvidia-bug-report.log.gz", "findings.json", "bmc.json", "logs/this-boot/journal.log"} <= files.keys()
    assert any(name.startswith("cluster/pods/") for name in files)
    assert any(name.startswith("evidence/") and b"Xid" in text for name, text in files.items())
    assert not any(redfish.password.encode() in text for text in files.values())


def test_the_new_card_starts_clean_and_the_old_one_is_known_in_another_host(cluster, nodes, repairing):
    old = nodes[0].replace_gpu(FIRST)
    run = repairing.playbook("reconcile.yml")
    assert (run.status, attempts(nodes[0], FIRST), leftovers(cluster)) == (0, [], [])
    assert "GPU test passed (quick): one." in run.output
    nodes[1].replace_gpu(FIRST, old)
    assert "was in one, where it had" in repairing.playbook("doctor.yml").output
    run = repairing.playbook("reconcile.yml")
    assert ("GPU test passed (quick): two." in run.output, "gpu_returned" in run.codes) == (True, True)


def test_a_slurm_node_is_repaired_on_request_after_its_job(running):
    host, slurm = running.hosts["batch"], running.slurm
    ansible = Controller(running.lab, [host], {"nvidia_driver_version": "580"})
    assert ansible.playbook("site.yml").status == 0
    job = slurm.submit(host, "until [ -e /run/end ]; do sleep 1; done")
    host.break_gpu(FIRST, cured_by="reboot", fault="gpu_lost", xid=79)
    ansible.playbook("control.yml", "--limit=batch", baremetal_gpu_action="repair")
    assert "quarantined: gpu_missing" in slurm.node(host)[1]
    assert "JobState=RUNNING" in slurm.scontrol("show", "job", str(job))
    host.sh("touch /run/end")
    wait_for("the job to end", lambda: "JobState=COMPLETED" in slurm.scontrol("show", "job", str(job)))
    with rebooting([host], batch=1):
        run = ansible.playbook("reconcile.yml")
    assert (run.status, slurm.node(host)[0]) == (0, "IDLE")  # Slurm can keep the reason of a node that was down.
    for _again in range(2):
        host.break_gpu(FIRST, cured_by="reset")
        assert ansible.playbook("control.yml", "--limit=batch", baremetal_gpu_action="repair").status == 0
    offenders = ansible.playbook("doctor.yml").output.partition("Repeat offenders:")[2]
    assert host.machine.gpus[0].serial in offenders


def test_plain_hosts_keep_each_others_power_cycle_over_ipmi(lab, running):
    host, keeper = lab.add_host("plain", "t4", nouveau=False), running.hosts["batch"]
    variables = {"nvidia_driver_version": "580", "gpu_maintenance_repair": True, "gpu_maintenance_wait": 300}
    with bmc.ipmi(host) as served:
        ansible = Controller(lab, [host, keeper], variables, served.environment)
        ansible.host_variables[host.name] = served.variables
        assert ansible.playbook("site.yml").status == 0
        host.break_gpu("0000:3b:00.0", cured_by="power_cycle", fault="gpu_lost", xid=79)
        with ansible.start("reconcile.yml") as killed:
            killed.wait_until("the host to be off", lambda: bool(served.events) and not host.is_on())
        run = ansible.playbook("reconcile.yml")
    assert (run.status, run.row(host)[5], host.cold_starts()) == (0, "repaired", 1)
    assert served.events == [("plain", "shutdown"), ("plain", "on")]
    assert "kept_slots" not in keeper.sh("cat /var/lib/baremetal-gpu/record.json")
