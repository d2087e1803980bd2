"""GPUs as resources of a real Slurm. The tests run in order."""

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.slurm import gres
from lab.jobs import Job
from lab.shell import wait_for
from lab.slurm import Slurm, node_name

GRES_CONF = "/etc/slurm/gres.conf"
SITE = "Name=scratch Count=4 Flags=CountOnly\n"


@pytest.fixture(scope="module")
def host(lab):
    return lab.add_host("gres", "h100", with_containerd=False, nouveau=False)


@pytest.fixture(scope="module")
def slurm(lab, host):
    host.write({GRES_CONF: SITE})
    return Slurm(lab, [host])


@pytest.fixture
def ansible(controller, host):
    made = controller(host)
    made.variables |= {"nvidia_driver_version": "580", "gpu_maintenance_slurm_write_gres": True}
    return made


def health(ansible, host):
    result = ansible.module(host, "gpu_health_info")
    return result["slurm"], {each["code"]: each for each in result["findings"] if each["code"].startswith("slurm")}


def test_the_first_run_writes_the_lines_and_its_advice_gives_a_job_a_gpu(slurm, host, ansible):
    run = ansible.playbook("site.yml")
    assert run.status == 0
    assert {"slurm_gres_mismatch", "slurm_devices_unconfined"} <= run.codes
    assert "Gres=gpu:nvidia_h100_pcie:2" in run.output
    slurm.gres[host.name] = "gpu:nvidia_h100_pcie:2"
    slurm.configure(GresTypes="gpu,scratch")
    assert slurm.controller.sh("srun --chdir=/ --gres=gpu:1 printenv CUDA_VISIBLE_DEVICES") == "0"
    assert list(health(ansible, host)[1]) == ["slurm_devices_unconfined"]
    assert ansible.playbook("site.yml").changes == 0


def test_a_node_that_slurm_rejects_is_named_and_gets_the_sites_type(slurm, host, ansible):
    slurm.gres[host.name] = "gpu:h100:2"
    slurm.configure(GresTypes="gpu,scratch")
    lines, found = health(ansible, host)
    assert (lines["gres"], "slurm_node_invalid" in found) == ("gpu:h100:2", True)
    assert ansible.playbook("site.yml", "--tags=gpu_maintenance").changes == 1
    slurm.configure(GresTypes="gpu,scratch")
    slurm.scontrol("update", f"nodename={node_name(host)}", "state=resume")
    assert slurm.controller.sh("srun --chdir=/ --gres=gpu:h100:2 printenv CUDA_VISIBLE_DEVICES") == "0,1"


def test_the_lines_do_not_change_under_a_job(slurm, host, ansible):
    job = Job("holds-a-gpu", host)
    slurm.submit(host, job.script(), "--gres=gpu:1")
    host.sh(f"sed -i 's/0-1/1-2/' {GRES_CONF}")
    run = ansible.playbook("site.yml", "--tags=gpu_maintenance")
    assert (run.changes, "slurm_gres_not_written" in run.codes) == (0, True)
    job.let_end()
    wait_for("the job to end", lambda: not slurm.controller.sh("squeue --noheader"))


def test_slurmd_reads_the_lines_for_mig_instances(slurm, host):
    found = [gres.Device("nvidia_h100_pcie_1g.10gb+me", 0, (12, 13)), gres.Device("nvidia_h100_pcie", 1)]
    lines, before = gres.lines(node_name(host), found), host.sh(f"cat {GRES_CONF}") + "\n"
    host.sh("mkdir -p /dev/nvidia-caps; for n in 12 13; do mknod /dev/nvidia-caps/nvidia-cap$n c 509 $n; done")
    host.write({GRES_CONF: "\n".join([*lines.gres_conf, ""])})
    slurm.gres[host.name] = lines.gres
    slurm.configure(GresTypes="gpu")
    assert slurm.controller.sh(f"srun --chdir=/ --immediate=20 --gres=gpu:{found[0].type}:1 echo ran") == "ran"
    host.write({GRES_CONF: before})


def test_uninstalling_leaves_the_sites_own_lines(slurm, host, ansible):
    assert "it is not drained in Slurm" in ansible.playbook("uninstall.yml").output
    slurm.scontrol("update", f"nodename={node_name(host)}", "state=drain", "reason=retired")
    assert ansible.playbook("uninstall.yml").status == 0
    assert host.sh(f"cat {GRES_CONF}") == SITE.strip()
