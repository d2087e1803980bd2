import pytest
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster import pods

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
TOLERATES_ALL = [{"operator": "Exists"}]


def pod(owner="", limits=None, annotations=None, group="apps/v1", **spec):
    owners = [{"apiVersion": group, "kind": owner, "uid": "o", "controller": True}] if owner else []
    metadata = {"uid": "u", "ownerReferences": owners, "annotations": annotations or {}}
    return {"metadata": metadata, "spec": {"containers": [{"resources": {"limits": limits or {}}}], **spec}}


@pytest.mark.parametrize(
    ("one", "holding", "alone", "kind"),
    [
        (pod("DaemonSet", {"nvidia.com/gpu": "1"}), ["u"], False, "staying"),
        (pod(annotations={"kubernetes.io/config.mirror": "hash"}), [], False, "staying"),
        (pod("ClusterPolicy", group="nvidia.com/v1"), ["u"], False, "staying"),
        (pod("GPUCluster", group="nvidia.com/v1alpha1"), [], False, "staying"),
        (pod("ClusterPolicy", group="kyverno.io/v1"), [], False, "jobs"),
        (pod("InstanceManager", group="longhorn.io/v1beta2"), [], False, "evictable"),
        (pod("InstanceManager", group="longhorn.io/v1beta2"), [], True, "staying"),
        (pod("InstanceManager", group="example.com/v1"), [], False, "jobs"),
        (pod("ReplicaSet"), [], False, "evictable"),
        (pod("ReplicaSet", volumes=[{"name": "tmp", "emptyDir": {}}]), [], False, "evictable"),
        (pod("ReplicaSet", annotations={SAFE_TO_EVICT: "true"}), [], False, "evictable"),
        (pod("ReplicaSet", annotations={SAFE_TO_EVICT: "false"}), [], False, "jobs"),
        (pod("ReplicaSet", annotations={"karpenter.sh/do-not-disrupt": "true"}), [], False, "jobs"),
        (pod("ReplicaSet"), [], True, "staying"),
        (pod("ReplicaSet"), ["u"], False, "jobs"),
        (pod("ReplicaSet", {"nvidia.com/mig-1g.10gb": "1"}), [], False, "jobs"),
        (pod("ReplicaSet", {"volcano.sh/vgpu-number": "1"}), [], False, "jobs"),
        (pod("ReplicaSet", {"nvidia.com/gpu": "0", "cpu": "1"}), [], False, "evictable"),
        (pod("ReplicaSet", annotations={"gpu-fraction": "0.5"}), [], False, "jobs"),
        (pod("ReplicaSet", resourceClaims=[{"name": "gpu"}]), [], False, "jobs"),
        (pod("StatefulSet"), [], False, "jobs"),
        (pod("Job", group="batch/v1", tolerations=TOLERATES_ALL), [], False, "jobs"),
        (pod(), [], True, "jobs"),
    ],
)
def test_what_counts_as_a_job(one, holding, alone, kind):
    assert pods.sort([one], [], holding, alone) == pods.Tenants(**{kind: [one]})


@pytest.mark.parametrize(
    ("one", "evicted", "is_successor"),
    [
        (pod("ReplicaSet"), {"earlier": "o"}, True),
        (pod("ReplicaSet"), {"u": "o"}, False),
        (pod("ReplicaSet"), {"earlier": "other"}, False),
        (pod(), {"earlier": ""}, False),
    ],
)
def test_a_successor_is_a_new_pod_of_an_evicted_pods_controller(one, evicted, is_successor):
    assert pods.is_successor(one, evicted) == is_successor
