"""The warning of a setting without effect is printed, and changes nothing else."""

import pytest

from model.world import fleet

ONLY_THE_DRIVER = {"nvidia_driver_version": "570", "nvidia_containerd_enabled": False}
IDLE = {"nvidia_driver_power_limit": 300, "gpu_operator_dcgm_exporter": True, "gpu_maintenance_timezone": "Asia/Tokyo"}


@pytest.mark.parametrize(
    ("playbook", "named"),
    [("site", [1, 1, 1]), ("reconcile", [1, 0, 1]), ("plan", [1, 0, 0]), ("doctor", [1, 0, 0])],
)
def test_a_playbook_warns_for_its_own_roles_and_ends_as_it_would_have(playbook, named):
    with fleet(size=2, cluster=False, gpu_health_fail_on="warning", **ONLY_THE_DRIVER) as world:
        world.run("site")
        plain, warned = (dict(world.run(playbook, **each).shared["baremetal_gpu_summary"]) for each in ({}, IDLE))
    before, after = plain.pop("report"), warned.pop("report")
    assert (warned, warned["failures"]) == (plain, {})
    assert after.startswith(before)
    assert [after.count(name) for name in IDLE] == named
    assert "gpu-000, gpu-001: setting_without_effect" in after
