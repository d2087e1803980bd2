"""The GPUs' settings on a pool of two plain hosts. The tests run in order."""

import json
import re

import pytest
from lab.controller import Controller
from lab.shell import wait_for
from lab.watching import rebooting

FIRST = "0000:1a:00.0"


@pytest.fixture(scope="module")
def hosts(lab):
    return [lab.add_host(name, "h100", nouveau=False) for name in ("one", "two")]


@pytest.fixture(scope="module")
def ansible(lab, hosts):
    controller = Controller(lab, hosts, {"nvidia_driver_version": "580", "gpu_maintenance_wait": 0})
    assert controller.playbook("site.yml").status == 0
    return controller


def values(host, element):
    return set(re.findall(rf"<{element}>([^<. ]+)", host.sh("nvidia-smi -q -x")))


def limits(hosts):
    return [values(host, "requested_power_limit") for host in hosts]


def test_a_value_outside_a_gpus_range_changes_nothing(hosts, ansible):
    before = hosts[0].snapshot()
    run = ansible.playbook("site.yml", gpu_settings_power_limit=700, gpu_settings_compute_mode="exclusive_process")
    assert (run.status, "its range is 200 to 350 W" in run.output, hosts[0].snapshot()) == (2, True, before)


def test_a_lower_limit_is_staged_and_reaches_a_busy_host_only_after_its_job(hosts, ansible):
    assert ansible.playbook("verify.yml", gpu_verify_level="quick").status == 0
    job = hosts[1].start_job()
    ansible.variables |= {"gpu_settings_power_limit": 250, "gpu_settings_ecc": False}
    assert "power limit 250 W" in ansible.playbook("plan.yml").output
    run = ansible.playbook("site.yml", "--diff")
    assert ([run.row(host)[5] for host in hosts], limits(hosts)) == (["staged"] * 2, [{"350"}] * 2)
    with rebooting(hosts, one=1):
        assert ansible.playbook("rollout.yml").status == 0
    assert (limits(hosts), values(hosts[0], "current_ecc")) == ([{"250"}, {"350"}], {"Disabled"})
    assert hosts[1].succeeds(f"kill -0 {job}")
    hosts[1].stop_job()
    with rebooting(hosts, two=1):
        assert ansible.playbook("reconcile.yml").status == 0
    assert (limits(hosts), ansible.playbook("site.yml").changes) == ([{"250"}] * 2, 0)


def test_a_gpu_is_not_slow_for_its_lower_limit(hosts, ansible):
    for host in hosts:
        host.set_faults(cuda_slow="")
        record = json.loads(host.sh("cat /var/lib/baremetal-gpu/record.json"))
        tracks = next(iter(record["verification"]["gpus"].values()))
        assert [each["settings"] for each in tracks] == ["", "power limit 250 W, ECC off"]
    with rebooting(hosts, one=1, two=1):
        run = ansible.playbook("rollout.yml", gpu_settings_power_limit=200, gpu_node_pool_tolerated_loss=5)
    for host in hosts:
        host.set_faults()
    assert (run.status, run.codes, limits(hosts)) == (0, set(), [{"200"}] * 2)


def test_a_rollback_brings_the_earlier_settings_back(hosts, ansible):
    ansible.variables["gpu_settings_power_limit"] = 200
    assert (ansible.playbook("rollback.yml").status, limits(hosts)) == (0, [{"250"}] * 2)
    run = ansible.playbook("site.yml")
    assert (limits(hosts), run.changes, run.codes) == ([{"250"}] * 2, 0, {"pool_held"})


def test_drift_is_a_finding_and_is_mended_only_on_an_idle_host(hosts, ansible):
    for host in hosts:
        host.sh(f"nvidia-smi -i {FIRST} -pl 300")
    hosts[1].start_job()
    assert "gpu_setting_drift" in ansible.playbook("doctor.yml").codes
    ansible.playbook("site.yml")
    assert limits(hosts) == [{"250"}, {"250", "300"}]
    hosts[1].stop_job()
    assert (ansible.playbook("site.yml").codes, limits(hosts)) == ({"pool_held"}, [{"250"}] * 2)


def test_a_host_puts_its_settings_back_after_a_reset_by_hand(hosts, ansible):
    hosts[0].sh("systemctl stop nvidia-persistenced; nvidia-smi -r; systemctl start nvidia-persistenced")
    wait_for("the limit", lambda: limits(hosts)[0] == {"250"})


def test_a_mig_layout_comes_with_a_rollout_and_outlasts_a_reboot(hosts, ansible):
    ansible.host_variables["one"] = {"gpu_settings_mig_layout": {FIRST: ["2g.20gb", "3g.40gb"]}}
    ansible.variables["gpu_settings_power_limit"] = 250
    with rebooting(hosts, one=1):
        assert ansible.playbook("rollout.yml").status == 0
    hosts[0].reboot()
    assert re.findall(r"MIG (\S+) ", hosts[0].sh("nvidia-smi -L")) == ["3g.40gb", "2g.20gb"]
    assert ansible.playbook("site.yml").changes == 0


def test_a_driver_and_settings_change_in_one_maintenance_and_go_back_in_one(hosts, ansible):
    def state():
        return hosts[1].loaded_driver()[:3], limits(hosts[1:]), values(hosts[1], "current_ecc")

    ansible.variables |= {"nvidia_driver_version": "570", "gpu_settings_power_limit": 220, "gpu_settings_ecc": True}
    with rebooting(hosts, two=1):
        assert ansible.playbook("rollout.yml", "--limit=two").status == 0
    assert state() == ("570", [{"220"}], {"Enabled"})
    with rebooting(hosts, two=1):
        assert ansible.playbook("rollback.yml", "--limit=two").status == 0
    assert state() == ("580", [{"250"}], {"Disabled"})
