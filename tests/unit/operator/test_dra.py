"""When a node with DRA serves, and in which order its pods are taken off."""

from dataclasses import replace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.api import ApiError, timestamp
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.nodes import Node
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator import (
    dcgm_pods,
    dra_pods,
    gpu_cluster,
    node_marks,
    operands,
    readiness,
    service,
    slices,
)
from hypothesis import given
from hypothesis import strategies as st
from model.api import merged
from operator_builders import BOOT, DEPLOY, GPU, OneNode, cuda_fails, host, operand, pod, running, validator

pytestmark = pytest.mark.usefixtures("soon_after_the_boot")

LABELS = dict.fromkeys(dra_pods.OPERATORS_LABELS, "true")
ADDRESSES = [gpu.address for gpu in host().gpus]
XID = {"key": "gpu.nvidia.com/xid", "value": "79", "effect": "NoSchedule"}
DAEMON = {"metadata": {"ownerReferences": [{"kind": "DaemonSet"}]}}


def device(minor, taints=(), **more):
    texts = {"type": "gpu", "uuid": f"GPU-{minor}", slices.BUS_ID: ADDRESSES[minor], **more}
    attributes = {name: {"string": text} for name, text in texts.items() if text}
    return {"name": f"gpu-{minor}", "attributes": attributes, "taints": list(taints)}


def instance(minor, number):
    return device(minor, type="mig", parentUUID=f"GPU-{minor}", uuid=f"MIG-{minor}-{number}", profile="1g.10gb")


def resource_slice(devices, generation=1, count=1):
    pool = {"name": "n1", "generation": generation, "resourceSliceCount": count}
    return {"spec": {"nodeName": "n1", "pool": pool, "devices": devices}}


def plugin(at=BOOT + 20, **more):
    return pod(operands.DRA_PLUGIN, main=running("gpus", at), **more)


def separate(program="gpu-kubelet-plugin"):
    containers = [
        {"name": "c", "image": "i", "command": ["bash", "-c"], "args": [f"if false; then :; fi\n{program} -v 4"]}
    ]
    return merged(merged(operand("any-name"), DAEMON), {"spec": {"containers": containers}})


WHOLE = [device(minor) for minor in range(8)]


class DraNode(OneNode):
    def __init__(self, devices=WHOLE, pods=None, labels=LABELS, allocatable=None):
        super().__init__(allocatable or {}, [validator(), plugin()] if pods is None else pods, labels)
        self.node.raw["metadata"]["resourceVersion"] = "1"
        self.slices = None if devices is None else [resource_slice(devices)]

    def items(self, path, **query):
        if "resource.k8s.io" not in path:
            return super().items(path, **query)
        if self.slices is None:
            raise ApiError("server", 403, "forbidden")
        return self.slices

    def get(self, path):
        return self.node.raw if path == self.node.path else None


def test_a_node_serves_on_its_slices():
    cluster = DraNode()
    noted = cluster.noted()
    assert (cluster.site(), cluster.doctor(), cluster.judge(noted)) == (None, [], service.Awaited())
    assert (noted.served_resources, noted.failing_before) == ({"gpu.nvidia.com": 8}, [])


@pytest.mark.parametrize("labels", [{}, {f"{DEPLOY}operands": "false"}])
def test_a_separate_driver_is_known_by_its_program_with_or_without_an_operator(labels):
    assert DraNode(pods=[separate()], labels=labels).doctor() == ["node_not_validated"]
    assert "7 of 8" in DraNode(WHOLE[1:], [separate()], labels).site().evidence
    assert DraNode(pods=[separate(), *cuda_fails()], labels=labels).site().code == "validator_stuck"


@pytest.mark.parametrize(
    ("pods", "allocatable"),
    [
        ([], {}),
        ([], {GPU: 8}),
        ([separate("compute-domain-kubelet-plugin")], {}),
        ([separate(), operand(operands.DEVICE_PLUGIN)], {}),
    ],
)
def test_no_slice_is_asked_for_without_the_plugin_for_gpus(pods, allocatable):
    cluster = DraNode(pods=pods, labels={}, allocatable=allocatable)
    cluster.slices = "reading these would raise"
    assert (cluster.site().code == "gpus_not_allocatable") == (not allocatable)
    cluster.judge(cluster.noted())
    service.revive(cluster, cluster.node)


@pytest.mark.parametrize(
    ("listed", "words"),
    [
        ([], "has no ResourceSlice"),
        ([resource_slice([])], "lists 0 of 8 GPUs"),
        ([resource_slice(WHOLE[:-1])], f"lists 7 of 8 GPUs in its ResourceSlices, without {ADDRESSES[7]}"),
        ([resource_slice([*WHOLE[:-1], device(7, type="vfio")])], "lists 7 of 8"),
        ([resource_slice([device(minor, **{slices.BUS_ID: ""}) for minor in range(7)])], "lists 7 of 8"),
        ([resource_slice(WHOLE), resource_slice(WHOLE[:4], 2, 2)], "has 1 of its 2 ResourceSlices"),
        ([resource_slice([*WHOLE[:-1], device(7, [XID])])], "tainted device gpu-7 (gpu.nvidia.com/xid=79)"),
    ],
)
def test_what_the_slices_lack_is_named(listed, words):
    cluster = DraNode()
    noted, cluster.slices = cluster.noted(), listed
    assert words in cluster.site().evidence
    assert words in cluster.judge(noted).what
    assert cluster.doctor() == ["gpus_not_allocatable"]


@given(st.permutations(WHOLE), st.integers(0, 8), st.booleans())
def test_how_the_devices_are_spread_over_slices_does_not_matter(devices, cut, wrapped):
    devices = [{"name": each["name"], "basic": each} for each in devices] if wrapped else devices
    listed = [
        resource_slice(devices[:cut], 2, 2),
        resource_slice([device(0, [XID])]),
        resource_slice(devices[cut:], 2, 2),
    ]
    assert slices.shortfall(slices.pool(listed), host(), {}) == ""


def test_a_taint_without_effect_only_informs():
    assert DraNode([*WHOLE[:-1], device(7, [XID | {"effect": "None"}])]).site() is None


def test_slices_from_before_the_boot_do_not_count():
    noted = DraNode().noted()
    assert "Ready on this boot" in DraNode(pods=[validator(), plugin(at=BOOT - 60)]).judge(noted).what
    assert "runs no DRA kubelet plugin" in DraNode(pods=[], labels={}).judge(noted).what


def test_a_validator_that_waits_for_its_claim_is_on_no_node_yet():
    assert DraNode(pods=[plugin()]).site().code == "validator_stuck"
    assert DraNode([instance(minor, 0) for minor in range(8)], [plugin()]).site().code == "node_not_validated"


def test_mig_instances_must_return():
    noted = DraNode([instance(0, 0), instance(0, 1), *WHOLE[1:]]).noted()
    assert "0 of 2 mig.nvidia.com/1g.10gb" in DraNode().judge(noted).what


def test_without_the_right_the_plugin_and_the_validator_still_count():
    cluster = DraNode(None)
    found = cluster.site()
    assert (found.code, found.fatal, "may not list resourceslices" in found.evidence) == (
        "dra_not_checked",
        False,
        True,
    )
    assert cluster.judge(noted := cluster.noted()) == service.Awaited(unchecked=found)
    assert DraNode(None, [validator(), plugin(at=BOOT - 60)]).judge(noted).what


def test_a_taint_from_before_a_repair_restarts_the_plugin_once_and_one_after_a_reboot_does_not():
    tainted, noted = [*WHOLE[:-1], device(7, [XID])], replace(DraNode().noted(), since=BOOT)
    repaired = replace(noted, rebooted=False)
    for operation, created, restarts in ((repaired, BOOT - 9, 1), (repaired, BOOT + 9, 0), (noted, BOOT - 9, 0)):
        cluster = DraNode(tainted, [validator(), plugin(created=created)])
        assert (cluster.judge(operation).hopeless, len(cluster.deleted)) == (not restarts, restarts)
    assert "kubectl delete pod" in readiness.await_gpus(cluster, {"a": host()}, "ns", timeout=20)["a"].remedy
    service.revive(cluster, cluster.node)
    assert len(cluster.deleted) == 1


def placed(label, **spec):
    return merged(merged(operand(label), DAEMON), {"spec": {"nodeSelector": {DEPLOY + label: "true"}, **spec}})


def test_the_plugin_goes_only_after_every_claim():
    claim = [{"name": "gpu", "resourceClaimName": "c"}]
    ending = merged(placed("dra-validator", resourceClaims=claim), {"metadata": {"deletionTimestamp": timestamp()}})
    labels = LABELS | {f"{DEPLOY}dcgm-dra": "false"}
    cluster = DraNode(pods=[placed("dra-driver"), placed("job", resourceClaims=claim), ending], labels=labels)
    steps = []
    for _poll in range(4):
        left = dra_pods.withdraw(cluster, cluster.node)
        steps.append((len(left), *(cluster.node.labels[DEPLOY + each] for each in ("dra-validator", "dra-driver"))))
        del cluster.pods[-1:]
    assert steps == [(2, "false", "true"), (1, "false", "true"), (1, "false", "false"), (0, "false", "false")]
    dra_pods.restore(cluster, cluster.node)
    assert (cluster.node.labels, cluster.node.annotations) == (labels, {})


@pytest.mark.parametrize("theirs", [{}, {f"{DEPLOY}dcgm-dra": "false"}, {f"{DEPLOY}operands": "false"}])
def test_a_sick_node_is_readmitted_with_the_users_labels(theirs):
    cluster = DraNode(pods=[], labels=LABELS | theirs)
    sick = node_marks.Facts("a", None, fault="gpu_missing")
    for _run in range(2):
        cluster.patch("", node_marks.patch(cluster.node, "p", sick, claim=False) or {})
        dra_pods.keep_off(cluster, cluster.node)
        dra_pods.restore(cluster, cluster.node)
    assert (set(cluster.node.labels.values()), cluster.doctor()) == ({"false"}, ["gpus_not_allocatable"])
    cluster.patch("", node_marks.patch(cluster.node, "p", replace(sick, fault=None), claim=False))
    assert cluster.node.labels == LABELS | theirs


def test_dcgm_is_paused_under_its_dra_labels():
    cluster = DraNode(pods=[placed("dcgm-dra")])
    assert not dcgm_pods.pause(cluster, cluster.node)
    assert {name for name, value in cluster.node.labels.items() if value == "false"} == set(node_marks.DCGM_LABELS[2:])
    dcgm_pods.restore(cluster, cluster.node)
    assert cluster.node.labels == LABELS


POLICY, CLUSTER = ({"kind": kind, "metadata": {"name": "x"}} for kind in ("ClusterPolicy", "GPUCluster"))
ON, BESIDE = {"gpuCluster": {"deployCR": True}}, {"clusterPolicy": {"deployCR": True}}


@pytest.mark.parametrize(
    ("variable", "values", "policy", "cluster", "code"),
    [
        (True, {}, POLICY, None, "dra_switch_refused"),
        (None, ON, POLICY, None, "dra_switch_refused"),
        (False, {}, None, CLUSTER, "dra_switch_refused"),
        (None, BESIDE, None, CLUSTER, "dra_switch_refused"),
        (None, {}, POLICY, CLUSTER, "dra_switch_refused"),
        (False, ON, None, None, "invalid_setting"),
        (None, ON | BESIDE, None, None, "invalid_setting"),
    ],
)
def test_a_switch_in_place_and_a_contradiction_are_refused(variable, values, policy, cluster, code):
    with pytest.raises(Refusal, match=code):
        gpu_cluster.choose({"dra": variable, "values": values}, policy, cluster)


@pytest.mark.parametrize(
    ("server", "kubelet", "driver", "pods", "words"),
    [
        ("v1.34.1+k3s1", "v1.34.2", "580.1", [], "the API server runs v1.34.1"),
        ("v1.35.0", "v1.33.9", "580.1", [], "Node n1 runs v1.33.9"),
        ("v1.34.2", "v1.34.2", "3:570.1-1.el9", [], "a has 3:570.1"),
        ("v1.34.2", "v1.34.2", "580.1", [separate()], "already hands out GPUs"),
    ],
)
def test_a_new_gpu_cluster_has_preconditions(server, kubelet, driver, pods, words):
    class Api:
        def get(self, path):
            return {"gitVersion": server}

        def items(self, path):
            return [{"metadata": {"name": "d", "namespace": "ns"}, "spec": {"template": each}} for each in pods]

    node = Node({"metadata": {"name": "n1"}, "status": {"nodeInfo": {"kubeletVersion": kubelet}}})
    with pytest.raises(Refusal, match=words):
        gpu_cluster.refuse_unfit_cluster(Api(), [node], {"a": driver})
