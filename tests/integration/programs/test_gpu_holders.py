"""Real processes that hold device nodes, seen through the real /proc. O_PATH keeps them away from any driver."""

import os
import stat
import subprocess
import sys
from contextlib import contextmanager

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.host import devices, workload
from proc_tree import ProcTree

PRELUDE = """\
import ctypes, os, sys, threading, time
libc, path = ctypes.CDLL(None), sys.argv[1]
hold = lambda: os.open(path, os.O_PATH)
def stay():
    print("ready", flush=True)
    sys.stdin.read()
    os._exit(0)
"""
HOLDERS = {
    "plain": "hold(); stay()",
    "deleted": "hold(); os.unlink(path); stay()",
    "chrooted": "os.chroot(os.path.dirname(path)); path = '/gpu'; hold(); stay()",
    "first thread gone": """
def work():
    while os.path.exists(f"/proc/{os.getpid()}/exe"):
        time.sleep(0.01)
    stay()
hold(); threading.Thread(target=work).start(); libc.pthread_exit(0)""",
    "thread with its own descriptors": """
for each in range(5):
    threading.Thread(target=time.sleep, args=[600]).start()
threading.Thread(target=lambda: (libc.unshare(0x400), hold(), stay())).start()""",
}
# The mount lives and ends with the process, and nothing ever answers on it.
DEAD_MOUNT = """
options = f"fd={os.open('/dev/fuse', os.O_RDWR)},rootmode=40000,user_id=0,group_id=0".encode()
private = not libc.unshare(0x20000) and not libc.mount(None, b"/", None, 0x44000, None)
assert private and not libc.mount(b"dead", path.encode(), b"fuse", 0, options)
hold(); {detach}; os.open(os.path.dirname(path) + "/gpu", os.O_PATH); stay()
"""


def make_node(path, major, minor):
    try:
        os.mknod(path, stat.S_IFCHR | 0o600, os.makedev(major, minor))
    except PermissionError:
        pytest.skip("making device nodes needs root")
    return path


@contextmanager
def running(script, path):
    argv = [sys.executable, "-c", PRELUDE + script, path]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        if not process.stdout.readline():
            pytest.skip("this machine does not allow what the process needs")
        yield process.pid


def is_gpu_job(pid):
    found = workload.observe()
    return pid in [found.details[each].pid for each in found.gpu_jobs]


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_gpu_is_known_by_its_number(tmp_path, holder):
    with running(HOLDERS[holder], make_node(tmp_path / "gpu", 195, 3)) as pid:
        assert is_gpu_job(pid)


@pytest.mark.parametrize("holder", ["first thread gone", "thread with its own descriptors"])
def test_every_thread_is_seen_on_a_kernel_that_does_not_compare_them(tmp_path, monkeypatch, holder):
    monkeypatch.setattr(devices, "SYS_KCMP", None)
    with running(HOLDERS[holder], make_node(tmp_path / "gpu", 195, 255)) as pid:
        assert is_gpu_job(pid)


def test_another_device_under_a_gpus_name_is_no_gpu(tmp_path):
    (tmp_path / "dev").mkdir()
    with running(HOLDERS["plain"], make_node(tmp_path / "dev/nvidia0", 1, 3)) as pid:
        assert not is_gpu_job(pid)


@pytest.mark.parametrize("detach", ["pass", "libc.umount2(path.encode(), 2)"])
def test_a_dead_file_server_does_not_stop_the_scan(tmp_path, detach):
    (tmp_path / "mount").mkdir()
    make_node(tmp_path / "gpu", 195, 0)
    with running(DEAD_MOUNT.replace("{detach}", detach), tmp_path / "mount") as pid:
        assert is_gpu_job(pid)


@pytest.mark.parametrize(("major", "gpu_jobs", "other_jobs"), [(509, 1, 0), (510, 0, 0), (511, 0, 0), (243, 0, 1)])
def test_the_majors_that_change_with_each_load_come_from_the_kernel(tmp_path, major, gpu_jobs, other_jobs):
    tree = ProcTree(tmp_path)
    drivers = "243 vfio\n509 nvidia-uvm\n510 infiniband_mad\n511 nvidia-caps"
    tree.write("proc/devices", f"Character devices:\n{drivers}\n\nBlock devices:\n509 other\n")
    (tmp_path / "dev").mkdir()
    make_node(tmp_path / "dev/nvidia-uvm", 510, 0)
    pid = tree.start("/bin/train", holds=[make_node(tmp_path / "renamed", major, 0)])
    tree.write("proc/self/mountinfo", "999 1 0:5 / /dev rw,nosuid shared:2 - devtmpfs udev rw\n")
    found = tree.observe()
    assert (found.loose_gpu_pids, len(found.other_jobs)) == ([pid] * gpu_jobs, other_jobs)
