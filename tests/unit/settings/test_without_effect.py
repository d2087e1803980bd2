"""The warning of a setting that can have no effect."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.baremetal.gpu.plugins.plugin_utils.run.context import Context
from ansible_collections.baremetal.gpu.plugins.plugin_utils.run.state import VARIABLE
from ansible_collections.baremetal.gpu.plugins.plugin_utils.run.tags import ROLES
from ansible_collections.baremetal.gpu.plugins.plugin_utils.run.task import HostTask
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings import preconditions, spelling
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings.variables import VARIABLES, Settings

ROOT = Path(__file__).resolve().parents[3]


def evidence(cluster=False, roles=ROLES, **variables):
    return [each.evidence for each in preconditions.check(Settings(variables, None), roles, cluster)]


def test_the_table_names_real_roles_and_variables():
    assert {row.role for row in preconditions.TABLE} < set(ROLES)
    assert {name for row in preconditions.TABLE for name in row.variables} < VARIABLES.keys()


@pytest.mark.parametrize(
    ("name", "value", "lacking", "enough"),
    [
        ("gpu_operator_mig_config", "all-1g.10gb", {}, {"cluster": True, "gpu_operator_enabled": False}),
        ("gpu_operator_dcgm_exporter", False, {"gpu_operator_enabled": False}, {"cluster": True}),
        ("gpu_operator_values", {"a": "b"}, {"cluster": True, "gpu_operator_enabled": "no"}, {"cluster": True}),
        ("nvidia_containerd_set_as_default", False, {"nvidia_containerd_enabled": False}, {}),
        ("gpu_maintenance_timezone", "Europe/Paris", {}, {"gpu_maintenance_windows": "Sat"}),
        ("gpu_maintenance_interruptible", "tier=spot", {}, {"cluster": True}),
        ("gpu_node_pool_update_also", "kubelet", {}, {"gpu_node_pool_os_updates": "all"}),
        ("nvidia_toolkit_password", "s3cret", {}, {"nvidia_driver_repository": "https://mirror.example"}),
    ],
)
def test_a_setting_is_named_once_without_its_value_while_it_lacks_something(name, value, lacking, enough):
    (text,) = evidence(**{name: value}, **lacking)
    assert (text.split()[0], str(value) in text) == (name, False)
    assert evidence(**{name: value}, **enough) == evidence(roles=["gpu_health"], **{name: value}, **lacking) == []


def test_defaults_blanks_and_the_charts_address_ask_for_nothing():
    off = {"gpu_operator_enabled": False, "nvidia_containerd_enabled": False}
    assert evidence(**{name: each.default for name, each in VARIABLES.items()} | off) == []
    assert evidence(**dict.fromkeys(VARIABLES, "") | off) == []
    assert evidence(nvidia_containerd_restart="yes", gpu_maintenance_eviction_timeout="300", **off) == []
    assert evidence(gpu_operator_repository="https://mirror.example", gpu_operator_timeout=5) == []


def test_only_a_name_that_nothing_else_explains_is_unknown():
    tasks = "".join(path.read_text() for each in ("roles", "playbooks") for path in (ROOT / each).rglob("*.yml"))
    ours = re.findall(r"(?:register|loop_var): (\w+)", tasks)
    assert "gpu_maintenance_round" in ours
    names = [*VARIABLES, *ours, *spelling.EQUIVALENTS, "gpu_maintenance_event", "nvidia_driver_verison", "other", 7]
    explained = dict.fromkeys(names, "x") | {"gpu_health_info": {"changed": False}}
    assert spelling.unknown(explained, VARIABLES) == []
    (found,) = spelling.unknown(explained | {"nvidia_driver_power_limit": 300}, VARIABLES)
    assert (found.evidence, found.fatal) == ("This collection has no variable named nvidia_driver_power_limit.", False)


def run_alone(variables, role, **result):
    context = Context(None, variables | {"role_name": role}, SimpleNamespace(path="own.yml", templar=None))
    variables[VARIABLE] = HostTask(lambda _context, _state: result).run(context, {})
    assert not variables[VARIABLE].get("failed")
    return variables[VARIABLE].get("report", "")


def test_a_role_that_is_used_alone_warns_once_of_its_own_settings():
    variables = {"inventory_hostname": "a", "nvidia_driver_power_limit": 1, "gpu_maintenance_timezone": "Asia/Tokyo"}
    reports = [run_alone(variables, role) for role in ("gpu_health", "gpu_maintenance", "gpu_maintenance")]
    assert [("power_limit" in each, "timezone" in each) for each in reports] == [
        (True, False),
        (False, True),
        (False, False),
    ]


def test_the_warning_neither_hides_a_tasks_report_nor_refuses_a_value():
    variables = {"inventory_hostname": "a", "nvidia_driver_power_limit": 1, "gpu_maintenance_timezone": "Nowhere"}
    report = run_alone(variables, "gpu_maintenance", report="Would reboot: a.")
    assert (report.splitlines()[0], "power_limit" in report) == ("Would reboot: a.", True)
