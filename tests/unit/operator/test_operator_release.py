"""What the Operator's release leaves alone, and when a change of it waits."""

import json

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.health.assess import Gpu, Health
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster import helm
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.api import ApiError
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.nodes import Node
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator import (
    deferral,
    edits,
    hand_made_mig,
    neighbours,
    ownership,
    pod_security,
    values,
)
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator.release import Plan
from hypothesis import given
from hypothesis import strategies as st

MANAGER, LAYOUT = "nvidia.com/gpu.deploy.mig-manager", "nvidia.com/mig.config"
PARTITIONED = Health(True, gpus=[Gpu("a", mig_mode="Disabled"), Gpu("b", mig_mode="Enabled")])


class Api:
    """Answers each read with the same object, and each list with the same items."""

    def __init__(self, found=None, items=(), denial=""):
        self.found, self.listed, self.denial = found, items, denial

    def get(self, path):
        return self.found

    def items(self, path):
        return iter(self.listed)

    def create(self, path, new):
        assert path.endswith("?dryRun=All")
        if self.denial:
            raise ApiError("server", 403, self.denial)


def node(labels=None, annotations=None, name="n1"):
    return Node({"metadata": {"name": name, "labels": labels or {}, "annotations": annotations or {}}})


@pytest.mark.parametrize(
    "change",
    [
        {"clusterPolicy": {"deployCR": False}},
        {"node-feature-discovery": {"worker": {"tolerations": []}}},
        {"hostPaths": {"rootFS": "/host"}},
        {"extraObjects": [{"kind": "ConfigMap"}]},
        {"devicePlugin": {"config": {"data": {"version": "sharing: {}"}}}},
        {"validator": None},
        {"ofALaterChart": {"mode": "x"}},
    ],
)
def test_only_what_is_known_to_be_harmless_changes_under_jobs(change):
    assert values.disturbs_jobs(values.REQUIRED, values.merged(values.REQUIRED, change))


@pytest.mark.parametrize("config", ["sharing:\n  mps:\n    resources: []", json.dumps({"sharing": {"mps": {}}})])
def test_inline_mps_is_found_in_yaml_and_json(config):
    same = {"devicePlugin": {"config": {"data": {"any": config}}}}
    assert values.disturbs_jobs(same, same)


def test_an_upgrade_waits_for_mps_only_where_there_are_jobs():
    plan, nodes = Plan("", "", "", values_in_effect=[{}]), [node({deferral.MPS: "true"}), node(name="n2")]
    assert "MPS daemon" in deferral.reason(plan, nodes, {"n1"}, []).evidence
    assert deferral.reason(plan, nodes, {"n2"}, []) is None


def test_a_change_is_compared_with_every_revision_in_effect():
    mixed = {"mig": {"strategy": "mixed"}}
    plan = Plan("", "", "", values=mixed, values_in_effect=[{}, mixed])
    assert "mig.strategy" in deferral.reason(plan, [], {"n1"}, []).evidence
    assert deferral.reason(plan, [], set(), []) is None


def test_a_manifest_is_read_as_helm_writes_it():
    assert helm._objects("---\n# Source: empty.yaml\n---\nmatchType: =\n") == [{"matchType": "="}]


def policy(spec, **metadata):
    return {"kind": "ClusterPolicy", "metadata": {"name": "cluster-policy", **metadata}, "spec": spec}


def merge_patch(target, patch):
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    base = target if isinstance(target, dict) else {}
    patched = base | {name: merge_patch(base.get(name), value) for name, value in patch.items()}
    return {name: value for name, value in patched.items() if value is not None}


def two_way(old, new):
    """What Helm sends for a custom resource."""
    both = {name for name in new if isinstance(new[name], dict) and name in old}
    changed = {name: two_way(old[name], new[name]) if name in both else new[name] for name in new}
    return dict.fromkeys(old.keys() - new.keys()) | {name: changed[name] for name in new if old.get(name) != new[name]}


def foresee(old, edit, new):
    owned = values.nested({tuple(f"f:{each}" for each in path): {} for path, _value in values.leaves({"spec": edit})})
    live = policy(merge_patch(old, edit), managedFields=[{"manager": "kubectl-patch", "fieldsV1": owned}])
    return live["spec"], edits.foresee(Api(live), "ns", [[policy(old)]], [policy(new)])


SPECS = st.dictionaries(st.sampled_from("ab"), st.dictionaries(st.sampled_from("xy"), st.integers(1, 3), min_size=1))


@given(SPECS, SPECS, SPECS)
def test_each_edit_that_helm_would_lose_is_named_and_comes_back_after_a_rollback(old, edit, new):
    live, found = foresee(old, edit, new)
    upgraded = merge_patch(live, two_way(old, new))
    edited = {path: value for path, value in values.leaves(edit) if values.at(old, path) != value}
    lost = {path for path, value in edited.items() if values.at(upgraded, path) != value}
    assert {each.path[1:] for each in found.replaced} == lost
    rolled_back = {"spec": merge_patch(upgraded, two_way(new, old))}
    for _address, patch in found.restore:
        rolled_back = merge_patch(rolled_back, patch)
    assert dict(values.leaves(rolled_back["spec"])) == dict(values.leaves(live))


def test_an_adopted_release_may_not_turn_its_driver_on():
    on, off = ({"driver": {"enabled": each}} for each in (True, False))
    ownership.refuse_own_driver([policy(on)], foresee(on, off, on)[1])
    with pytest.raises(Refusal, match=r"would turn on driver\.enabled"):
        ownership.refuse_own_driver([policy(on)], foresee(off, {}, on)[1])


def test_a_driver_object_counts_on_the_nodes_that_it_selects():
    cluster = Api(items=[{"metadata": {"name": "a100"}, "spec": {"nodeSelector": {"pool": "a"}}}])
    spec = {"driver": {"enabled": False, "useNvidiaDriverCRD": True}, "toolkit": {"enabled": False}}
    spared = [node({"pool": "b"}), node({"pool": "a", "nvidia.com/gpu.deploy.driver": "false"})]
    assert ownership.other_manager(cluster, policy(spec), True, spared) == ""
    with pytest.raises(Refusal, match="NVIDIADriver a100"):
        ownership.other_manager(cluster, policy(spec), True, [node({"pool": "a"})])


def daemon_set(image, owner="", **container):
    pod = {"metadata": {}, "spec": {"containers": [{"name": "main", "image": image, **container}]}}
    metadata = {"namespace": "theirs", "name": "x", "ownerReferences": [{"kind": owner}] if owner else []}
    return {"metadata": metadata, "spec": {"template": pod}}


PLUGIN = "mirror.example.com:5000/nvidia/k8s-device-plugin:v0.20.0"


@pytest.mark.parametrize(
    ("theirs", "left_out"),
    [
        (daemon_set(PLUGIN), ["devicePlugin"]),
        (daemon_set("renamed@sha256:0", command=["/usr/bin/nvidia-device-plugin"]), ["devicePlugin"]),
        (daemon_set("dra", command=["bash", "-c"], args=["set -e\nexec gpu-kubelet-plugin -v 4"]), ["devicePlugin"]),
        (daemon_set(PLUGIN, command=["gpu-feature-discovery"]), ["gfd"]),
        (daemon_set("nfd/node-feature-discovery:v0.19.0", command=["nfd-worker"]), ["nfd"]),
        (daemon_set("nfd/node-feature-discovery:v0.19.0", command=["nfd-topology-updater"]), []),
        (daemon_set(PLUGIN, command=["mps-control-daemon"]), []),
        (daemon_set("rocm/k8s-device-plugin"), []),
        (daemon_set(PLUGIN, owner="ClusterPolicy"), []),
    ],
)
def test_a_first_install_leaves_out_what_already_runs(theirs, left_out):
    chosen, findings = neighbours.make_room(Api(items=[theirs]), None, {})
    assert [part for part in neighbours.PARTS if values.at(chosen, (part, "enabled")) is False] == left_out
    assert len(findings) == len(left_out)
    assert neighbours.choices(chosen, {}) == chosen


def test_the_users_values_have_the_last_word_and_are_no_choice_of_ours():
    cluster, on, off = Api(items=[daemon_set(PLUGIN)]), *({"devicePlugin": {"enabled": each}} for each in (True, False))
    chosen, (warning,) = neighbours.make_room(cluster, None, on)
    assert (chosen, "ask for too" in warning.evidence) == (on, True)
    assert neighbours.choices(neighbours.make_room(cluster, None, {})[0], on) == {}
    assert neighbours.choices(off, {}) == neighbours.choices(values.REQUIRED, {}) == {}
    assert neighbours.make_room(cluster, off, {})[0]["devicePlugin"] == off["devicePlugin"]


def namespace(level=""):
    return {"metadata": {"labels": {pod_security.ENFORCE: level} if level else {}}}


def test_only_a_new_or_empty_namespace_is_opened_to_privileged_pods():
    denial = 'pods "x" is forbidden: violates PodSecurity "baseline:latest": privileged'
    assert pod_security.plan(Api(), "ns", first_install=True)
    assert pod_security.plan(Api(namespace(), denial=denial), "ns", first_install=True)
    assert not pod_security.plan(Api(namespace(), ["a pod"]), "ns", first_install=True)
    assert not pod_security.plan(Api(namespace(), ["a pod"], "exceeded quota"), "ns", first_install=True)
    for cluster in (Api(namespace(), ["a pod"], denial), Api(namespace("baseline"), denial=denial)):
        with pytest.raises(Refusal, match="operator_pods_forbidden"):
            pod_security.plan(cluster, "ns", first_install=True)


@pytest.mark.parametrize(
    ("labels", "kept_off"),
    [
        ({}, True),
        ({LAYOUT: "all-disabled", MANAGER: "true"}, True),
        ({LAYOUT: "all-1g.10gb", MANAGER: "true"}, False),
        ({LAYOUT: "all-disabled", f"{LAYOUT}.state": "pending", MANAGER: "true"}, False),
        ({MANAGER: "false"}, False),
        ({"nvidia.com/gpu.deploy.operands": "false"}, False),
    ],
)
def test_the_mig_manager_is_kept_off_a_node_that_was_partitioned_by_hand(labels, kept_off):
    for busy in (True, False):
        patch = hand_made_mig.patch(node(labels), PARTITIONED, "", busy)
        assert (patch and patch["metadata"]["labels"]) == ({MANAGER: "false"} if kept_off else None)
    assert hand_made_mig.patch(node(labels), Health(True, gpus=PARTITIONED.gpus[:1]), "", busy=False) is None


def test_the_mig_manager_returns_once_a_layout_is_asked_for_and_the_node_is_idle():
    note = hand_made_mig.patch(node(), PARTITIONED, "", busy=False)["metadata"]["annotations"]

    def returns(layout, desired="", busy=False):
        return hand_made_mig.patch(node({MANAGER: "false", LAYOUT: layout}, note), PARTITIONED, desired, busy)

    assert returns("all-1g.10gb")["metadata"]["labels"] == {MANAGER: None}
    assert returns("all-disabled", desired="all-disabled")
    assert not any([returns("all-disabled"), returns("all-disabled", "all-1g.10gb"), returns("all-1g.10gb", busy=True)])


def test_an_upgrade_waits_while_it_would_undo_mig():
    assert hand_made_mig.is_undone_by_restart(node({LAYOUT: "all-disabled", MANAGER: "true"}), PARTITIONED)
    assert not hand_made_mig.is_undone_by_restart(node({LAYOUT: "all-disabled", MANAGER: "false"}), PARTITIONED)
    assert f"{MANAGER}=false" in deferral.reason(Plan("", "", ""), [], set(), ["n1"]).remedy
