"""A cluster of three nodes: the unchanged run, and what the collection adds to each node's maintenance in a rollout."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from lab import tools
from lab.cluster import Cluster, node_name
from lab.controller import Controller

from .common import RUNS, apt_seconds, median, reboot_began, timed

COLUMNS = (
    "{.metadata.name},{.spec.unschedulable},{.status.nodeInfo.bootID},{.status.allocatable.nvidia\\.com/gpu}{'\\n'}"
)


def measure(lab):
    cluster = Cluster(lab)
    hosts = [cluster.add_node(f"gpu-{number}", "t4", nouveau=False) for number in range(RUNS)]
    ansible = Controller(lab, hosts, {"nvidia_driver_version": "570", **cluster.variables()}, {"PATH": cluster.path})

    def run(*arguments):
        before = len(cluster.api_requests("ansible"))
        return timed(ansible, "ansible-playbook", *arguments), len(cluster.api_requests("ansible")) - before

    run("site.yml")
    unchanged = [run("site.yml") for _run in range(RUNS)]
    idle = run("reconcile.yml")
    kubectl = [tools.kubernetes_programs() / "kubectl", f"--kubeconfig={cluster.kubeconfig}"]
    watch = subprocess.Popen(
        [*kubectl, "get", "nodes", "--watch", f"--output=jsonpath={COLUMNS}"], stdout=subprocess.PIPE, text=True
    )
    with watch, ThreadPoolExecutor() as pool:
        seen = pool.submit(lambda: [(time.time(), *line.strip().split(",")) for line in watch.stdout])
        try:
            rollout = run("rollout.yml", "--extra-vars=nvidia_driver_version=580")
        finally:
            watch.terminate()
    return {
        "window_overhead_s": median(overhead(host, seen.result()) for host in hosts),
        "converged_with_cluster_s": median(seconds for seconds, _requests in unchanged),
        "api_requests_converged": median(requests for _seconds, requests in unchanged),
        "api_requests_idle_reconcile": idle[1],
        "api_requests_rollout_of_3": rollout[1],
    }


def overhead(host, seen):
    states = [(at, *rest) for at, name, *rest in seen if name == node_name(host)]
    cordoned = next(at for at, is_cordoned, _boot, _gpus in states if is_cordoned)
    returned = next(at for at, is_cordoned, _boot, _gpus in states if at > cordoned and not is_cordoned)
    boot_id = host.boot_id()
    serving = next(at for at, _cordoned, boot, gpus in states if boot == boot_id and gpus not in ("", "0"))
    return returned - cordoned - apt_seconds(host) - (serving - reboot_began(host))
