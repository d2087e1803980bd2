"""A cluster whose only node is its control plane too."""

from lab.cluster import Cluster, node_name
from lab.controller import Controller
from lab.watching import cordoned, rebooting


def test_it_reboots_by_opt_in_keeps_its_services_and_is_not_left_cordoned(lab):
    cluster = Cluster(lab, one_node="t4", name="only")
    host = cluster.control_plane
    variables = {"nvidia_driver_version": "580", "gpu_operator_timeout": 180, **cluster.variables()}
    ansible = Controller(lab, [host], variables, {"PATH": cluster.path})
    assert ansible.playbook("site.yml").status == 0
    cluster.start_deployment("dns", "sleep inf", host)

    def service():
        return [pod["metadata"]["uid"] for pod in cluster.get("pods", "--selector=app=dns")["items"]]

    before = service()
    with rebooting([host], only=1):
        assert ansible.playbook("reboot.yml").codes == {"reboot_refused"}
        host.set_faults(inforom_corrupt="")
        run = ansible.playbook("reboot.yml", gpu_maintenance_control_plane=True)
    assert (run.row(host)[5], "inforom_corrupt" in run.output) == ("parked", True)
    assert (cordoned(cluster), service()) == (set(), before)
    host.set_faults()
    assert ansible.playbook("reconcile.yml").codes == set()
    assert cluster.get("node", node_name(host))["status"]["allocatable"]["nvidia.com/gpu"] == "1"
