"""A pool with no cluster, and what else a maintenance can do. The tests share their hosts, and run in order."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from lab.controller import Controller
from lab.watching import hook, rebooting

BOOT_ID = "/proc/sys/kernel/random/boot_id"
BAD_GPU = "0000:07:00.0"


@pytest.fixture(scope="module")
def hosts(lab):
    return [lab.add_host(name, "m60", nouveau=False) for name in ("one", "two")]


@pytest.fixture(scope="module")
def ansible(lab, hosts):
    controller = Controller(lab, hosts, {"nvidia_driver_version": "570", "gpu_maintenance_wait": 0})
    assert controller.playbook("site.yml", "--limit=one").status == 0
    return controller


def test_a_late_host_gets_the_pools_build_and_so_does_a_reimaged_one(lab, hosts, ansible):
    lab.change_mirror("release", "ubuntu2404", "570.211.01-0ubuntu1")
    run = ansible.playbook("site.yml", "--limit=two")
    assert (run.row(hosts[1])[2], run.codes) == ("570.172.08", {"pool_pending"})
    lab.remove_host(hosts[0])
    hosts[0] = lab.add_host("one", "m60", nouveau=False)
    assert ansible.playbook("site.yml").row(hosts[0])[2] == "570.172.08"


def test_declarations_that_disagree_are_refused(hosts, ansible, tmp_path):
    split = replace(ansible, host_variables={"two": {"nvidia_driver_version": "580"}})
    for limit in ("all", "two"):
        run = split.playbook("plan.yml", f"--limit={limit}")
        assert (run.codes, "'570' for one" in run.output) == ({"pool_conflict"}, True)
    (tmp_path / "groups.ini").write_text("[a]\none\n[b]\none\n[b:vars]\ngpu_node_pool_name=right\n")
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/a.yml").write_text("gpu_node_pool_name: left")
    run = ansible.playbook("site.yml", f"--inventory={tmp_path}/groups.ini")
    assert (run.changes, "in pool left by group a and in pool right by group b" in run.output) == (0, True)


def test_a_host_outside_the_limit_still_counts_against_the_pools(hosts, ansible):
    one, two = hosts
    ansible.playbook("control.yml", "--limit=two", baremetal_gpu_action="park", gpu_maintenance_reason="Cable")
    with rebooting(hosts):
        assert ansible.playbook("reboot.yml", "--limit=one").row(one)[5] == "waiting"
    one.start_job()
    with rebooting(hosts, one=1):
        ansible.playbook("control.yml", "--limit=two", baremetal_gpu_action="release")
        run = ansible.playbook("reconcile.yml")
        assert (run.row(one)[5], run.row(two)[5], "'train' (pid" in run.output) == ("busy", "ready", True)
        assert ansible.playbook("reboot.yml", "--limit=one", gpu_maintenance_mode="immediate").status == 0
        assert ansible.playbook("reconcile.yml").changes == 0


def test_one_maintenance_takes_a_bad_gpu_out_patches_and_changes_the_toolkit(hosts, ansible, tmp_path):
    one, two = hosts
    one.set_faults(inforom_corrupt=BAD_GPU)
    (uuid,) = (gpu.uuid for gpu in one.machine.gpus if gpu.address == BAD_GPU)
    ansible.host_variables = {"one": {"nvidia_driver_excluded_gpus": [uuid]}}
    ansible.variables["nvidia_toolkit_version"] = "1.20.1"
    ansible.variables["nvidia_driver_version"] = "570.172.08"
    hooks = {
        **hook(tmp_path, "patch", {"shell": "cat /proc/sys/kernel/random/boot_id >>/root/patched"}),
        **hook(tmp_path, "check", {"shell": "nvidia-smi -L >/root/checked"}),
    }
    boots = [host.boot_id() for host in hosts]
    with rebooting(hosts, one=1, two=1):
        run = ansible.playbook("rollout.yml", gpu_maintenance_soak=3, **hooks)
    assert (run.status, "soak time" in run.output, [host.sh("cat /root/patched") for host in hosts]) == (0, True, boots)
    assert [host.sh("grep -c GPU- /root/checked") for host in hosts] == ["3", "4"]
    one.reboot()
    run = ansible.playbook("site.yml")
    assert (run.status, run.row(one)[1], run.row(one)[3], run.row(two)[5]) == (0, "3 x Tesla M60", "1.20.1", "ready")


def test_a_failed_check_restores_the_node_and_an_abort_ends_the_queue(hosts, ansible, tmp_path):
    one, two = hosts
    check = hook(
        tmp_path, "check", {"shell": "! grep 580 /proc/driver/nvidia/version || { echo too slow >&2; false; }"}
    )
    with rebooting(hosts, one=2):
        run = ansible.playbook("rollout.yml", nvidia_driver_version="580", **check)
    assert (run.row(one)[5], run.row(two)[5], "too slow" in run.output) == ("restored", "waiting", True)
    assert ansible.playbook("control.yml", baremetal_gpu_action="abort").codes == set()
    assert json.loads(two.sh("cat /var/lib/baremetal-gpu/record.json")).get("agenda", {}).get("requests") == []


def test_changed_hardware_is_accepted_on_request(hosts, ansible):
    two = hosts[1]
    two.set_faults(gpu_off_pci=BAD_GPU)
    two.reboot()
    assert "gpu_missing" in ansible.playbook("doctor.yml", "--limit=two").codes
    assert ansible.playbook("control.yml", "--limit=two", baremetal_gpu_action="accept_hardware").status == 0
    assert "gpu_missing" not in ansible.playbook("doctor.yml", "--limit=two").codes


def test_a_closed_window_and_the_controllers_own_host_are_not_rebooted(hosts, ansible):
    one = hosts[0]
    later = (datetime.now(UTC) + timedelta(days=2)).strftime("%a")
    with rebooting(hosts, one=1):
        assert (
            "a maintenance window"
            in ansible.playbook("reboot.yml", "--limit=one", gpu_maintenance_windows=later).output
        )
        # A host is the controller if it has the controller's boot ID.
        ansible.playbook("control.yml", "--limit=one", baremetal_gpu_action="cancel")
        one.sh(f"echo {Path(BOOT_ID).read_text().strip()} >{BOOT_ID}")
        run = ansible.playbook("reboot.yml", "--limit=one")
        assert (run.codes, "Reboot, then run again" in run.output) == ({"reboot_required"}, True)
        one.reboot()
        assert ansible.playbook("reboot.yml", "--limit=one").row(one)[5] == "rebooted"
