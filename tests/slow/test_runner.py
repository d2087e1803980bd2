"""Every playbook as AWX runs it: under ansible-runner, from a read-only project, with an empty home."""

import base64
import itertools
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from lab.cluster import Cluster
from lab.controller import Controller
from lab.guest.mirror import CREDENTIALS
from lab.shell import CHECKOUT
from lab.watching import cordons, rebooting

BMC_PASSWORD = "pw-of-the-bmc"
PROGRAMS = Path(sys.executable).parent
# A survey gives text, and "" for a question that was left blank.
BLANKS = dict.fromkeys(("gpu_hosts", "gpu_maintenance_reason", "gpu_maintenance_wait", "gpu_node_pool_revision"), "")
# Root may write anywhere, so only a mount makes the project read-only.
READ_ONLY = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"'


class Awx:
    def __init__(self, lab, folder):
        self.lab, self.folder, self.cluster = lab, folder, Cluster(lab)
        self.hosts = [self.cluster.add_node(name, "t4", nouveau=False) for name in ("one", "two")]
        ignored = shutil.ignore_patterns(".*", "build", "__pycache__")
        self.project = shutil.copytree(CHECKOUT, folder / "project", symlinks=True, ignore=ignored)
        kubeconfig = json.loads(self.cluster.kubeconfig.read_text())
        authority = base64.b64decode(kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"])
        (folder / "ca.crt").write_bytes(authority)
        self.token, self.jobs = kubeconfig["users"][0]["user"]["token"], itertools.count(1)

    def launch(self, playbook, hosts=None, cluster=True, **answers):
        """Return the job's exit status, its artifact and its output."""
        number = next(self.jobs)
        job = self.folder / f"job-{number}"  # SSH's control sockets need a short path.
        for name in ("env", "home"):
            (job / name).mkdir(parents=True)
        variables = {
            "nvidia_driver_version": "570",
            "nvidia_driver_repository": f"{self.lab.mirror_url}/private/cuda",
            "gpu_maintenance_bmc_address": "https://127.0.0.1:9",  # Only a bundle asks it, and gets no answer.
            "gpu_operator_repository": self.cluster.variables()["gpu_operator_repository"],
        }
        login = dict(zip(("nvidia_driver_username", "nvidia_driver_password"), CREDENTIALS, strict=True))
        (job / "env/extravars").write_text(json.dumps({**BLANKS, **login, "awx_job_id": number, **answers}))
        credential = {
            "HOST": self.cluster.server,
            "API_KEY": self.token,
            "VERIFY_SSL": "True",
            "SSL_CA_CERT": f"{self.folder}/ca.crt",
        }
        environment = {
            "PATH": f"{PROGRAMS}:{self.cluster.path}",
            "HOME": str(job / "home"),
            "NO_PROXY": "*",
            "BAREMETAL_GPU_BMC_USERNAME": "operator",
            "BAREMETAL_GPU_BMC_PASSWORD": BMC_PASSWORD,
            **{f"K8S_AUTH_{name}": value for name, value in credential.items() if cluster},
        }
        inventory = Controller(self.lab, hosts or self.hosts, variables).inventory()
        command = [PROGRAMS / "ansible-runner", "run", job, f"--project-dir={self.project}", f"--inventory={inventory}"]
        isolated = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"]), "sh", "-c", READ_ONLY]
        done = subprocess.run(
            [*isolated, self.project, *command, f"--playbook={playbook}.yml", "--ident=job"],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        print(done.stdout, done.stderr)
        events = [path.read_text() for path in job.glob("artifacts/job/job_events/*.json")]
        assert events
        assert not any(secret in text for text in events for secret in (self.token, CREDENTIALS[1], BMC_PASSWORD))
        (stats,) = (event for event in map(json.loads, events) if event["event"] == "playbook_on_stats")
        assert len(json.dumps(stats)) < 20_000
        return done.returncode, stats["event_data"].get("artifact_data", {}).get("baremetal_gpu_result"), done.stdout


@pytest.fixture(scope="module")
def awx(lab, tmp_path_factory):
    return Awx(lab, tmp_path_factory.mktemp("awx"))


def as_slices(awx, playbook, **answers):
    sliced = {"awx_workflow_job_name": playbook, "awx_job_template_name": playbook, **answers}
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda host: awx.launch(playbook, [host], **sliced), awx.hosts))


def test_slices_make_one_release_and_one_pool(awx):
    results = as_slices(awx, "site", gpu_node_pool_promote="false")
    assert [(status, artifact["counts"]) for status, artifact, _output in results] == [(0, {"ready": 1})] * 2
    (release,) = json.loads(awx.cluster.helm("list", "--all-namespaces", "--output=json"))
    assert (release["revision"], len(awx.cluster.get("nodepools")["items"])) == ("1", 1)


def test_slices_share_one_limit_and_are_refused_without_a_cluster(awx):
    with rebooting(awx.hosts, one=1, two=1), cordons(awx.cluster) as seen:
        refused = as_slices(awx, "reboot", cluster=False)
        assert all(status == 2 and "cannot share a limit" in output for status, _artifact, output in refused)
        results = as_slices(awx, "reboot", gpu_maintenance_mode="drain")
    assert ([artifact["counts"] for _status, artifact, _output in results], max(map(len, seen))) == (
        [{"rebooted": 1}] * 2,
        1,
    )


@pytest.mark.parametrize(
    ("playbook", "answers", "counts"),
    [
        ("plan", {}, {"ready": 2}),
        ("doctor", {"gpu_health_fail_on": "fatal"}, None),
        ("verify", {"gpu_verify_level": "quick"}, {"passed": 2}),
        ("rollout", {"gpu_maintenance_wait": "0", "gpu_maintenance_mode": "safe"}, {"ready": 2}),
        ("rollback", {"gpu_node_pool_revision": "1"}, {"ready": 2}),
        ("control", {"baremetal_gpu_action": "pause"}, {"ready": 2}),
        ("reconcile", {}, {"ready": 2}),
        ("status", {}, {"serving": 2}),
        ("support_bundle", {"gpu_health_report_dir": "~/bundles"}, {"written": 2}),
        ("uninstall", {}, None),
    ],
)
def test_a_playbook_gives_its_artifact(awx, playbook, answers, counts):
    status, artifact, _output = awx.launch(playbook, **answers)
    assert (status, artifact["playbook"], sum(artifact["counts"].values())) == (0, playbook, 2)
    assert counts in (None, artifact["counts"])
