"""The Operator's values against the real charts, and the stand-in chart against the real Operator."""

import json

import pytest
import yaml
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.nodes import Node
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator import readiness, support, values
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator.chart import Contents
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings.variables import VARIABLES
from builders import T4, boot_id, gpus, observation
from lab import tools
from lab.guest.operator import controller
from lab.shell import LAB, run


def options(**given):
    return {name.removeprefix("gpu_operator_"): variable.default for name, variable in VARIABLES.items()} | given


@pytest.fixture(scope="module", params=["stand-in", "v26.3.3", "v26.7.0"])
def chart(request):
    if request.param == "stand-in":
        return Contents.of(str(LAB / "chart"))
    folder = request.getfixturevalue("shared_data") / "gpu-operator" / request.param
    defaults, crd = (
        yaml.load((folder / name).read_text(), yaml.CSafeLoader) for name in ("values.yaml", "clusterpolicy-crd.yaml")
    )
    return Contents(defaults, [crd])


def check(chart, **given):
    desired = values.desired(options(**given), chart.defaults)
    values.check(desired, chart.shape(), "v")
    return desired


def test_the_charts_own_defaults_and_every_plain_variable_pass(chart):
    check(
        chart, values=values.merged(chart.defaults, values.REQUIRED) | {"global": {"cattle": {"systemProjectId": "p"}}}
    )
    desired = check(
        chart,
        time_slicing_replicas=4,
        mig_strategy="mixed",
        dcgm_exporter=False,
        registry="r.example.com/nv",
        image_pull_secret="pull",
    )
    config = desired["devicePlugin"]["config"]
    assert yaml.safe_load(config["data"][config["default"]])["sharing"]["timeSlicing"]["resources"][0]["replicas"] == 4
    assert desired["operator"] == {"repository": "r.example.com/nv/nvidia", "imagePullSecrets": ["pull"]}
    assert "nvcr.io" not in json.dumps(values.merged(chart.defaults, desired))


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"driver": {"enable": False}}, r"did you mean `driver\.enabled`"),
        ({"deviceplugin": {}}, "did you mean `devicePlugin`"),
        ({"driver.enabled": False}, "there is no value"),
        ({"dcgmExporter": {"enabled": "false"}}, "without quotes"),
        ({"toolkit": {"enabled": True}}, r"overrides toolkit\.enabled"),
        ({"driver": {"enabled": 0}}, r"overrides driver\.enabled"),
        ({"driver": None}, r"overrides driver\.enabled"),
    ],
)
def test_mistakes(chart, wrong, words):
    with pytest.raises(Refusal, match=words):
        check(chart, values=wrong)


def test_what_only_the_real_schema_knows(chart):
    if len(chart.defaults) < 20:
        pytest.skip("the stand-in has no schema")
    check(chart, values={"daemonsets": {"labels": {"team": "ml"}}, "validator": {"driver": {"env": []}}})
    with pytest.raises(Refusal, match="one of none, single, mixed"):
        check(chart, values={"mig": {"strategy": "Mixed"}})


@pytest.mark.parametrize(
    ("change", "disturbs"),
    [
        ({"operator": {"repository": "r"}}, False),
        ({"dcgmExporter": {"enabled": False}}, True),
        ({"mig": {"strategy": "mixed"}}, True),
    ],
)
def test_which_changes_wait_for_jobs(change, disturbs):
    assert values.disturbs_jobs(values.REQUIRED, values.merged(values.REQUIRED, change)) == disturbs


def test_the_support_matrix():
    node = Node(
        {"status": {"nodeInfo": {"kubeletVersion": "v1.32.1", "containerRuntimeVersion": "containerd://1.7.24"}}}
    )
    members = [(observation().system, node)]
    assert support.warnings("v26.3.3", members) == support.warnings("v99.1.0", members) == []
    (warning,) = support.warnings("v26.7.0", members)
    assert ("Kubernetes 1.32, containerd 1.7" in warning.evidence, warning.fatal) == (True, False)


def test_the_stand_in_has_the_real_operators_daemon_sets(shared_data):
    rendered = run(tools.kubernetes_programs() / "helm", "template", LAB / "chart", "--set=nfd.enabled=false").stdout
    found = [
        {
            "name": each["metadata"]["name"],
            "podLabels": {"app": pod["metadata"]["labels"]["app"]},  # The summary has no other.
            **{key: pod["spec"][key] for key in ("nodeSelector", "runtimeClassName")},
            **{key: [container["name"] for container in pod["spec"][key]] for key in ("initContainers", "containers")},
        }
        for each in yaml.safe_load_all(rendered)
        if each["kind"] == "DaemonSet" and (pod := each["spec"]["template"])
    ]
    assert sorted(found, key=lambda each: each["name"]) == json.loads(
        (shared_data / "gpu-operator/observed/daemonsets.json").read_text()
    )


def test_the_stand_in_labels_and_reports_as_the_real_operator_does(shared_data, monkeypatch):
    def observed(name):
        return json.loads((shared_data / f"gpu-operator/observed/{name}.json").read_text())

    def essence(status):
        return status["state"], [(each["type"], each["status"], each["reason"]) for each in status["conditions"]]

    monkeypatch.setenv("NAMESPACE", "gpu-operator")
    labels = observed("node-labels")
    assert controller.label_changes({controller.NFD_LABEL: "true"}) == {
        key: labels[key] for key in labels if key.startswith("nvidia")
    }
    for name, nodes, ready in (
        ("no-nfd-labels", [], 0),
        ("operands-not-ready", [labels], 0),
        ("reconciled", [labels], 1),
    ):
        daemon_sets = [{"status": {"numberReady": ready, "desiredNumberScheduled": 1}}]
        status = controller.status([{"metadata": {"labels": each}} for each in nodes], daemon_sets)
        assert essence(status) == essence(observed(f"status-{name}"))


class StalledCluster:
    """A Ready node whose validator fails its second stage."""

    def items(self, path, **query):
        if path.endswith("nodes"):
            status = {
                "nodeInfo": {"systemUUID": "uuid", "bootID": boot_id(1)},
                "conditions": [{"type": "Ready", "status": "True"}],
            }
            return [{"metadata": {"name": "n1"}, "status": status}]
        stages = [
            {"name": "driver-validation", "ready": True},
            {
                "name": "toolkit-validation",
                "ready": False,
                "restartCount": 3,
                "state": {"waiting": {"reason": "CrashLoopBackOff"}},
            },
        ]
        metadata = {
            "name": "nvidia-operator-validator-x",
            "namespace": "ns",
            "creationTimestamp": "2026-01-01T00:00:00Z",
        }
        return [{"metadata": metadata, "spec": {}, "status": {"initContainerStatuses": stages}}]

    def log(self, pod_path, container):
        return f"starting\n{container} cannot find nvidia-smi\n"


def test_a_timeout_names_the_node_the_stage_and_its_last_words():
    found = readiness.await_gpus(StalledCluster(), {"gpu-01": observation(gpus(T4, T4))}, "ns", timeout=0)
    assert found["gpu-01"].evidence == (
        "Node n1 offers 0 of 2 GPUs; ns/nvidia-operator-validator-x is at toolkit-validation (CrashLoopBackOff), "
        'and logged "toolkit-validation cannot find nvidia-smi".'
    )
