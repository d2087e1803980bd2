"""Tags, check mode, failing tasks and roles alone, as real Ansible shows them. The tests share one host, in order."""

import json
import re

import pytest

ROLES = [
    "gpu_health",
    "gpu_maintenance",
    "gpu_node_pool",
    "gpu_operator",
    "gpu_runtime",
    "gpu_settings",
    "gpu_verify",
    "nvidia_containerd",
    "nvidia_driver",
    "nvidia_toolkit",
]
RECORD = "/var/lib/baremetal-gpu/record.json"


@pytest.fixture(scope="module")
def host(lab):
    return lab.add_host("gpu-01", "t4")


def red(run):
    """Return each task that failed, with its host."""
    tasks = re.findall(r"(?ms)^TASK \[(?:\S+ : )?(.*?)\] \*+$(.*?)(?=^TASK |^PLAY RECAP)", run.output)
    return [(name, failed) for name, text in tasks for failed in re.findall(r"(?m)^fatal: \[(\S+)\]", text)]


def own_playbook(folder, *plays):
    (folder / "own.json").write_text(json.dumps(plays))
    return str(folder / "own.json")


def test_each_role_is_a_tag(host, controller):
    listed = re.search(r"TASK TAGS: \[(.*)\]", controller(host).playbook("site.yml", "--list-tags").output)[1]
    assert set(listed.split(", ")) == {"always", "never", *ROLES}


@pytest.mark.parametrize(
    ("playbook", "option", "words"),
    [
        ("site.yml", "--tags=driver", "Its tags are: gpu_node_pool, nvidia_driver"),
        ("baremetal.gpu.reboot", "--skip-tags=gpu_maintenance", "select nothing"),
        ("rollout.yml", "--skip-tags=nvidia_toolkit", "cannot leave out nvidia_toolkit"),
        ("uninstall.yml", "--skip-tags=nvidia_driver", "cannot leave out nvidia_driver"),
    ],
)
def test_tags_that_select_nothing_or_half_a_change_are_refused(host, controller, playbook, option, words):
    run = controller(host).playbook(playbook, option)
    assert (run.status, run.codes, words in " ".join(run.output.split())) == (2, {"invalid_setting"}, True)
    assert host.log_count("Invoked with") == 0


def test_tags_for_the_users_other_plays_pass_ours_by(host, controller, tmp_path):
    own = {"hosts": "all", "gather_facts": False, "tasks": [{"name": "theirs", "debug": {}, "tags": "app"}]}
    playbook = own_playbook(tmp_path, {"import_playbook": "baremetal.gpu.site"}, own)
    run = controller(host).playbook(playbook, "--tags=app")
    assert (run.status, "select nothing" in run.output, "TASK [theirs]" in run.output) == (0, True, True)
    assert host.log_count("Invoked with") == 0


def test_check_mode_names_the_host_that_would_be_rebooted_under_the_imports_own_tag(host, controller, tmp_path):
    playbook = own_playbook(tmp_path, {"import_playbook": "baremetal.gpu.site", "tags": "gpu"})
    run = controller(host).playbook(playbook, "--tags=gpu", "--check")
    assert (run.status, run.row(host)[5], "Would reboot: gpu-01." in run.output) == (0, "would change", True)
    assert run.row(host)[3] == "1.20.0"
    assert not host.succeeds(f"test -e {RECORD}")


def test_the_drivers_tag_installs_and_loads_the_driver_and_nothing_else(host, controller):
    boot = host.boot_id()
    run = controller(host).playbook("site.yml", "--tags=nvidia_driver")
    assert (run.status, run.row(host)[3:6]) == (0, ["-", "-", "not checked"])
    assert (host.boot_id() != boot, host.succeeds("nvidia-smi"), host.succeeds("command -v nvidia-ctk")) == (
        True,
        True,
        False,
    )


def test_a_skipped_role_is_left_out_and_the_gate_stays(host, controller):
    run = controller(host).playbook("site.yml", "--skip-tags=nvidia_containerd,gpu_operator,gpu_node_pool")
    assert (run.status, run.row(host)[3:6]) == (0, ["1.20.0", "-", "ready"])
    assert not host.succeeds("grep -rq nvidia /etc/containerd")


def test_the_operators_tag_brings_the_gate_which_fails_the_sick_host(host, controller):
    host.set_faults(inforom_corrupt="")
    run = controller(host).playbook("site.yml", "--tags=gpu_operator")
    host.set_faults()
    assert (run.status, run.row(host)[5]) == (2, "sick")
    assert red(run) == [
        ("Validate the driver and the GPUs for the Operator", "gpu-01"),
        ("Fail the hosts that need attention", "gpu-01"),
    ]
    assert "Origin:" not in run.output, "our own YAML tells the user nothing"
    assert "boot_id" not in run.output, "the host's state would bury the cause"


def test_the_task_that_fails_is_red_and_the_later_ones_are_skipped(host, controller):
    host.sh("mkdir -p /etc/containerd/conf.d; mount --bind -o ro /etc/containerd /etc/containerd")
    run = controller(host).playbook("site.yml")
    host.sh("umount /etc/containerd")
    assert (run.status, run.row(host)[5], red(run)[0]) == (
        2,
        "failed",
        ("Give containerd the nvidia handler", "gpu-01"),
    )
    assert "Validate the driver and the GPUs" not in run.output


def test_each_role_works_alone_and_helps_with_spelling_once(host, controller, tmp_path):
    order = [
        "gpu_node_pool",
        "nvidia_driver",
        "nvidia_toolkit",
        "nvidia_containerd",
        "gpu_maintenance",
        "gpu_health",
        "gpu_operator",
    ]
    plays = []
    for role in order:  # A file each, since the roles of one file share what they know.
        (tmp_path / role).mkdir()
        play = {"hosts": "all", "gather_facts": False, "roles": [f"baremetal.gpu.{role}"]}
        plays.append({"import_playbook": own_playbook(tmp_path / role, play)})
    run = controller(host).playbook(own_playbook(tmp_path, *plays), nvidia_driver_verison="570")
    assert (run.status, run.output.count("Did you mean nvidia_driver_version?")) == (0, len(order))
    assert host.succeeds("grep -rq nvidia /etc/containerd")


@pytest.mark.slow
def test_a_role_alone_passes_over_a_host_that_is_in_maintenance(new_host, controller, tmp_path):
    host = new_host("soaking")
    ansible = controller(host)
    assert ansible.playbook("site.yml", nvidia_driver_version="570").status == 0
    with ansible.start("rollout.yml", nvidia_driver_version="580", gpu_maintenance_soak=900) as rollout:
        rollout.wait_for("soak time")
        for role in ("nvidia_toolkit", "nvidia_containerd", "gpu_health"):
            play = {"hosts": "all", "gather_facts": False, "roles": [f"baremetal.gpu.{role}"]}
            run = ansible.playbook(own_playbook(tmp_path, play))
            assert (role, run.status, run.changes, run.codes) == (role, 0, 0, {"in_maintenance"})
