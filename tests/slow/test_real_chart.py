"""NVIDIA's real chart on the lab's API server. With no kubelet in the cluster, no image is pulled."""

import json
import os

import pytest
import yaml
from lab import lab
from lab.cluster import Cluster
from lab.controller import Controller

CHART = os.environ.get("LAB_CHART")
pytestmark = pytest.mark.skipif(not CHART, reason="LAB_CHART does not name the real chart")


def test_install_refuse_a_typo_and_adopt():
    with lab.running() as running:
        cluster, host = Cluster(running), running.add_host("gpu-01", "t4", nouveau=False)
        variables = {**cluster.variables(), "nvidia_driver_version": 580, "gpu_operator_chart": os.path.abspath(CHART)}
        ansible = Controller(running, [host], variables, {"PATH": cluster.path})

        typo = ansible.playbook("site.yml", gpu_operator_values={"driver": {"enable": False}})
        assert "did you mean `driver.enabled`" in typo.output
        settings = {"gpu_operator_time_slicing_replicas": 2, "gpu_operator_registry": "registry.invalid"}
        assert ansible.playbook("site.yml", **settings).codes == {"node_not_joined"}
        spec = cluster.get("clusterpolicy", "cluster-policy")["spec"]
        assert [spec[part]["enabled"] for part in ("driver", "toolkit", "cdi")] == [False, False, True]
        assert spec["devicePlugin"]["config"] == {"name": "time-slicing", "default": "replicas-2"}
        assert spec["validator"]["repository"] == "registry.invalid/nvidia"
        assert ansible.playbook("site.yml", **settings).changes == 0

        # Rancher passes every default back as a value of its own.
        cluster.helm("uninstall", "gpu-operator", "--namespace=gpu-operator", "--no-hooks", "--wait")
        theirs = yaml.safe_load(cluster.helm("show", "values", CHART)) | {
            "global": {"cattle": {"systemProjectId": "p"}}
        }
        theirs["driver"]["enabled"] = theirs["toolkit"]["enabled"] = theirs["migManager"]["enabled"] = False
        theirs["mig"]["strategy"] = "none"
        (running.folder / "theirs.json").write_text(json.dumps(theirs))
        cluster.helm("install", "theirs", CHART, f"--values={running.folder}/theirs.json")
        for variables in ({}, {"gpu_operator_values": theirs}):
            run = ansible.playbook("site.yml", **variables)
            assert (run.status, run.changes) == (0, 0)
