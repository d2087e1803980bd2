"""The label step that ends the playbooks which read health only for their report."""

from types import SimpleNamespace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import finding
from ansible_collections.baremetal.gpu.plugins.module_utils.health.assess import Health
from ansible_collections.baremetal.gpu.plugins.module_utils.health.waivers import Waiver
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance import operation as phases
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.host_status import HostStatus
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator.node_marks import OPERANDS
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator.tasks import labels
from ansible_collections.baremetal.gpu.plugins.plugin_utils.run.state import HostState
from builders import boot_id
from operator_builders import GPU, OneNode, cuda_fails, host

pytestmark = pytest.mark.usefixtures("soon_after_the_boot")

MANAGED = {"baremetal.gpu/managed": "true"}


@pytest.fixture
def repair(monkeypatch):
    monkeypatch.setattr(labels.peers, "pools", lambda *_args: SimpleNamespace(findings=[]))

    def run(cluster, **more):
        state = HostState("p", **{"host": host(), "health": Health(True), "health_only_reports": True} | more)
        settings = {"baremetal_gpu_label_prefix": "baremetal.gpu", "gpu_operator_enabled": True}
        context = SimpleNamespace(fleet=lambda: {"a": state}, cluster=cluster, settings=settings, apply=True)
        return labels.repair(context)["host_findings"].get("a", [])

    return run


def test_a_stuck_validator_is_reported_and_fails_nothing(repair):
    cluster = OneNode({GPU: 8}, cuda_fails(), MANAGED)
    assert [(each["code"], each["severity"]) for each in repair(cluster)] == [("validator_stuck", "warning")]
    assert repair(cluster, waivers=[Waiver("validator_stuck", "known")])[0]["waived"] == "known"


def test_a_node_whose_health_was_not_read_or_that_is_in_maintenance_is_not_judged(repair):
    cluster = OneNode({GPU: 8}, cuda_fails(), MANAGED)
    host_status = HostStatus(operation=phases.Operation("id", phases.REBOOT, "", boot_id(1), phases.VALIDATING))
    assert repair(cluster, health=None) == repair(cluster, host_status=host_status) == []


@pytest.mark.parametrize(("only_reports", "operands"), [(True, None), (False, "false")])
def test_health_that_only_reports_removes_no_operand(repair, only_reports, operands):
    cluster = OneNode({GPU: 8}, labels=MANAGED)
    repair(cluster, health=Health(False, findings=[finding("gpu_missing", "")]), health_only_reports=only_reports)
    assert cluster.node.labels.get(OPERANDS) == operands
