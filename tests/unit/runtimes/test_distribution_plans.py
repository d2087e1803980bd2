"""The files that the Kubernetes distributions are given, and when k3s may not be restarted."""

import json
import tomllib
from types import SimpleNamespace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import commands, files
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.containerd import cri, daemon
from ansible_collections.baremetal.gpu.plugins.module_utils.containerd.dumps import CRI_2, CRI_RUNTIME
from ansible_collections.baremetal.gpu.plugins.module_utils.containerd.handlers import (
    RUNTIME,
    SHIM,
    TYPE,
    Handler,
    Runtimes,
)
from ansible_collections.baremetal.gpu.plugins.module_utils.containerd.journal import Journal
from ansible_collections.baremetal.gpu.plugins.module_utils.host import distributions, kubelet
from ansible_collections.baremetal.gpu.plugins.module_utils.host.workload import Workload
from ansible_collections.baremetal.gpu.plugins.module_utils.runtimes import bundled, drop_ins, k0s, microk8s, rancher
from ansible_collections.baremetal.gpu.plugins.module_utils.runtimes.interface import Request
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator import chart_controllers
from hypothesis import given
from hypothesis import strategies as st
from lab.distributions import MICROK8S_TEMPLATE
from proc_tree import ProcTree

RUNC = Handler("", True, {TYPE: SHIM, "pod_annotations": ["a.b/*"], "options.Root": "/run/runc"})
BARE = Runtimes("runc", False, None, RUNC)
TABLE = bundled.cri_table(2)
UID = "0a1b2c3d-0000-4000-8000-000000000001"


@pytest.fixture
def answering(monkeypatch):
    def answer(running, release):
        monkeypatch.setattr(cri, "running", lambda _socket: running)
        monkeypatch.setattr(cri, "release", lambda _socket: release)

    monkeypatch.setattr(daemon, "observe", lambda unit: daemon.Service("active", ["k0s"], "process", [], unit=unit))
    return answer


@pytest.fixture
def k0s_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(k0s, "CONFIG", f"{tmp_path}/containerd.toml")
    monkeypatch.setattr(k0s, "DROP_IN", f"{tmp_path}/containerd.d/nvidia.toml")
    return tmp_path / "containerd.d"


def k0s_plan(**request):
    return k0s.K0s("k0sworker.service", Workload()).plan(Request(**request), Journal())


@given(
    st.lists(st.sampled_from([*MICROK8S_TEMPLATE.split("\n"), "enable_cdi = false\r", "# [x]", "\f"])), st.booleans()
)
def test_what_is_added_to_microk8s_template_comes_out_again_exactly(lines, value):
    text = "\n".join(lines)
    edited = microk8s.with_value(text, TABLE, "enable_cdi", value)
    edited = microk8s.with_value(edited, f"{TABLE}.containerd", "default_runtime_name", "nvidia")
    assert microk8s.without_ours(microk8s.with_lines(edited, bundled.handler_tables(2, RUNC))) == text


@pytest.mark.parametrize("quote", "\"'")
def test_a_value_in_microk8s_template_is_replaced_in_its_own_table(quote):
    text = MICROK8S_TEMPLATE.replace(f'"{CRI_2}"', f"{quote}{CRI_2}{quote}")
    wanted = tomllib.loads(text)
    wanted["plugins"][CRI_2]["containerd"]["default_runtime_name"] = "nvidia"
    assert tomllib.loads(microk8s.with_value(text, f"{TABLE}.containerd", "default_runtime_name", "nvidia")) == wanted


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\x7f"), min_size=1))
def test_the_handler_takes_runcs_settings_whatever_their_text(text):
    runc = Handler("/bin/runc", True, {TYPE: SHIM, "base_runtime_spec": text})
    assert tomllib.loads(bundled.handler_tables(3, runc))["plugins"][CRI_RUNTIME]["containerd"]["runtimes"] == {
        "nvidia": {TYPE: SHIM, "base_runtime_spec": text, "options": {"BinaryName": RUNTIME, "SystemdCgroup": True}}
    }


@given(st.sampled_from(["runc", "nvidia", "kata"]), st.lists(st.sampled_from([None, True, False])))
def test_the_default_runtime_follows_each_request_in_turn(theirs, requests):
    written = None
    for asked in requests:
        before = written or theirs
        for _attempt in range(2):  # Withdrawing our line can uncover the user's own nvidia.
            written = drop_ins.default_to_write(asked, written, written or theirs, "runc")
        assert (written or theirs) == before if asked is None else ((written or theirs) == "nvidia") == asked


def test_k0s_with_containerd_2_gets_a_drop_in_that_its_check_accepts(answering, k0s_folder):
    answering(BARE, "2.2.1")
    plan = k0s_plan()
    data = tomllib.loads(plan.files[k0s.DROP_IN])
    assert (data["version"], list(data["plugins"]), plan.findings) == (3, [CRI_RUNTIME], [])


def test_a_k0s_that_is_stuck_on_our_old_drop_in_gets_it_converted(answering, k0s_folder, monkeypatch):
    answering(BARE, "2.2.1")
    modern = k0s_plan().files
    answering(BARE, "1.7.29")
    old = k0s_plan()
    assert [each.code for each in old.findings] == ["drop_in_blocks_upgrade"]
    drop_ins.write(old.files)
    answering(None, "")
    for version, wanted in {"v1.35.7+k0s.0": {}, "v1.36.1+k0s.0": modern}.items():
        monkeypatch.setattr(commands, "run", lambda _argv, said=version: commands.Result(0, said, ""))
        assert (k0s_plan().files, k0s_plan().needs) == (wanted, "")


def test_someone_elses_handler_in_k0s_is_kept_and_only_gets_cdi(answering, k0s_folder):
    files.replace(k0s.DROP_IN, "# By hand.\n")
    answering(Runtimes("runc", False, RUNC, RUNC), "1.7.29")
    ((path, text),) = k0s_plan().files.items()
    assert sorted([path, k0s.DROP_IN]) == [k0s.DROP_IN, f"{k0s_folder}/nvidia_baremetal-gpu.toml"]
    assert tomllib.loads(text)["plugins"] == {CRI_2: {"enable_cdi": True}}


def test_an_administrators_k0s_configuration_gets_advice_and_no_file(answering, k0s_folder):
    files.replace(k0s.CONFIG, "version = 2\n# k0s_managed=true\n")
    answering(BARE, "1.7.29")
    plan = k0s_plan()
    assert (plan.files, plan.needs, [each.code for each in plan.findings]) == ({}, "", ["runtime_managed_elsewhere"])


def k3s_in(folder):
    found = rancher.Rancher(distributions.K3S, "k3s.service", Workload())
    found.data = str(folder)
    return found


def test_a_template_that_the_toolkit_would_break_keeps_the_toolkit_away(answering, tmp_path, monkeypatch):
    monkeypatch.setattr(rancher, "RUNTIME", str(tmp_path / "absent"))
    answering(Runtimes("runc", True, RUNC), "2.1.4")
    text = f"{{{{ template \"base\" . }}}}\n[plugins.'{CRI_RUNTIME}'.containerd.runtimes.'nvidia']\n"
    files.replace(tmp_path / "agent/etc/containerd/config-v3.toml.tmpl", text)
    with pytest.raises(Refusal, match="toolkit_would_stop_runtime"):
        k3s_in(tmp_path).plan(Request(), Journal())


def test_k3s_is_not_restarted_with_etcd_or_under_a_pod_that_has_a_device(answering, tmp_path, monkeypatch):
    answering(BARE, "2.1.4")
    tree, pods_with_devices = ProcTree(tmp_path), kubelet.pods_with_devices
    monkeypatch.setattr(kubelet, "CHECKPOINT", str(tmp_path / "checkpoint"))
    monkeypatch.setattr(kubelet, "pods_with_devices", lambda: pods_with_devices(str(tree.proc)))
    tree.write("checkpoint", json.dumps({"Data": {"PodDeviceEntries": [{"PodUID": UID, "ResourceName": "rdma/hca"}]}}))
    assert k3s_in(tmp_path).harm_of_restart(Workload(pod_sandboxes=3)) == "", "that pod has ended"
    tree.start("/bin/sleep", cgroup=f"/kubepods/besteffort/pod{UID}/1")
    assert UID in k3s_in(tmp_path).harm_of_restart(Workload())
    tree.write("server/db/etcd/name", "")
    assert "quorum" in k3s_in(tmp_path).harm_of_restart(Workload())


class Charts:
    def __init__(self, group, **spec):
        self.group, self.spec = group, spec

    def get(self, path):
        return {"groups": [{"name": self.group}]}

    def items(self, path):
        assert path.startswith(f"/apis/{self.group}/")
        return [{"metadata": {"name": "gpus", "namespace": "kube-system"}, "spec": self.spec}]


@pytest.mark.parametrize(
    ("cluster", "installed", "title"),
    [
        (Charts("helm.cattle.io", chartContent="H4s", targetNamespace="nvidia"), True, "HelmChart kube-system/gpus"),
        (
            Charts("helm.cattle.io", chart="https://mirror.test/gpu-operator-v26.7.0.tgz"),
            False,
            "HelmChart kube-system/gpus",
        ),
        (
            Charts("helm.k0sproject.io", chartName="nvidia/gpu-operator", namespace="nvidia"),
            True,
            "Chart kube-system/gpus",
        ),
        (Charts("helm.cattle.io", chart="traefik"), False, None),
        (Charts("helm.cattle.io", chart="traefik"), True, None),
        (Charts("apps", chart="gpu-operator"), False, None),
    ],
)
def test_an_operator_that_a_distribution_installs_is_known(cluster, installed, title):
    release = SimpleNamespace(name="gpus", namespace="nvidia")
    found = chart_controllers.owner(cluster, release if installed else None)
    assert (found and found.title) == title
