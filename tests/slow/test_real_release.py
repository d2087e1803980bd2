"""The Operator's step with NVIDIA's real chart, Helm and API server, on a cluster that has things of its own.

There is no kubelet: a thread reports the pods ready, and the chart's hook, which would be a pod, is off.
"""

import json
import os
import subprocess
import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest
import yaml
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import serial
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.health.assess import Gpu, Health
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster import api, credentials, helm
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.nodes import Node
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator import release, values
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator.tasks import install
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator.tasks.install import Deployment
from ansible_collections.baremetal.gpu.plugins.plugin_utils.run.context import Context
from ansible_collections.baremetal.gpu.plugins.plugin_utils.run.state import HostState
from builders import observation
from lab.cluster import Cluster
from lab.shell import LabError, wait_for

CHART = os.environ.get("LAB_CHART")
pytestmark = pytest.mark.skipif(not CHART, reason="LAB_CHART does not name the real chart")

OURS = ("gpu-operator", "--namespace=gpu-operator")
NO_HOOK = {"operator": {"upgradeCRD": False}}
HARMLESS = {"dcgmExporter": {"env": [{"name": "DCGM_EXPORTER_INTERVAL", "value": "5000"}]}}
ENFORCE = "pod-security.kubernetes.io/enforce"
COMPUTE_DOMAINS = "computedomains.resource.nvidia.com"


class Site:
    def __init__(self, cluster):
        self.cluster = cluster
        self.api = self.context().cluster

    def context(self, chart_values=None, **variables):
        variables |= self.cluster.variables() | {
            "gpu_operator_chart": os.path.abspath(CHART),
            "gpu_operator_values": values.merged(NO_HOOK, chart_values or {}),
        }
        variables.setdefault("gpu_operator_timeout", 90)
        play = SimpleNamespace(templar=Templar(DataLoader()), path="site", check_mode=False, process_id=os.getpid())
        return Context(None, variables, play)

    def run(self, chart_values=None, **variables):
        result = Deployment(self.context(chart_values, **variables), self.api, {}).run()
        return result["changed"], " ".join(f"{each['code']}: {each['evidence']}" for each in result["findings"])

    def preflight(self, chart_values=None, nodes=(), **variables):
        options = self.context(chart_values, **variables).settings.of("gpu_operator")
        with helm.for_cluster(self.api) as program:
            return release.plan(self.api, program, options, nodes)

    def by_hand(self, chart_values, *options):
        """Install or upgrade as its user would, which with Helm 4 is by server-side apply."""
        path = self.cluster.lab.folder / "values.json"
        path.write_text(json.dumps(values.merged(values.merged(values.REQUIRED, NO_HOOK), chart_values)))
        self.cluster.helm("upgrade", "--install", *OURS, CHART, "--create-namespace", f"--values={path}", *options)

    @property
    def spec(self):
        return self.api.get(f"{release.POLICIES}/cluster-policy")["spec"]

    def edit(self, spec):
        self.cluster.kubectl(
            "patch", "clusterpolicy", "cluster-policy", "--type=merge", "-p", json.dumps({"spec": spec})
        )

    def start_job(self, **node_labels):
        self.api.create("/api/v1/nodes", {"metadata": {"name": "n1", "labels": node_labels}})
        self.cluster.start_pod("job", "sleep inf", gpus=1, nodeName="n1")

    def end_job(self):
        self.api.delete("/api/v1/namespaces/default/pods/job", {"gracePeriodSeconds": 0})
        self.api.delete("/api/v1/nodes/n1")

    def add_daemon_set(self, name, **container):
        pod = {"metadata": {"labels": {"id": name}}, "spec": {"containers": [{"name": "main", **container}]}}
        spec = {"selector": {"matchLabels": {"id": name}}, "template": pod}
        self.api.create("/apis/apps/v1/namespaces/default/daemonsets", {"metadata": {"name": name}, "spec": spec})

    def report_pods_ready(self, done):
        while not done.wait(1):
            for pod in self.api.items("/api/v1/namespaces/gpu-operator/pods"):
                if pod["status"]["phase"] == "Pending" and ".invalid" not in pod["spec"]["containers"][0]["image"]:
                    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
                    with suppress(Refusal):
                        path = f"/api/v1/namespaces/gpu-operator/pods/{pod['metadata']['name']}/status"
                        self.api.patch(path, {"status": status})


@pytest.fixture(scope="module")
def cluster(lab):
    return Cluster(lab)


@pytest.fixture
def site(cluster, monkeypatch):
    monkeypatch.setenv("PATH", cluster.path)
    site, done = Site(cluster), threading.Event()
    kubelet = threading.Thread(target=site.report_pods_ready, args=[done])
    kubelet.start()
    yield site
    done.set()
    kubelet.join()
    site.end_job()
    site.api.delete(f"{api.CRDS}/{COMPUTE_DOMAINS}")
    cluster.helm("uninstall", *OURS, "--no-hooks", "--ignore-not-found")
    site.api.delete("/apis/apps/v1/namespaces/default/daemonsets")
    if site.api.get("/api/v1/namespaces/gpu-operator"):
        site.api.patch("/api/v1/namespaces/gpu-operator", {"metadata": {"labels": {ENFORCE: "privileged"}}})


def test_a_first_install_fits_in_and_keeps_its_choices(site, cluster):
    site.add_daemon_set("labels", image="registry.k8s.io/nfd/node-feature-discovery:v0.17.0", command=["nfd-worker"])
    site.add_daemon_set("gpus", image="nvcr.io/nvidia/k8s-device-plugin:v0.17.0")
    version = {"name": "v9", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    names = {"kind": "ComputeDomain", "plural": "computedomains"}
    theirs = {"group": "resource.nvidia.com", "scope": "Namespaced", "names": names, "versions": [version]}
    site.api.create(api.CRDS, {"metadata": {"name": COMPUTE_DOMAINS}, "spec": theirs})
    with pytest.raises(Refusal, match="GPU sharing is set"):
        site.preflight(gpu_operator_time_slicing_replicas=2)

    changed, findings = site.run()
    assert (changed, "default/labels" in findings, "default/gpus" in findings) == (True, True, True)
    assert cluster.get("namespace", "gpu-operator")["metadata"]["labels"][ENFORCE] == "privileged"
    site.api.delete("/apis/apps/v1/namespaces/default/daemonsets")
    assert site.run() == (False, "")
    assert site.run(HARMLESS) == (True, "")
    assert (site.spec["devicePlugin"]["enabled"], site.spec["migManager"]["config"]["default"]) == (False, "")
    assert cluster.get("daemonsets", "--namespace=gpu-operator")["items"] == []
    assert site.api.get(f"{api.CRDS}/{COMPUTE_DOMAINS}")["spec"]["versions"] == [version]


def test_an_edit_outlasts_an_upgrade_and_a_rollback(site):
    site.by_hand({}, f"--labels={helm.OWNERSHIP}")
    assert site.run() == (False, "")
    site.edit({"mig": {"strategy": "mixed"}, "devicePlugin": {"version": "v0.0.1"}})
    site.start_job()
    changed, findings = site.run(HARMLESS)
    assert (changed, "spec.mig.strategy of ClusterPolicy cluster-policy (set by kubectl-patch)" in findings) == (
        True,
        True,
    )
    assert (site.spec["mig"]["strategy"], site.spec["dcgmExporter"]["env"]) == (
        "mixed",
        HARMLESS["dcgmExporter"]["env"],
    )

    newer = {"devicePlugin": {"version": "v0.0.2"}}
    changed, findings = site.run(newer)
    assert (changed, "it would replace spec.devicePlugin.version" in findings) == (False, True)
    site.end_job()
    before = site.spec
    with pytest.raises(Refusal, match="The release is back at"):
        site.run(newer | {"operator": {"repository": "registry.invalid"}}, gpu_operator_timeout=5)
    assert site.spec == before
    assert "replaces spec.devicePlugin.version" in site.run(newer)[1]
    assert (site.spec["mig"]["strategy"], site.spec["devicePlugin"]["version"]) == ("mixed", "v0.0.2")


def test_an_edited_sharing_config_is_not_reset_under_jobs(site, cluster):
    site.run(gpu_operator_time_slicing_replicas=2)
    edit = json.dumps({"data": {"replicas-2": "version: v1"}})
    cluster.kubectl("patch", "configmap", "time-slicing", "--namespace=gpu-operator", "-p", edit)
    site.start_job()
    changed, findings = site.run(HARMLESS, gpu_operator_time_slicing_replicas=2)
    assert (changed, "data.replicas-2 of ConfigMap time-slicing" in findings) == (False, True)


def test_mps_from_a_config_map_of_the_users_waits_for_its_jobs(site):
    own = {"devicePlugin": {"config": {"name": "sharing", "default": "any"}}}
    site.run(own)
    site.start_job(**{"nvidia.com/mps.capable": "true"})
    changed, findings = site.run(values.merged(own, {"devicePlugin": {"version": "v0.0.2"}}))
    assert (changed, "MPS daemon that serves the GPU jobs on n1" in findings) == (False, True)


def test_a_release_that_failed_is_guarded_and_then_mended(site, cluster):
    site.by_hand({}, f"--labels={helm.OWNERSHIP}")
    broken = {"mig": {"strategy": "mixed"}, "operator": {"repository": "registry.invalid"}}
    with pytest.raises(LabError):
        site.by_hand(broken, "--wait", "--timeout=3s")
    assert site.spec["mig"]["strategy"] == "mixed"
    site.start_job()
    for chart_values in ({}, broken):
        changed, findings = site.run(chart_values, gpu_operator_timeout=5)
        assert (changed, "could disturb the GPU jobs on n1 (mig.strategy)" in findings) == (False, True)
    site.end_job()
    assert "limited to some hosts" in site.run(ansible_limit="gpu-01")[1]
    assert site.run() == (True, "")
    assert (site.spec["mig"]["strategy"], site.run()) == ("single", (False, ""))


def test_an_upgrade_that_was_killed_is_guarded_too(site, cluster):
    site.run()
    hook_on = ["--reuse-values", "--set=operator.upgradeCRD=true", "--set=mig.strategy=mixed", "--server-side=false"]
    command = ["helm", f"--kubeconfig={cluster.kubeconfig}", "upgrade", *OURS, CHART, *hook_on]
    with subprocess.Popen(command) as killed:
        try:
            wait_for("the hook", lambda: cluster.get("jobs", "--namespace=gpu-operator")["items"], 60)
        finally:
            killed.kill()
    site.start_job()
    assert "mig.strategy" in site.run({"mig": {"strategy": "mixed"}})[1]
    site.end_job()
    with pytest.raises(Refusal, match="If no other run is at work"):
        site.run()


def test_pod_security_is_named_in_preflight(site, cluster):
    site.by_hand({})
    cluster.kubectl("label", "--overwrite", "namespace", "gpu-operator", f"{ENFORCE}=baseline")
    new_node = Node({"metadata": {"name": "n1"}, "status": {}})
    with pytest.raises(Refusal, match=r"(?s)operator_pods_forbidden.*baseline.*kubectl label"):
        site.preflight(nodes=[new_node])
    cluster.kubectl("label", "namespace", "gpu-operator", f"{ENFORCE}-")
    assert site.preflight(nodes=[new_node]).chart is None
    assert "dry-run" not in cluster.kubectl("get", "pods", "--namespace=gpu-operator")


def test_helm_logs_in_with_a_token_that_is_in_no_file(site, cluster, tmp_path):
    token = json.loads(cluster.kubeconfig.read_text())["users"][0]["user"]["token"]
    given = {"K8S_AUTH_HOST": cluster.server, "K8S_AUTH_API_KEY": token, "K8S_AUTH_VERIFY_SSL": "false"}
    program = helm.Helm(api.Cluster(credentials.named_by({"baremetal_gpu_kubeconfig": ""}, given)), tmp_path)
    assert program.releases() == []
    assert not any(token.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_mig_is_protected_from_preflight_until_a_layout_is_applied(site):
    host, health = observation(), Health(True, gpus=[Gpu("0000:07:00.0", mig_mode="Enabled")])
    info = {"systemUUID": host.system.uuid, "bootID": host.system.boot_id}
    site.api.create("/api/v1/nodes", {"metadata": {"name": "n1"}, "status": {"nodeInfo": info}})
    state = HostState("site", host=host, health=health, plans={"health": serial.dump(health)})
    context, fleet = site.context(gpu_operator_enabled=False), {"gpu-01": state}

    def manager_after_the_step():
        Deployment(context, site.api, fleet).run()
        return Node(site.api.get("/api/v1/nodes/n1")).labels.get("nvidia.com/gpu.deploy.mig-manager")

    context.fleet = lambda: fleet
    assert [install.protect_mig(context)["changed"] for _run in range(2)] == [True, False]
    assert manager_after_the_step() == "false"
    state.mig_config = "all-1g.10gb"
    assert manager_after_the_step() is None


@pytest.fixture
def dra_site(site, cluster):
    if "gpuCluster" not in yaml.safe_load(cluster.helm("show", "values", CHART)):
        pytest.skip("this chart has no GPUCluster")
    yield site
    site.api.delete(release.GPU_CLUSTERS)


def test_a_gpu_cluster_is_installed_and_never_switched_in_place(dra_site, cluster):
    site = dra_site
    site.run()
    with pytest.raises(Refusal, match=r"(?s)dra_switch_refused.*ClusterPolicy cluster-policy"):
        site.preflight(gpu_operator_dra=True)
    cluster.helm("uninstall", *OURS, "--no-hooks", "--wait")
    with pytest.raises(Refusal, match="gpu_operator_mig_strategy would have no effect"):
        site.preflight(gpu_operator_dra=True, gpu_operator_mig_strategy="mixed")

    assert site.run(gpu_operator_dra=True)[0]
    assert cluster.get("gpucluster", "gpu-cluster")["spec"]["draDriver"]["computeDomains"]["enabled"] is False
    assert not cluster.get("clusterpolicies,nvidiadrivers")["items"]
    assert not any(site.run(each)[0] for each in ({}, {"gpuCluster": {"deployCR": True}}))
    with pytest.raises(Refusal, match=r"(?s)dra_switch_refused.*GPUCluster gpu-cluster"):
        site.preflight(gpu_operator_dra=False)


def test_a_gpu_cluster_is_adopted_unless_it_runs_its_own_driver(dra_site, cluster):
    site, dra = dra_site, {"clusterPolicy": {"deployCR": False}, "gpuCluster": {"deployCR": True}}
    site.by_hand(dra | {"driver": {"enabled": True, "nvidiaDriverCRD": {"enabled": True}}})
    node = Node({"metadata": {"name": "n1"}, "status": {}})
    with pytest.raises(Refusal, match=r"(?s)operator_manages_driver.*NVIDIADriver default"):
        site.preflight(nodes=[node])
    site.by_hand(dra)
    assert site.run(gpu_operator_dra=True) == (False, "")
    edit = {"spec": {"draDriver": {"featureGates": {"NVMLDeviceHealthCheck": True}}}}
    cluster.kubectl("patch", "gpucluster", "gpu-cluster", "--type=merge", "-p", json.dumps(edit))
    changed, findings = site.run(HARMLESS, gpu_operator_time_slicing_replicas=2)
    assert (changed, "operator_uses_dra" in findings, "operator_edited" in findings) == (True, True, True)
    spec = cluster.get("gpucluster", "gpu-cluster")["spec"]
    assert spec["dcgmExporter"]["env"] == HARMLESS["dcgmExporter"]["env"]
    assert spec["draDriver"]["computeDomains"]["enabled"]
    assert spec["draDriver"]["featureGates"] == edit["spec"]["draDriver"]["featureGates"]
