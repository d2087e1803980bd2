"""The user's deploy labels, while the Operator is kept off a node."""

import json

import pytest
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.nodes import Node
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator import node_marks
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator.node_marks import DEPLOY, KEPT_OFF, OPERANDS
from lab.guest.operator import controller
from model.api import merged

USERS = {f"{DEPLOY}driver": "false", f"{DEPLOY}container-toolkit": "false"}


def reconciled(node, patch=None):
    """Apply a patch, and then let the Operator answer it."""
    raw = merged(node.raw, patch or {})
    return Node(merged(raw, {"metadata": {"labels": controller.label_changes(raw["metadata"]["labels"])}}))


def with_fault(node, fault):
    return node_marks.patch(node, "example.com", node_marks.Facts("a", None, fault=fault), claim=False)


def deploy_labels(node):
    return {name: value for name, value in node.labels.items() if name.startswith(DEPLOY)}


def node_with(labels):
    return reconciled(Node({"metadata": {"name": "n1", "labels": {controller.NFD_LABEL: "true"} | labels}}))


@pytest.mark.parametrize(
    "readmit",
    [
        node_marks.readmission,
        lambda node: with_fault(node, None),
        lambda node: node_marks.removal(node, "example.com", keep_operator_off=False),
    ],
)
def test_they_come_back_with_the_operands(readmit):
    node = before = node_with(USERS)
    for fault in ("inforom_corrupt", "gpu_missing"):
        node = reconciled(node, with_fault(node, fault))
    assert deploy_labels(node) == {OPERANDS: "false"}
    assert with_fault(node, "gpu_missing") is None
    node = reconciled(node, readmit(node))
    assert (deploy_labels(node), KEPT_OFF in node.annotations) == (deploy_labels(before), False)


def test_a_pause_for_a_mig_change_is_not_made_lasting():
    node = node_with({f"{DEPLOY}device-plugin": "paused-for-mig-change"})
    node = reconciled(node, with_fault(node, "gpu_missing"))
    assert reconciled(node, node_marks.readmission(node)).labels[f"{DEPLOY}device-plugin"] == "true"


def test_an_annotation_without_saved_labels_still_opens():
    note = {"annotations": {KEPT_OFF: json.dumps({"format": 1, "finding": "gpu_missing"})}}
    node = reconciled(node_with({OPERANDS: "false"}), {"metadata": note})
    assert with_fault(node, "gpu_missing")["metadata"]["annotations"].keys() == {"baremetal.gpu/host"}
    assert node_marks.readmission(node) == {"metadata": {"labels": {OPERANDS: None}, "annotations": {KEPT_OFF: None}}}
