"""node_reboot, and the reboot of a first install."""

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.host import inhibitors
from lab.shell import wait_for


def test_a_request_reboots_once_however_often_it_is_run(new_host, controller):
    host = new_host()
    ansible, first = controller(host), host.boot_id()
    assert ansible.module(host, "node_reboot", "--check", request_id="bios")["changed"]
    assert host.boot_id() == first
    result = ansible.module(host, "node_reboot", request_id="bios")
    assert (result["rebooted"], result["old_boot_id"], result["boot_id"]) == (True, first, host.boot_id())
    again = ansible.module(host, "node_reboot", request_id="bios")
    assert (again["changed"], again["boot_id"]) == (False, result["boot_id"])


@pytest.mark.slow
def test_a_run_that_gave_up_is_finished_by_the_next_without_a_second_reboot(new_host, controller):
    host = new_host()
    ansible, first = controller(host), host.boot_id()
    host.sh("systemctl disable ssh")
    assert ansible.module(host, "node_reboot", timeout=3)["findings"][0]["code"] == "reboot_timed_out"
    wait_for("the host", lambda: host.succeeds("systemctl enable --now ssh"))
    second = host.boot_id()
    result = ansible.module(host, "node_reboot")
    assert (result["changed"], result["old_boot_id"], host.boot_id()) == (False, first, second)
    assert ansible.module(host, "node_reboot")["rebooted"], "once that one is seen through, a new call is a new request"


def test_a_job_is_killed_only_on_request(new_host, controller):
    host = new_host()
    host.sh("mknod /dev/nvidia0 c 195 0")
    job = host.start_job()
    result = controller(host).module(host, "node_reboot")
    assert result["findings"][0]["code"] == "reboot_refused"
    assert f"'train' (pid {job})" in result["msg"]
    assert controller(host).module(host, "node_reboot", force=True)["rebooted"]


@pytest.mark.slow
def test_an_inhibitor_holds_a_reboot_back_until_it_is_excused_or_forced(new_host, controller):
    host = new_host(with_containerd=False)
    ansible = controller(host)

    def inhibit(mode):
        host.sh(
            f"systemd-run --unit={mode} systemd-inhibit --what=shutdown --mode={mode} --who=Ana --why=Copy sleep 1d"
        )
        wait_for("the inhibitor", lambda: host.succeeds(f"systemd-inhibit --list | grep 'Ana.*{mode}'"))

    inhibit("delay")
    inhibit("block")
    message = ansible.module(host, "node_reboot")["msg"]
    assert (message.count('of "Ana" for "Copy"'), "in block.service" in message, host.boots()) == (1, True, 1)
    # This is what the reboot's timer runs, had the inhibitor come after the host was observed.
    assert host.sh(inhibitors.reboot_unless_blocked([])).startswith(inhibitors.FOLDER)
    assert ansible.module(host, "node_reboot", excused=["block"], timeout=120)["rebooted"]
    host.wait_until_booted()
    inhibit("block")
    assert ansible.module(host, "node_reboot", force=True, timeout=120)["rebooted"]


@pytest.mark.slow
def test_a_host_whose_scheduler_cannot_be_asked_is_not_rebooted(new_host, controller):
    host = new_host()
    host.sh("cp /usr/bin/sleep /tmp/kubelet; systemd-run /tmp/kubelet infinity")
    boot = host.boot_id()
    run = controller(host).playbook("site.yml")
    assert (run.status, run.codes, host.boot_id()) == (2, {"reboot_required"}, boot)
    assert (controller(host).playbook("reboot.yml").codes, host.boot_id()) == ({"reboot_refused"}, boot)
    host.reboot()
    boot = host.boot_id()
    run = controller(host).playbook("site.yml")
    assert (run.status, run.row(host)[5], host.boot_id()) == (0, "ready", boot), "the owner's own reboot counts"


@pytest.mark.slow
def test_a_host_that_comes_back_without_its_driver_is_parked_not_rebooted_again(new_host, controller):
    host = new_host()
    host.set_faults(nouveau_forced="")
    run = controller(host).playbook("site.yml")
    assert (run.codes, run.row(host)[5]) == ({"node_parked"}, "parked")
    assert "bound to nouveau" in run.output
    boot = host.boot_id()
    assert controller(host).playbook("site.yml").codes == {"node_parked"}
    assert host.boot_id() == boot


@pytest.mark.slow
def test_rounds_go_on_until_a_slow_host_is_back_while_a_dead_one_times_out(new_host, controller):
    slow, dead = new_host("slow"), new_host("dead")
    slow.write({"/etc/systemd/system/ssh.service.d/slow.conf": "[Service]\nExecStartPre=/usr/bin/sleep 14\n"})
    dead.sh("systemctl disable ssh")
    run = controller(slow, dead, gpu_maintenance_boot_timeout=50).playbook("site.yml", "--forks=1")
    assert (run.codes, run.row(slow)[5], run.row(dead)[5]) == ({"reboot_timed_out"}, "ready", "failed")


def test_a_request_waits_for_the_job_and_reconcile_serves_it_once(new_host, controller):
    host = new_host(nouveau=False, with_containerd=False)
    ansible = controller(host)
    assert ansible.playbook("site.yml").status == 0
    job = host.start_job()
    run = ansible.playbook(
        "reboot.yml", gpu_maintenance_wait="0", gpu_maintenance_reason="BIOS", gpu_maintenance_mod="x"
    )
    assert (run.status, run.codes, host.succeeds(f"kill -0 {job}")) == (0, {"host_busy", "variable_misspelt"}, True)
    host.stop_job()
    assert ansible.playbook("reconcile.yml").row(host)[5] == "rebooted"
    assert (ansible.playbook("reconcile.yml").changes, host.boots()) == (0, 2)
