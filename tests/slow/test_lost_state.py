"""One real node through a first reboot, a deleted Node, a second name and a dead run. The tests run in order."""

import hashlib
import json
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster import credentials, ledger
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.api import Cluster as Api
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings.variables import Settings
from lab.cluster import Cluster, node_name
from lab.controller import Controller
from lab.shell import CHECKOUT, wait_for
from lab.watching import cordoned, hook, leftovers, rebooting


@pytest.fixture(scope="module")
def site(lab):
    cluster = Cluster(lab)
    host = cluster.add_node("one", "t4")
    quick = {"gpu_operator_dcgm_exporter": False, "gpu_operator_values": {"gfd": {"enabled": False}}}
    variables = {"nvidia_driver_version": "580", **quick, **cluster.variables()}
    admin = Controller(lab, [host], variables, {"PATH": cluster.path})
    cluster.kubectl("apply", f"--filename={CHECKOUT}/examples/rbac.yml")
    account = {"baremetal_gpu_kubeconfig": str(cluster.kubeconfig_for("kube-system", "baremetal-gpu"))}
    return SimpleNamespace(cluster=cluster, host=host, admin=admin, least=replace(admin, variables=variables | account))


def slots(cluster):
    stored = cluster.get("configmap", "--namespace=kube-system", ledger.NAME)
    return json.loads(stored["data"][ledger.KEY])["slots"]


def test_a_first_reboot_leaves_no_cordon_and_no_slot(site):
    with rebooting([site.host], one=1):
        run = site.admin.playbook("site.yml")
    assert (run.status, run.row(site.host)[5], leftovers(site.cluster)) == (0, "ready", [])


def test_a_host_with_two_names_whose_node_is_deleted_in_its_reboot_is_rebooted_once(site):
    cluster, host = site.cluster, site.host
    both = replace(site.least, hosts=[host, alias := replace(host, name="one-mgmt")])
    with rebooting([host], one=1), both.start("reboot.yml") as started:
        started.wait_for("(rebooting) waiting")
        cluster.kubectl("delete", "node", node_name(host))
        run = started.finish()
    assert (run.status, run.row(host)[5], run.row(alias)[5]) == (0, "rebooted", "duplicate")
    assert (leftovers(cluster), cordoned(cluster)) == ([], set())
    assert cluster.get("node", node_name(host))["metadata"]["labels"]["baremetal.gpu/pool"] == "default"


def test_a_run_keeps_its_node_through_a_long_hook_and_loses_it_by_dying(site, tmp_path):
    cluster, host = site.cluster, site.host
    patch = {"shell": "echo run >>/root/patched; until [ -e /root/go ]; do sleep 0.5; done"}
    settings = {"gpu_maintenance_takeover_after": 8, **hook(tmp_path, "patch", patch)}
    with rebooting([host], one=1):
        with site.least.start("rollout.yml", **settings) as first:
            wait_for("the patch tasks", lambda: host.succeeds("test -e /root/patched"), 240)
            (slot,) = slots(cluster).values()
            wait_for("the first lease to be over", lambda: time.time() > slot["expires"] + 8)
            run = site.least.playbook("reconcile.yml", **settings)
            assert (f"{slot['holder']}, which is at work on it" in run.output, run.row(host)[5]) == (True, "waiting")
            assert host.sh("cat /root/patched").split() == ["run"]
            first.kill()
        host.sh("touch /root/go")
        run = site.least.playbook("reconcile.yml", gpu_maintenance_wait=60, **settings)
    assert (run.status, run.row(host)[5], leftovers(cluster)) == (0, "rebooted", [])


def test_the_least_account_can_store_ten_thousand_slots(site):
    api = Api(credentials.named_by(Settings(site.least.variables, None)))
    names = [hashlib.sha256(str(number).encode()).hexdigest() for number in range(10_000)]
    many = {
        f"{name[:20]}.lab": {"host": name[:20], "pool": "default", "operation": name[32:], "turn": 1} for name in names
    }
    ledger.write(api, ledger.read(api), many)
    assert ledger.read(api).slots == many
    # None of those hosts or Nodes exists.
    assert (site.least.playbook("reconcile.yml").codes, leftovers(site.cluster)) == (set(), [])
