"""The collection works outside its checkout, with none of the checkout's ansible.cfg."""

import shutil
import sys
from pathlib import Path

import pytest
from lab.shell import CHECKOUT, run

GALAXY = Path(sys.executable).parent / "ansible-galaxy"


def tarball(scratch):
    run(GALAXY, "collection", "build", "--output-path", scratch, CHECKOUT)
    return next(scratch.glob("*.tar.gz"))


def git_url(scratch):
    """Commit the working tree as it is, so that the test sees changes that are not committed yet."""
    copy = scratch / "repository"
    for name in run("git", "-C", CHECKOUT, "ls-files", "--cached", "--others", "--exclude-standard").stdout.split("\n"):
        if (CHECKOUT / name).is_file() or (CHECKOUT / name).is_symlink():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name, follow_symlinks=False)
    git = ("git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in ("init", "add .", "commit --message=copy"):
        run(*git, *command.split())
    return f"git+file://{copy}"


@pytest.mark.parametrize("source", [pytest.param(tarball, marks=pytest.mark.slow), git_url])
def test_site_runs_by_its_collection_name(source, new_host, controller, tmp_path):
    environment = {
        "ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "installed"),
        "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "false",
    }
    run(GALAXY, "collection", "install", source(tmp_path), env=environment)
    assert not (tmp_path / "installed/ansible_collections/baremetal/gpu/collections").exists()
    host = new_host()
    ansible = controller(host, nvidia_driver_version="580")
    ansible.folder, ansible.environment = tmp_path, environment
    first = ansible.playbook("baremetal.gpu.site")
    assert (first.status, first.row(host)[2], first.row(host)[5]) == (0, "580.173.02", "ready")
    assert host.succeeds("nvidia-smi; containerd config dump | grep nvidia-container-runtime")
    assert ansible.playbook("baremetal.gpu.site").changes == 0
