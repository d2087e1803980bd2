import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.operation import Operation
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.nodes import Node, Nodes, label_value
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator import node_marks
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator.node_marks import KEPT_OFF, OPERANDS
from builders import boot_id, observation


@pytest.mark.parametrize(
    ("package", "label"),
    [
        ("570.172.08-0ubuntu1",) * 2,
        ("3:580.65.06-1.el10", "580.65.06-1.el10"),
        ("535.1-1~deb12+b1~", "535.1-1_deb12_b1"),
    ],
)
def test_label_values(package, label):
    assert label_value(package) == label


def test_boards_that_share_a_uuid_are_told_apart_by_their_boot():
    infos = [{"systemUUID": "UUID", "bootID": boot_id(number)} for number in (1, 2)]
    nodes = Nodes(
        {"metadata": {"name": f"n{at}"}, "spec": {}, "status": {"nodeInfo": info}} for at, info in enumerate(infos, 1)
    )
    assert nodes.find("a", observation(boot=2).system).name == "n2"
    assert nodes.find("a", observation(boot=3).system) is None
    assert nodes.find("a", observation(boot=3).system, Operation("1", "reboot", "r", boot_id(1))).name == "n1"


@pytest.mark.parametrize("fault", ["inforom_corrupt", None])
def test_operands_that_a_user_switched_off_are_left_alone(fault):
    node = Node({"metadata": {"labels": {OPERANDS: "false"}}})
    change = node_marks.patch(node, "example.com", node_marks.Facts("a", None, fault=fault), claim=True)["metadata"]
    assert (change["labels"], KEPT_OFF in change["annotations"]) == ({"example.com/managed": "true"}, False)
