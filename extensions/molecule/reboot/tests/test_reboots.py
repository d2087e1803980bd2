"""Reboots on a real cluster, with the least RBAC. The tests run in order, and each leaves every node in service."""

import json
import time
from dataclasses import replace

import pytest
from lab.cluster import node_name
from lab.jobs import Job
from lab.shell import wait_for
from lab.watching import cordoned, cordons, hook, rebooting

SAFE, IMMEDIATE = "AdminSafeReboot", "AdminImmediateReboot"
WHOLE = ["started", "finished"]


@pytest.fixture(scope="module", autouse=True)
def hosts(running, ansible):
    assert ansible.playbook("site.yml").status == 0
    return list(running.hosts.values())


def node(cluster, host):
    return cluster.get("node", node_name(host))


def conditions(cluster, host):
    return {each["type"]: each["status"] for each in node(cluster, host)["status"]["conditions"]}


def events(cluster, host):
    found = cluster.get("events", f"--field-selector=involvedObject.name={node_name(host)},source=baremetal.gpu")
    return [(each["reason"], each["message"]) for each in found["items"]]


def record(host):
    return json.loads(host.sh("cat /var/lib/baremetal-gpu/record.json"))


def test_a_condition_waits_for_the_job_across_runs_while_an_idle_node_goes_first(cluster, hosts, least):
    one, two, three = hosts
    job, reason = Job("train", one).as_pod(cluster, gpus=1), "Lüfter {{ 7 * 7 }} $(id)"
    cluster.start_deployment("web", "sleep inf", one)
    cluster.request_reboot(one, SAFE, reason=reason)
    cluster.request_reboot(two, SAFE)
    cluster.request_reboot(three, SAFE, status="Unknown")
    with rebooting(hosts, two=1):
        run = least.playbook("reconcile.yml")
    assert (run.status, run.codes) == (0, {"host_busy", "request_ignored"})
    assert [run.row(host)[5] for host in hosts] == ["busy", "rebooted", "ignored"]
    assert "now for pod default/train (since 20" in run.output
    assert (cordoned(cluster), SAFE in conditions(cluster, two), conditions(cluster, one)[SAFE]) == (
        set(),
        False,
        "True",
    )
    cluster.clear_condition(three, SAFE)

    job.let_end()
    cluster.wait_for_pod("train", "Succeeded")
    with rebooting(hosts, one=1):
        assert least.playbook("reconcile.yml").codes == set()
    assert (job.record(), record(one)["reboot"]["reason"]) == (WHOLE, reason)
    assert {("RebootRequested", f"{reason} (safe mode)"), ("RebootCompleted", reason)} < set(events(cluster, one))
    assert conditions(cluster, one).keys() == {"Ready", "MemoryPressure", "DiskPressure", "PIDPressure"}
    assert node(cluster, one)["status"]["allocatable"]["nvidia.com/gpu"] == "1"
    (web,) = cluster.get("pods", "--selector=app=web")["items"]
    assert web["spec"]["nodeName"] != node_name(one)
    cluster.kubectl("delete", "deployment", "web")
    assert least.playbook("reconcile.yml").changes == 0


def test_a_pod_that_lands_just_before_the_cordon_is_waited_for(cluster, hosts, least):
    one = hosts[0]
    # The boot check is the last thing before the cordon, so holding up its reading of the initramfs opens that gap.
    slow_check = '#!/bin/sh\ntouch /tmp/checking; until [ -e /tmp/go ]; do sleep 0.2; done; exec /usr/bin/gzip "$@"\n'
    one.write({"/usr/local/sbin/gzip": slow_check})
    with rebooting(hosts, one=1), least.start("reboot.yml", "--limit=one") as run:
        wait_for("the boot check", lambda: one.succeeds("test -e /tmp/checking"))
        job = Job("late", one).as_pod(cluster)
        one.sh("rm /usr/local/sbin/gzip; touch /tmp/go")
        run.wait_for("waiting for pod default/late")
        assert cordoned(cluster) == set()
        job.let_end()
        assert run.finish().row(one)[5] == "rebooted"
    assert job.record() == WHOLE
    assert [reason for reason, text in events(cluster, one) if "reboot.yml" in text].count("CordonedForReboot") == 2


def test_a_budget_blocks_and_clearing_the_condition_cancels_a_drain(cluster, hosts, least):
    two = hosts[1]
    cluster.start_deployment("guarded", "sleep inf", two)
    cluster.kubectl("create", "poddisruptionbudget", "keep-one", "--selector=app=guarded", "--min-available=1")
    impatient = {"gpu_maintenance_wait": 0, "gpu_maintenance_eviction_timeout": 2}
    with rebooting(hosts):
        run = least.playbook("reboot.yml", "--limit=two", **impatient)
        assert (run.status, "budget keep-one" in run.output, cordoned(cluster)) == (0, True, set())
        run = least.playbook("reboot.yml", "--limit=two", gpu_maintenance_mode="drain", **impatient)
        assert (run.codes, "budget keep-one" in run.output) == ({"maintenance_queued"}, True)
        assert cordoned(cluster) == {node_name(two)}
        cluster.clear_condition(two, SAFE)
        assert (least.playbook("reconcile.yml").codes, cordoned(cluster)) == (set(), set())
    assert "operation" not in record(two)
    cluster.kubectl("delete", "deployment/guarded", "poddisruptionbudget/keep-one")
    cluster.kubectl("annotate", "node", node_name(two), "baremetal.gpu/reboot-mode-")


def test_drain_cordons_one_node_at_a_time_and_evicts_only_what_is_interruptible(cluster, hosts, least):
    one, two, _three = hosts
    jobs = [Job("first", one).as_pod(cluster), Job("second", two).as_pod(cluster, restartPolicy="Always")]
    spot = Job("spot", one).as_pod(cluster, gpus=1, labels={"tier": "spot"})
    settings = {"gpu_maintenance_interruptible": "tier=spot", "gpu_maintenance_wait": 0}
    with rebooting(hosts):
        least.playbook("reboot.yml", "--limit=one", gpu_maintenance_mode="drain", **settings)
        run = least.playbook("reboot.yml", "--limit=one,two", gpu_maintenance_mode="drain", **settings)
    assert (cordoned(cluster), spot.record()) == ({node_name(one)}, ["started"])
    assert "among the 1 that may drain" in run.output
    jobs[0].let_end()
    cluster.wait_for_pod("first", "Succeeded")
    with rebooting(hosts, one=1):
        run = least.playbook("reconcile.yml", **settings)
    assert (jobs[0].record(), spot.record(), cordoned(cluster)) == (WHOLE, ["started", "sigterm"], {node_name(two)})
    assert "it will never end by itself" in run.output
    assert least.playbook("control.yml", baremetal_gpu_action="cancel").status == 0
    assert (cordoned(cluster), jobs[1].record()) == (set(), ["started"])
    cluster.kubectl("delete", "pod", "second")


def test_immediate_gives_a_pod_that_ignores_sigterm_its_time_and_keeps_a_strangers_cordon(cluster, hosts, least):
    three = hosts[2]
    polite, deaf = Job("polite", three).as_pod(cluster), Job("deaf", three).as_pod(cluster, on_sigterm=":", gpus=1)
    cluster.kubectl("cordon", node_name(three))
    cluster.request_reboot(three, IMMEDIATE, reason="Now")
    with rebooting(hosts, three=1):
        run = least.playbook("reconcile.yml", gpu_maintenance_termination_timeout=8)
    assert (run.status, polite.record(), deaf.record()) == (0, ["started", "sigterm"], ["started", "sigterm"])
    assert record(three)["reboot"]["started"] - int(three.sh("stat -c %Y /var/jobs/deaf")) >= 6
    assert (cordoned(cluster), IMMEDIATE in conditions(cluster, three)) == ({node_name(three)}, False)


def test_a_node_that_is_out_uses_up_the_limit_and_guards_refuse(cluster, hosts, least):
    one, two, three = hosts
    cluster.kubectl("label", "node", node_name(two), "node-role.kubernetes.io/control-plane=")
    with rebooting(hosts):
        run = least.playbook("reboot.yml", "--limit=one,two")
        assert (run.row(one)[5], run.codes) == ("waiting", {"maintenance_queued", "reboot_refused"})
        assert (f"{node_name(three)} is" in run.output, "control-plane node" in run.output) == (True, True)
        cluster.kubectl("uncordon", node_name(three))
        run = least.playbook("reconcile.yml", gpu_maintenance_ownership_label="reserved=us")
        assert (run.codes, "lacks the ownership label reserved=us" in run.output) == ({"request_ignored"}, True)
    cluster.kubectl("label", "node", node_name(two), "node-role.kubernetes.io/control-plane-")


def test_two_runs_at_once_share_the_limit_and_a_request_during_a_reboot_is_kept(cluster, hosts, least):
    _one, two, _three = hosts
    with rebooting(hosts, one=1, two=2), cordons(cluster) as seen:
        boots = two.boots()
        with least.start("reboot.yml", "--limit=one") as first, least.start("reboot.yml", "--limit=two") as second:
            wait_for("the reboot", lambda: two.boots() > boots)
            cluster.request_reboot(two, SAFE, reason="Once more")
            assert (first.finish().status, second.finish().status) == (0, 0)
    assert (record(two)["reboot"]["reason"], cordoned(cluster)) == ("Once more", set())
    assert max(map(len, seen)) == 1


def test_killed_runs_an_api_outage_and_a_power_cut_cost_one_reboot_each(cluster, hosts, least):
    _one, two, _three = hosts
    least = replace(least, variables={**least.variables, "gpu_maintenance_takeover_after": 6})
    with rebooting(hosts, one=1, two=1):
        with least.start("reboot.yml", "--limit=one,two") as first:
            wait_for("the cordon", lambda: cordoned(cluster))
            first.kill(workers=False)
            with least.start("reconcile.yml") as second:
                wait_for("the second cordon", lambda: node_name(two) in cordoned(cluster))
                second.kill()
                two.cut_power()
        with least.start("reboot.yml", "--limit=one,two") as run:
            run.wait_for("the host to come back")
            cluster.stop_api()
            two.restore_power()
            run.wait_for("waiting for the Kubernetes API")
            cluster.start_api()
            done = run.finish()
    assert (done.status, done.codes, done.row(two)[5], cordoned(cluster)) == (0, {"request_served"}, "rebooted", set())


def test_a_node_that_returns_sick_stays_parked_until_it_is_well(cluster, hosts, least):
    one = hosts[0]
    one.set_faults(repair_pending="")
    with rebooting(hosts, one=1):
        for _run in range(2):
            run = least.playbook("reconcile.yml", gpu_maintenance_on_findings=True)
            assert (run.status, "memory_repair_pending" in run.output) == (2, True)
            assert (run.row(one)[5], cordoned(cluster)) == ("parked", {node_name(one)})
        assert ("Parked" in dict(events(cluster, one)), SAFE in conditions(cluster, one)) == (True, False)
        one.set_faults()
        assert (least.playbook("reconcile.yml").codes, cordoned(cluster)) == (set(), set())


def test_the_hooks_give_notice_and_power_cycle_a_dead_host_once(cluster, hosts, least, tmp_path):
    two, told = hosts[1], tmp_path / "told"
    here = {
        "delegate_to": "localhost",
        "become": False,
        "vars": {"ansible_python_interpreter": "{{ ansible_playbook_python }}"},
    }
    hooks = {
        **hook(
            tmp_path, "notice", {"copy": {"dest": str(told), "content": "{{ gpu_maintenance_event.reason }}"}, **here}
        ),
        **hook(tmp_path, "power_cycle", {"command": f"docker restart --time=0 {two.container}", **here}),
    }
    # sshd fails in the next boot only.
    once = "[Service]\nExecStartPre=/bin/sh -c 'if rm /etc/dead; then touch /run/dead; fi; test ! -e /run/dead'\n"
    two.write({"/etc/systemd/system/ssh.service.d/once.conf": once, "/etc/dead": ""})
    two.sh("touch /var/run/reboot-required")
    with rebooting(hosts, two=2):
        began = time.time()
        settings = {
            "gpu_maintenance_on_reboot_required": True,
            "gpu_maintenance_notice_period": 4,
            "gpu_maintenance_wait": 60,
        }
        run = least.playbook("reconcile.yml", gpu_maintenance_boot_timeout=40, **settings, **hooks)
    assert (run.status, run.row(two)[5], told.read_text()) == (0, "rebooted", "/var/run/reboot-required exists")
    assert began < told.stat().st_mtime < record(two)["reboot"]["started"] - 3
