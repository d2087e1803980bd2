"""OS updates with real apt and dnf. The tests of each share two hosts, and run in order.

A container has no boot loader, and comes back from every reboot on the machine's kernel. tests/vm has the trial boot.
"""

import json

import pytest
from lab.controller import Controller
from lab.engine import docker
from lab.guest.packages import kernels
from lab.host import GUEST
from lab.lab import running
from lab.watching import rebooting

INSTALLED = "openssl-lab editor-lab node-plugin-lab site-scheduler"
UNTRIED = {"gpu_node_pool_require_trial_boot": False}
SECURITY, EVERYTHING = ({"gpu_node_pool_os_updates": each} for each in ("security", "all"))


class Pool:
    def __init__(self, lab, system):
        self.lab, self.family = lab, system.partition("-")[0]
        self.hosts = [lab.add_host(name, "t4", system=system, nouveau=False, with_containerd=False) for name in "ab"]
        self.publish(1)
        for host in self.hosts:
            host.sh(f"{kernels.RUNNING[self.family]}; {self._subscription()}")
        variables = {"nvidia_driver_version": "570", "nvidia_containerd_enabled": False, "gpu_maintenance_wait": 0}
        self.ansible = Controller(lab, self.hosts, variables)
        assert self.ansible.playbook("site.yml").status == 0
        self.publish(2)

    def publish(self, version):
        kind = "rpm" if self.family == "rocky" else "deb"
        docker("exec", self.lab.mirror, f"{GUEST}/run", "patch_day", kind, str(version))

    def _subscription(self):
        url = self.lab.mirror_url
        if self.family == "rocky":
            repository = f"[updates]\nname=updates\nbaseurl={url}/rpm-updates\ngpgcheck=0"
            return f"echo '{repository}' >/etc/yum.repos.d/updates.repo; dnf --assumeyes install {INSTALLED}"
        key = "/etc/apt/keyrings/distribution.asc"
        entries = "\n".join(f"deb [signed-by={key}] {url}/{each} /" for each in ("updates", "security"))
        return f"echo '{entries}' >>/etc/apt/sources.list; apt-get update; apt-get --yes install {INSTALLED}"


@pytest.fixture(scope="module", params=["ubuntu-24.04", "rocky-9"])
def pool(request):
    with running() as lab:
        yield Pool(lab, request.param)


def versions(host):
    return {name.removesuffix("-lab"): each[0] for name, each in host.packages("-lab|kubelet|site-sch").items()}


def has_newer_kernel(host):
    return host.succeeds(f"test -e /boot/vmlinuz-{kernels.NEWER_KERNEL}")


def test_the_plan_shows_each_package_and_changes_nothing(pool, tmp_path):
    host = pool.hosts[0]
    before = host.snapshot()
    run = pool.ansible.playbook("plan.yml", "--limit=a", gpu_health_report_dir=str(tmp_path), **EVERYTHING)
    (planned,) = json.loads((tmp_path / "gpu-plan.json").read_text())["pools"][0]["reboots"]
    assert planned["update"]["packages"].keys() == {"openssl-lab", "libssl-lab", "libcrypto-lab", "editor-lab"}
    assert ("editor-lab 1-1 -> 2-1" in run.output, "libcrypto-lab 2-1 (new)" in run.output) == (True, True)
    assert ({"kernel_held", "updates_incomplete"} <= run.codes, "node-plugin-lab" in run.output) == (True, True)
    assert (run.status, host.snapshot(), host.succeeds("ls /var/cache/baremetal-gpu/updates")) == (0, before, False)


def test_security_updates_share_a_drivers_reboot_and_a_busy_host_gets_the_canarys_versions(pool):
    first, second = pool.hosts
    pool.ansible.variables["nvidia_driver_version"] = "580"
    second.start_job()
    with rebooting(pool.hosts, a=1):
        run = pool.ansible.playbook("rollout.yml", **SECURITY)
    assert (run.status, run.row(second)[5], versions(second)["openssl"]) == (0, "busy", "1")
    pool.publish(3)
    second.stop_job()
    with rebooting(pool.hosts, b=1):
        run = pool.ansible.playbook("rollout.yml", **SECURITY)
    assert (run.status, "updates_frozen" in run.codes) == (0, True)
    moved = dict.fromkeys(("openssl", "libssl", "libcrypto"), "2")
    stayed = dict.fromkeys(("editor", "kubelet", "node-plugin", "site-scheduler"), "1")
    assert [(versions(host), host.loaded_driver()[:3]) for host in pool.hosts] == [(moved | stayed, "580")] * 2
    if pool.family == "ubuntu":
        assert first.sh("apt-mark showauto openssl-lab libssl-lab libcrypto-lab").split() == [
            "libcrypto-lab",
            "libssl-lab",
        ]


def test_a_kernel_for_which_the_module_does_not_build_is_taken_away_again(pool):
    host = pool.hosts[0]
    before = host.packages(".")
    host.set_faults(module_build_fails="")
    with rebooting(pool.hosts):
        run = pool.ansible.playbook("rollout.yml", "--limit=a", **EVERYTHING, **UNTRIED)
    host.set_faults()
    assert ("update_failed" in run.codes, "trivial-auto-var-init" in run.output) == (True, True)
    assert (host.packages("."), has_newer_kernel(host), run.row(host)[5]) == (before, False, "failed")


def test_the_kubelet_moves_only_when_asked_and_the_driver_never(pool):
    host = pool.hosts[0]
    pool.lab.change_mirror(
        "release", *(("rhel9", "3:580.190.01-1") if pool.family == "rocky" else ("ubuntu2404", "580.190.01-1ubuntu1"))
    )
    driver = host.packages()
    with rebooting(pool.hosts, a=1):
        run = pool.ansible.playbook("rollout.yml", "--limit=a", gpu_node_pool_update_also="kubelet", **EVERYTHING)
    assert (run.status, host.packages(), has_newer_kernel(host)) == (0, driver, False)
    assert [name for name, version in versions(host).items() if version != "3"] == ["site-scheduler"]


def test_a_named_kernel_needs_a_trial_boot_and_must_exist(pool):
    with rebooting(pool.hosts):
        run = pool.ansible.playbook("rollout.yml", "--limit=b", gpu_node_pool_kernel=kernels.NEWER_KERNEL)
        assert (run.status, "trial_boot_impossible" in run.codes) == (2, True)
        run = pool.ansible.playbook("rollout.yml", "--limit=b", gpu_node_pool_kernel="1.2.3-4-none", **UNTRIED)
        assert (run.status, "kernel_unavailable" in run.codes) == (2, True)


def test_a_named_kernel_comes_whole_with_its_module_and_a_host_that_does_not_boot_it_stops_the_rollout(pool):
    host, kernel = pool.hosts[1], kernels.NEWER_KERNEL
    with rebooting(pool.hosts, b=1):
        run = pool.ansible.playbook("rollout.yml", "--limit=b", gpu_node_pool_kernel=kernel, **UNTRIED)
    assert host.sh(f"modinfo -k {kernel} -F version nvidia; modinfo -k {kernel} -F name lab_extra").split() == [
        host.loaded_driver(),
        "lab_extra",
    ]
    assert (run.row(host)[5], f"It was to boot kernel {kernel}" in run.output) == ("parked", True)
    assert versions(host)["editor"] == "1"
