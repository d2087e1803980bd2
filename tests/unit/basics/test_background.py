import subprocess
import sys
from pathlib import Path

from lab.shell import CHECKOUT, wait_for

# As in Ansible, a short-lived worker starts the work, and its parent lives on.
PLAYBOOK = """
import multiprocessing, pathlib, sys
from ansible_collections.baremetal.gpu.plugins.plugin_utils.basics import background

def work():
    pathlib.Path(sys.argv[1]).touch()
    return 0

worker = multiprocessing.get_context("fork").Process(target=lambda: print(background.start(work, 0), flush=True))
worker.start()
worker.join()
sys.stdin.read()
"""


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and ") Z " not in stat.read_text()


def test_the_work_outlives_its_worker_and_ends_with_a_killed_playbook(tmp_path):
    command, beat = [sys.executable, "-c", PLAYBOOK, str(tmp_path / "beat")], tmp_path / "beat"
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=CHECKOUT / "collections", **pipes) as playbook:
        pid = int(playbook.stdout.readline())
        for _beat in range(2):
            wait_for("the work", beat.exists)
            beat.unlink()
        playbook.kill()
        assert playbook.stdout.read() == b""
    wait_for("the work to end", lambda: not is_running(pid))
