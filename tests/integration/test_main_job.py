"""site.yml on a real cluster. The tests share one fleet, and follow it through its life in order."""

import json

import pytest
from lab import demo
from lab.cluster import node_name
from lab.shell import wait_for

OPERANDS = "nvidia.com/gpu.deploy.operands"


@pytest.fixture(scope="module")
def fleet():
    with demo.bare_fleet() as running:
        yield running


def node(fleet, host):
    return fleet.cluster.get("node", node_name(host))


def release(fleet):
    (only,) = json.loads(fleet.cluster.helm("list", "--all-namespaces", "--output=json"))
    return only["chart"], int(only["revision"])


def operands_on(fleet, host):
    # The validator's finished CUDA pod stays for good.
    running_there = f"--field-selector=spec.nodeName={node_name(host)},status.phase!=Succeeded"
    pods = fleet.cluster.get("pods", "--namespace=gpu-operator", running_there)
    return {pod["metadata"]["uid"] for pod in pods["items"] if pod["metadata"]["name"].startswith("nvidia-")}


def test_cluster_mistakes_are_named_before_any_host_changes(fleet, tmp_path):
    hosts = fleet.controller.hosts
    before = [host.snapshot() for host in hosts]
    good = fleet.cluster.kubeconfig.read_text()
    token = json.loads(good)["users"][0]["user"]["token"]
    (tmp_path / "closed").write_text(good.replace(":6443", ":1"))
    (tmp_path / "stranger").write_text(good.replace(token, "s3cret-token"))
    (tmp_path / "broken").write_text("users: [token: s3cret-token")
    mistakes = [
        ({"baremetal_gpu_kubeconfig": f"{tmp_path}/absent"}, "cluster_unreachable", "has no file"),
        ({"baremetal_gpu_kubeconfig": f"{tmp_path}/closed"}, "cluster_unreachable", "Connection refused"),
        ({"baremetal_gpu_kubeconfig": f"{tmp_path}/stranger"}, "cluster_unreachable", "answers 401"),
        ({"baremetal_gpu_kubeconfig": f"{tmp_path}/broken"}, "cluster_unreachable", "not a usable kubeconfig"),
        ({"gpu_operator_version": "9.9.9"}, "chart_unavailable", "v9.9.9"),
        ({"gpu_operator_values": {"driver": {"enabled": True}}}, "invalid_setting", "driver.enabled"),
        ({"gpu_operator_values": {"driver": {"enable": False}}}, "invalid_setting", "did you mean `driver.enabled`"),
    ]
    for variables, code, words in mistakes:
        run = fleet.controller.playbook("site.yml", "--limit=gpu-02", **variables)
        assert (run.status, run.codes, run.changes) == (2, {code}, 0)
        assert words in run.output
        assert "s3cret-token" not in run.output
    assert [host.snapshot() for host in hosts] == before


def test_a_new_node_with_a_pod_is_not_rebooted_or_left_cordoned(fleet):
    host = fleet.healthy[0]
    fleet.cluster.start_pod("cpu-job", "sleep inf", nodeName=node_name(host))
    fleet.cluster.wait_for_pod("cpu-job", "Running")
    boot = host.boot_id()
    run = fleet.controller.playbook("site.yml", "--limit=gpu-01")
    assert (run.status, run.codes, run.row(host)[5]) == (2, {"reboot_required"}, "needs reboot")
    assert "default/cpu-job" in run.output
    assert host.boot_id() == boot
    assert "unschedulable" not in node(fleet, host)["spec"]
    # containerd was restarted under the pod.
    status = fleet.cluster.get("pod", "cpu-job")["status"]
    assert (status["phase"], status["containerStatuses"][0]["restartCount"]) == ("Running", 0)
    fleet.cluster.kubectl("delete", "pod", "cpu-job")


def test_bare_hosts_come_to_serve_and_the_sick_one_is_kept_out(fleet):
    h100, t4 = fleet.healthy
    fleet.cluster.kubectl("cordon", node_name(fleet.sick))
    boots = [host.boot_id() for host in fleet.healthy]
    run = fleet.controller.playbook("site.yml")

    assert (run.status, run.codes) == (2, {"inforom_corrupt"})
    assert "gpu-07: inforom_corrupt (hardware), GPU 0000:07:00.0, Tesla M60" in run.output
    assert "DEPRECATION" not in run.output
    assert run.row(h100)[:4] == ["gpu-01", "2 x NVIDIA H100 PCIe", "580.173.02", "1.20.0"]
    assert [run.row(host)[5] for host in (h100, t4, fleet.sick)] == ["ready", "ready", "sick"]
    assert (h100.boot_id() != boots[0], t4.boot_id() == boots[1]) == (True, True), "only nouveau calls for a reboot"
    for host, count in ((h100, "2"), (t4, "1")):
        found = node(fleet, host)
        assert found["status"]["allocatable"]["nvidia.com/gpu"] == count
        assert found["metadata"]["labels"]["baremetal.gpu/driver-version"] == "580.173.02-1ubuntu1"
        assert found["metadata"]["labels"]["baremetal.gpu/managed"] == "true"
        assert "unschedulable" not in found["spec"]
    sick = node(fleet, fleet.sick)
    assert sick["metadata"]["labels"][OPERANDS] == "false"
    assert sick["spec"]["unschedulable"], "someone else's cordon stays"
    assert not operands_on(fleet, fleet.sick)
    spec = fleet.cluster.get("clusterpolicy", "cluster-policy")["spec"]
    assert [spec[part]["enabled"] for part in ("driver", "toolkit", "cdi")] == [False, False, True]
    assert release(fleet) == ("gpu-operator-v26.7.0", 1)


def test_a_pod_gets_one_gpu_through_the_nvidia_handler(fleet):
    output = demo.run_gpu_pod(fleet.cluster, "580.173.02-1ubuntu1")
    assert "Driver Version: 580.173.02" in output
    assert output.count("00000000:") == 1
    assert any(host.succeeds("grep 'create gpu-demo' /var/log/nvidia-container-runtime.log") for host in fleet.healthy)


def test_a_second_run_changes_nothing_and_makes_one_remote_call(fleet):
    hosts = fleet.controller.hosts
    before = [(host.snapshot(), host.log_count("Invoked with") + 1) for host in hosts]
    run = fleet.controller.playbook("site.yml")
    assert (run.changes, run.codes) == (0, {"inforom_corrupt"})
    assert [(host.snapshot(), host.log_count("Invoked with")) for host in hosts] == before
    assert [host.log_count("ansible.*(setup|gather_facts)") for host in hosts] == [0, 0, 0]
    assert release(fleet)[1] == 1


def diagnose(fleet, folder):
    run = fleet.controller.playbook("doctor.yml", gpu_health_report_dir=str(folder))
    assert run.changes == 0
    return {host["name"]: host["findings"] for host in json.loads((folder / "gpu-health.json").read_text())["hosts"]}


def test_doctor_ties_the_clusters_symptoms_to_the_hosts_fault(fleet, tmp_path):
    host = fleet.healthy[1]
    host.set_faults(inforom_corrupt="")
    selectors = ("--namespace=gpu-operator", "--selector=app=nvidia-operator-validator")
    validator = (*selectors, f"--field-selector=spec.nodeName={node_name(host)}")
    fleet.cluster.kubectl("delete", "pods", *validator)
    logs = ("logs", *selectors, "--container=driver-validation", "--ignore-errors", "--tail=-1")
    wait_for("the validator to give up", lambda: "exit status 14" in fleet.cluster.kubectl(*logs))

    found = diagnose(fleet, tmp_path)
    assert found["gpu-01"] == []
    for name, symptom in (("gpu-02", "validator_stuck"), ("gpu-07", "gpus_not_allocatable")):
        (cause,) = found[name]
        assert (cause["code"], cause["consequences"][0]["code"]) == ("inforom_corrupt", symptom)

    host.set_faults()
    (cause,) = diagnose(fleet, tmp_path)["gpu-02"]
    assert (cause["code"], "Delete the validator's pod" in cause["remedy"]) == ("validator_stuck", True)
    fleet.cluster.kubectl("delete", "pods", *validator)


def test_a_waived_inforom_warns_of_the_stall_and_is_not_waited_for(fleet):
    waiver = {"code": "inforom_corrupt", "host": "gpu-02", "reason": "RMA ordered"}
    fleet.healthy[1].set_faults(inforom_corrupt="")
    run = fleet.controller.playbook("site.yml", gpu_health_waivers=[waiver])
    fleet.healthy[1].set_faults()
    assert run.codes == {"inforom_corrupt", "operator_will_stall"}
    assert "Waived: RMA ordered" in run.output
    assert [run.row(host)[5] for host in (fleet.healthy[1], fleet.sick)] == ["not validated", "sick"]


def test_a_gpu_job_keeps_its_operands_when_its_node_falls_sick(fleet):
    host = fleet.healthy[0]
    fleet.cluster.start_pod("gpu-job", "sleep inf", gpus=1, nodeName=node_name(host))
    fleet.cluster.wait_for_pod("gpu-job", "Running")
    operands = operands_on(fleet, host)
    host.set_faults(inforom_corrupt="0000:ca:00.0")
    run = fleet.controller.playbook("site.yml", gpu_operator_dcgm_exporter=False, nvidia_driver_version="570")
    host.set_faults()

    assert run.codes == {"inforom_corrupt", "change_staged", "change_deferred"}
    assert OPERANDS not in node(fleet, host)["metadata"]["labels"]
    assert node(fleet, host)["metadata"]["labels"]["baremetal.gpu/driver-version"] == "580.173.02-1ubuntu1"
    assert operands_on(fleet, host) == operands != set()
    assert release(fleet)[1] == 1
    fleet.cluster.kubectl("delete", "pod", "gpu-job")


def test_a_repaired_node_joins_and_the_other_chart_works(fleet):
    fleet.sick.set_faults()
    run = fleet.controller.playbook("site.yml", gpu_operator_version="26.3.3")
    assert (run.status, run.codes) == (0, set())
    assert node(fleet, fleet.sick)["status"]["allocatable"]["nvidia.com/gpu"] == "4"
    assert release(fleet) == ("gpu-operator-v26.3.3", 2)
    assert fleet.controller.playbook("site.yml").changes == 0, "with no version given, the release keeps its own"


def test_the_operator_goes_with_the_last_node(fleet):
    assert fleet.controller.playbook("uninstall.yml", "--limit=gpu-02").status == 0
    assert not operands_on(fleet, fleet.healthy[1]), "they could not be stopped once the runtime is gone"
    labels = node(fleet, fleet.healthy[1])["metadata"]["labels"]
    assert (labels[OPERANDS], [name for name in labels if "baremetal" in name], release(fleet)[1]) == ("false", [], 2)
    assert fleet.controller.playbook("uninstall.yml").status == 0
    assert json.loads(fleet.cluster.helm("list", "--all-namespaces", "--output=json")) == []
    assert "baremetal.gpu" not in fleet.cluster.kubectl("get", "nodes", "--output=yaml")
