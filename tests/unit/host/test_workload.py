"""What is a job on a host, and how a user excuses it."""

import json
import os
import shutil
import subprocess
from dataclasses import replace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import serial
from ansible_collections.baremetal.gpu.plugins.module_utils.host import inhibitors, processes, workload
from ansible_collections.baremetal.gpu.plugins.module_utils.host.workload import Workload
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance import reboot
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.reboot import Permission
from builders import observation
from hypothesis import given
from hypothesis import strategies as st
from proc_tree import ProcTree

UID = "0a1b2c3d-0000-4000-8000-000000000001"
POD = f"/kubepods.slice/kubepods-pod{UID.replace('-', '_')}.slice/cri-containerd-1.scope"
STATIC_POD = f"/kubepods/burstable/pod{'ab' * 16}/1"
SHIM = "/usr/bin/containerd-shim-runc-v2"
GPU = ["/dev/nvidia0"]
NIC, AUDIO, H100, MDEV = ("0x15b3", "0x020000"), ("0x10de", "0x040300"), ("0x10de", "0x030200"), ("", "")


@pytest.fixture
def tree(tmp_path):
    return ProcTree(tmp_path)


def host(tree):
    return replace(observation(), workload=tree.observe())


def jobs(tree, *excused):
    return reboot.jobs(host(tree), Permission("", excused=list(excused)))


@pytest.mark.parametrize(
    ("executable", "name", "cgroup", "is_job"),
    [
        ("/usr/bin/nvidia-persistenced", "", "/", False),
        ("/usr/bin/nvidia-cuda-mps-server (deleted)", "", "/user.slice", False),
        ("/root/go/bin/dcgm-exporter", "", "/system.slice/dcgm-exporter.service", False),
        ("/usr/bin/nvidia-device-profiler", "", "/", True),
        ("/usr/bin/nvidia-cuda-mps-benchmark", "", "/", True),
        ("/usr/bin/python3", "nvidia-smi", "/", True),
        ("/home/ana/dcgm-exporter", "", "/user.slice/user@1000.service/app.slice/dcgm-exporter.service", True),
        ("/usr/libexec/datacenter-gpu-manager-4/nvvs", "", "/system.slice/nvidia-dcgm.service", True),
        ("/usr/bin/python3", "kubelet", "/", True),
        ("/var/lib/rancher/k3s/data/1/bin/k3s", "k3s-agent", "/", False),
        ("/usr/sbin/slurmd-wlm", "slurmd", "/", False),
    ],
)
def test_a_name_that_resembles_a_services_excuses_nothing(tree, executable, name, cgroup, is_job):
    tree.start(executable, name=name, cgroup=cgroup, holds=GPU)
    found = tree.observe()
    assert (bool(found.gpu_jobs), bool(found.services) and name != "kubelet") == (is_job, not is_job)


def test_a_users_slurmd_holds_a_reboot_back_and_is_not_the_hosts(tree):
    tree.start("/home/ana/slurmd", uid=1000)
    assert tree.observe() == Workload(schedulers=["slurm"])


@pytest.mark.parametrize(
    ("executable", "holds", "is_job"),
    [
        ("/usr/sbin/qemu-ga", [], False),
        ("/usr/bin/qemu-pr-helper", [], False),
        ("/usr/bin/qemu-storage-daemon", [], False),
        ("/usr/sbin/libvirtd", ["/dev/kvm", "/dev/vfio/vfio"], False),
        ("/usr/bin/qemu-system-aarch64", [], True),
        ("/usr/bin/kvm", ["anon_inode:kvm-vm"], True),
        ("/usr/bin/systemd-nspawn", [], True),
        ("/usr/sbin/condor_starter", [], True),
        ("/opt/pbs/sbin/pbs_mom", [], True),
        ("/usr/bin/conmonitor", [], False),
    ],
)
def test_machines_containers_and_batch_jobs_count_and_idle_helpers_do_not(tree, executable, holds, is_job):
    tree.start(executable, holds=holds)
    assert len(tree.observe().other_jobs) == is_job


@pytest.mark.parametrize(
    ("node", "folder"),
    [
        ("/dev/vfio/42", "sys/kernel/iommu_groups/42/devices/0000:07:00.0"),
        ("/jail/dev/vfio/noiommu-42", "sys/kernel/iommu_groups/42/devices/0000:07:00.0"),
        ("/dev/vfio/devices/vfio3", "sys/class/vfio-dev/vfio3/device"),
    ],
)
@pytest.mark.parametrize(
    ("device", "also", "outside_a_pod", "in_a_pod"),
    [
        (H100, [], True, True),
        (AUDIO, [], True, True),
        (MDEV, [], True, True),
        (None, [], True, True),
        (NIC, ["anon_inode:[vfio-device]"], False, False),
        (NIC, ["anon_inode:kvm-vm"], True, False),
    ],
)
def test_a_vfio_holder_counts_unless_it_runs_no_machine_and_has_no_gpu(
    tree, node, folder, device, also, outside_a_pod, in_a_pod
):
    for name, value in zip(("vendor", "class"), device or (), strict=False):
        tree.write(f"{folder}/{name}", value)
    tree.start("/opt/anything", holds=[node, *also])
    tree.start("/opt/anything", holds=[node, *also], cgroup=POD)
    found = tree.observe()
    assert (len(found.other_jobs), list(found.gpu_job_pods.values())) == (outside_a_pod, [UID] * in_a_pod)
    assert (found.gpu_jobs, found.loose_gpu_pids) == (list(found.gpu_job_pods), [])


@pytest.mark.parametrize("program", ["slurmd", "slurmstepd", "slurmctld", "etcd", "k3s-server", "qemu-kvm", "pbs_mom"])
def test_a_process_in_a_pod_is_kubernetes_to_judge(tree, program):
    tree.start(f"/usr/bin/{program}", cgroup=POD)
    assert tree.observe() == Workload()


def test_a_static_pod_can_be_the_control_plane(tree):
    tree.start("/usr/local/bin/etcd", cgroup=STATIC_POD)
    assert tree.observe().control_plane == ["etcd"]


def test_a_host_that_is_itself_in_a_pod_still_has_its_own_processes(tree):
    tree.write("proc/1/comm", "systemd\n")
    tree.write("proc/1/cgroup", f"0::{POD}/init.scope\n")
    pid = tree.start("/usr/bin/train", cgroup=f"{POD}/system.slice/train.service", holds=GPU)
    assert jobs(tree) == [f"'train' (pid {pid}) in train.service"]


def test_the_monitors_of_cri_o_and_cri_dockerd_are_no_jobs_while_a_kubelet_answers_for_them(tree):
    tree.start("/usr/bin/conmon", cgroup=POD)
    tree.start("/usr/bin/conmon", cgroup="/system.slice/crio-conmon-1f.scope")
    tree.start("/pause", cgroup=POD, parent=tree.start(SHIM, "-namespace", "moby", "-id", "1f"))
    assert (tree.observe().pod_sandboxes, jobs(tree)) == (3, ["pods whose kubelet is down"])
    tree.start("/usr/bin/kubelet")
    assert jobs(tree) == []


@pytest.mark.parametrize(
    ("name", "excuses"),
    [
        ("agent@a.service", True),
        ("agent@a", True),
        ("agent@*", True),
        ("gpu-metrics-agent.py", True),
        ("/usr/bin/python3.12", True),
        ("agent", False),
        ("gpu-metrics", False),
        ("", False),
    ],
)
def test_work_is_excused_by_the_whole_name_of_its_unit_or_program(tree, name, excuses):
    script, unit = "gpu-metrics-agent.py", "agent@a.service"
    pid = tree.start("/usr/bin/python3.12", f"/opt/{script}", name=script, cgroup=f"/system.slice/{unit}", holds=GPU)
    assert jobs(tree, name) == ([] if excuses else [f"'{script}' (pid {pid}) in {unit}"])


def under_docker(tree, identifier, name, executable):
    shim = tree.start(SHIM, "-namespace", "moby", "-id", identifier, cgroup="/system.slice/containerd.service")
    folder = f"srv/docker/containers/{identifier}"
    tree.write(f"proc/{shim}/cwd/config.json", json.dumps({"mounts": [{"source": f"{tree.root}/{folder}/hosts"}]}))
    tree.write(f"{folder}/config.v2.json", json.dumps({"Name": f"/{name}"}))
    tree.start(executable, parent=shim, cgroup=f"/system.slice/docker-{identifier}.scope", holds=GPU)
    return shim


@pytest.mark.parametrize("name", ["docker.exporter.service", "metrics", "gpu_exporter"])
def test_a_container_that_a_unit_runs_under_docker_is_excused_alone(tree, name):
    tree.start(
        "/usr/bin/docker", "run", "--rm", "--name", "metrics", "x", cgroup="/system.slice/docker.exporter.service"
    )
    exporter = under_docker(tree, "a" * 64, "metrics", "/bin/gpu_exporter")
    job = under_docker(tree, "b" * 64, "llm", "/bin/train")
    assert f"container 'metrics' (pid {exporter}) in docker.exporter.service" in jobs(tree)
    left = [f"'train' (pid {job + 1})", f"container 'llm' (pid {job})"]
    assert jobs(tree, name, "containerd.service", "docker.service") == left


def test_excusing_a_batch_agent_leaves_its_jobs(tree):
    unit = "/system.slice/pbs.service"
    job = tree.start("/bin/bash", cgroup=unit, parent=tree.start("/opt/pbs/sbin/pbs_mom", cgroup=unit))
    assert jobs(tree, "pbs.service") == [f"PBS job 'bash' (pid {job})"]


def test_a_signal_reaches_only_unexcused_work_that_no_scheduler_signals(tree):
    tree.start("/usr/sbin/slurmd")
    loose = tree.start("/bin/train", holds=GPU)
    slurms = [
        tree.start("/bin/train", holds=GPU, environ=["SLURM_JOB_ID=7"]),
        tree.start("/bin/train", holds=GPU, cgroup="/system.slice/slurmstepd.scope/job_8/step_0/user/task_0"),
    ]
    tree.start("/bin/train", holds=GPU, cgroup=POD)
    tree.start("/bin/nvitop", holds=GPU)
    tree.start("/bin/kvm", holds=["anon_inode:kvm-vm", "/dev/vfio/42"])
    assert reboot.to_signal(host(tree), Permission("", ["slurm"], excused=["nvitop"])) == [loose]
    assert reboot.to_signal(host(tree), Permission("", excused=["nvitop"])) == [loose, *slurms]


def test_what_the_controller_receives_can_still_be_excused(tree):
    tree.start("/bin/nvitop", holds=GPU, cgroup=POD)
    received = serial.load(Workload, json.loads(json.dumps(serial.dump(tree.observe()))))
    assert (len(received.gpu_job_pods), received.excusing(["nvitop"])) == (1, Workload())


def test_a_process_whose_memory_is_locked_does_not_stop_the_scan(tree, monkeypatch):
    monkeypatch.setattr(processes, "PATIENCE", 0.01)
    arguments = tree.proc / f"{tree.start('/usr/sbin/slurmstepd')}/cmdline"
    arguments.unlink()
    os.mkfifo(arguments)
    assert len(tree.observe().other_jobs) == 1
    arguments.write_text("")


def test_only_an_inhibitor_that_blocks_shutdown_is_a_job(tree):
    holder = tree.start("/usr/bin/systemd-inhibit", cgroup="/system.slice/prepare.service")
    tree.start("/usr/bin/rsync", parent=holder)
    tree.inhibit(1, 1, "shutdown", "delay", "kubelet")
    tree.inhibit(2, 1, "handle-power-key:sleep")
    tree.inhibit(3, holder, who="Zo\\303\\253", why='Copying \\"data\\"')
    os.mkfifo(tree.root / "run/systemd/inhibit/3.ref")
    assert jobs(tree) == [f'shutdown inhibitor 3 of "Zoë" for "Copying "data"" (pid {holder}) in prepare.service']
    assert [jobs(tree, name) for name in ("Zoë", "rsync", "prepare")] == [[], [], []]
    tree.inhibit(4, 0, mode="block-weak")
    assert len(jobs(tree, "systemd-inhibit")) == 2


@given(who=st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_any_name_that_logind_escaped_is_read_back(tmp_path_factory, who):
    tree = ProcTree(tmp_path_factory.getbasetemp() / "escapes")
    tree.inhibit(
        1, 7, who="".join(chr(each) if chr(each).isalnum() and each < 128 else f"\\{each:03o}" for each in who.encode())
    )
    assert [each.who for each in inhibitors.blocking(str(tree.root))] == [who]


@pytest.mark.parametrize(
    ("permission", "late", "ending"),
    [
        ({"excused": ["backup"]}, "", "reboot.target"),
        ({"excused": ["backup"]}, "delay", "reboot.target"),
        ({"excused": ["backup"]}, "block", None),
        ({"ends_jobs": True}, "block", "reboot.target"),
        ({"force": True}, "block", "reboot.target"),
    ],
)
def test_only_a_reboot_that_may_end_jobs_overrides_an_inhibitor_taken_at_the_last_moment(
    tree, monkeypatch, permission, late, ending
):
    tree.inhibit(1, 0)
    os.mkfifo(tree.root / "run/systemd/inhibit/1.ref")
    seen = host(tree)
    if late:
        tree.inhibit(11, 0, mode=late, who="train")
    # systemd 257 without polkit refuses `reboot` in any form.
    tree.write("bin/systemctl", f'#!/bin/sh\ntest "$1" != reboot && echo "$@" >{tree.root}/started\n')
    (tree.root / "bin/systemctl").chmod(0o755)
    monkeypatch.setattr(inhibitors, "FOLDER", f"{tree.root}/run/systemd/inhibit")
    for name in ("grep", "xargs"):
        (tree.root / "bin" / name).symlink_to(shutil.which(name))
    command = reboot._command(seen, Permission("", **permission))
    subprocess.run(["/bin/sh", "-c", command], env={"PATH": str(tree.root / "bin")}, check=True, timeout=60)
    started = tree.root / "started"
    assert (started.read_text().split()[-1] if started.exists() else None) == ending


@pytest.mark.parametrize("program", [SHIM, "/usr/sbin/slurmstepd", "/usr/sbin/slurmd", "/bin/etcd", "/bin/qemu-kvm"])
def test_a_pods_process_that_ends_during_the_scan_is_not_taken_for_the_hosts(tree, monkeypatch, program):
    class Racing(processes.Table):
        def __init__(self, proc):
            super().__init__(proc)
            for each in self.processes.values():
                shutil.rmtree(each.folder)

    tree.start(program, cgroup=POD)
    monkeypatch.setattr(workload, "Table", Racing)
    assert tree.observe() == Workload()


def test_a_shims_fork_that_is_becoming_runc_and_a_shim_that_is_exiting_are_no_containers(tree):
    shim = tree.start(SHIM, "-namespace", "k8s.io")
    tree.start("/usr/bin/runc", "--root", "/run/containerd/runc/k8s.io", "delete", name="containerd-shim", parent=shim)
    exiting = tree.start(SHIM)
    tree.write(f"proc/{exiting}/cmdline", "")
    (tree.proc / f"{exiting}/exe").unlink()
    assert tree.observe().other_jobs == []
