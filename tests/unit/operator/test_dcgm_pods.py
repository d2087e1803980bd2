import pytest
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.api import Conflict
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.nodes import Node
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator import dcgm_pods, node_marks
from model.api import merged

ENGINE, EXPORTER = node_marks.DCGM_LABELS[:2]


class Cluster:
    """Has only what examples/rbac.yml allows: getting and patching a Node, and listing pods."""

    def __init__(self, labels):
        self.raw = {"metadata": {"name": "gpu-1", "resourceVersion": "1", "labels": labels}}
        self.pods, self.patches, self.meanwhile = [], 0, None

    @property
    def node(self):
        return Node(self.raw)

    def write(self, change):
        self.raw = merged(merged(self.raw, change), {"metadata": {"resourceVersion": f"{self.node.version}1"}})

    def get(self, path):
        assert path == "/api/v1/nodes/gpu-1"
        return self.raw

    def items(self, path, **query):
        assert (path, "spec.nodeName=gpu-1," in query["fieldSelector"]) == ("/api/v1/pods", True)
        return self.pods

    def patch(self, _path, change):
        if self.meanwhile:
            self.write({"metadata": {"labels": self.meanwhile}})
            self.meanwhile = None
        if change["metadata"].get("resourceVersion", self.node.version) != self.node.version:
            raise Conflict("the server", 409, "modified")
        self.patches += 1
        self.write(change)


@pytest.mark.parametrize("engine", [{}, {ENGINE: "true"}, {ENGINE: "false"}, {ENGINE: "by-hand"}])
def test_a_later_run_restores_the_labels_however_often_they_were_paused(engine):
    cluster = Cluster(labels := {EXPORTER: "true", **engine})
    stale = cluster.node
    for _poll in range(2):
        dcgm_pods.pause(cluster, stale)
    assert ("true" in cluster.node.labels.values(), cluster.patches) == (False, 1)
    for _poll in range(2):
        dcgm_pods.restore(cluster, stale)
    assert (cluster.node.labels, cluster.node.annotations, cluster.patches) == (labels, {}, 2)


def test_a_node_without_the_operator_is_not_written_to():
    cluster = Cluster({})
    assert (dcgm_pods.pause(cluster, cluster.node), cluster.patches) == (True, 0)


def test_a_pod_that_is_ending_is_not_gone():
    cluster = Cluster({EXPORTER: "true"})
    exporter = {"metadata": {"deletionTimestamp": "now"}, "spec": {"nodeSelector": {EXPORTER: "true"}}}
    cluster.pods = [{"spec": {}}, {"spec": {"nodeSelector": {node_marks.PLUGIN_LABEL: "true"}}}, exporter]
    assert not dcgm_pods.pause(cluster, cluster.node)
    cluster.pods.pop()
    assert dcgm_pods.pause(cluster, cluster.node)


def test_what_others_write_meanwhile_stays():
    cluster = Cluster({ENGINE: "true", EXPORTER: "true"})
    cluster.meanwhile = {ENGINE: "false"}
    dcgm_pods.pause(cluster, cluster.node)
    cluster.meanwhile = {EXPORTER: None}
    dcgm_pods.restore(cluster, cluster.node)
    assert cluster.node.labels == {ENGINE: "false"}


def test_a_pause_is_not_saved_as_the_users_when_the_operator_is_kept_off():
    cluster = Cluster({ENGINE: "false", EXPORTER: "true"})
    dcgm_pods.pause(cluster, cluster.node)
    cluster.write(node_marks.patch(cluster.node, "gpu", node_marks.Facts("host", None, fault="dcgm_failed"), False))
    assert cluster.node.note(node_marks.KEPT_OFF)["labels"] == {ENGINE: "false"}


def test_uninstalling_ends_a_pause():
    cluster = Cluster({EXPORTER: "true"})
    dcgm_pods.pause(cluster, cluster.node)
    cluster.write(node_marks.removal(cluster.node, "gpu", keep_operator_off=False))
    assert (cluster.node.labels, cluster.node.annotations) == ({EXPORTER: "true"}, {})
